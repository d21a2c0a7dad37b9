package window

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"
	_ "time/tzdata" // the hub's image has no zone files

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// zone is the rules of a time zone. It is never empty.
type zone []events.ZoneOffset

var utc = zone{{}}

// index finds the offset that holds at t.
func (z zone) index(t time.Time) int {
	return max(0, sort.Search(len(z), func(i int) bool { return z[i].From > t.Unix() })-1)
}

func (z zone) offset(t time.Time) time.Duration {
	return time.Duration(z[z.index(t)].Seconds) * time.Second
}

func isUTC(name string) bool { return name == "" || name == "UTC" }

// recordedZones returns the zones whose rules are in the log, by name.
var recordedZones = state.Register("zones", 5, func(zones *map[string]zone, s *state.Folding) {
	if d, ok := s.Event.Data.(*events.ZoneRecorded); ok && len(d.Offsets) > 0 {
		state.Put(zones, d.Zone, d.Offsets)
	}
})

func recordsZone(e *events.Event) bool {
	_, ok := e.Data.(*events.ZoneRecorded)
	return ok
}

// scheduleIn reads a spec by the rules that the log has for its zone. A log at
// feature level 1 cannot hold any.
func scheduleIn(s *state.State, spec *pennant.WindowSpec) (*Schedule, error) {
	if s.Features.Level() == 1 || isUTC(spec.TimeZone) {
		return Parse(spec)
	}
	rules := (*recordedZones(s))[spec.TimeZone]
	if rules == nil {
		return nil, fmt.Errorf("the hub has yet to record the rules of %s", spec.TimeZone)
	}
	return parse(spec, rules)
}

// Recorder puts this machine's rules for the zones that windows name in the log:
// when a window is written, and when a hub starts with other rules. It is hosted
// like a decider, but is not pure, so neither a plan nor a replay runs it.
var Recorder = decide.Decider{
	Name: "zones", All: zonesInUse, Decide: recordZone,
	Keys: func(s *state.State, change *state.Change) []string {
		first := change.Events[0]
		// Answering its own records would let two machines with different rules take turns for ever.
		if _, raised := first.Data.(*events.LevelRaised); raised || !recordsZone(first) && Changed(change) {
			return zonesInUse(s)
		}
		return nil
	},
}

func zonesInUse(s *state.State) (names []string) {
	for _, key := range s.OfKind(Kind) {
		if name := state.Decode[pennant.MaintenanceWindow](s.Objects[key]).Spec.TimeZone; !isUTC(name) && s.Features.Level() > 1 {
			names = append(names, name)
		}
	}
	return names
}

func recordZone(s *state.State, name string, _ time.Time) decide.Result {
	rules, err := hostZone(name)
	if err != nil || slices.Equal(rules, (*recordedZones(s))[name]) {
		return decide.Result{}
	}
	return decide.Result{Events: []events.Data{&events.ZoneRecorded{Zone: name, Offsets: rules}}}
}

var hostZones sync.Map

// hostZone returns this machine's rules for the years 2020 to 2099.
func hostZone(name string) (zone, error) {
	if rules, cached := hostZones.Load(name); cached {
		return rules.(zone), nil
	}
	location, err := time.LoadLocation(name)
	// The host's own zone would differ between replicas.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not an IANA time zone such as Europe/Berlin", name)
	}
	var rules zone
	for t := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC); !t.IsZero() && t.Year() < 2100; {
		_, seconds := t.In(location).Zone()
		if len(rules) == 0 || rules[len(rules)-1].Seconds != seconds {
			rules = append(rules, events.ZoneOffset{From: t.Unix(), Seconds: seconds})
		}
		_, end := t.In(location).ZoneBounds()
		if !end.IsZero() && !end.After(t) {
			// Go ends a leap year's last period a day early.
			end = t.Add(24 * time.Hour)
		}
		t = end
	}
	hostZones.Store(name, rules)
	return rules, nil
}
