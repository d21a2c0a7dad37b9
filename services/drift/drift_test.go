package drift_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", commands, selector.Decider, scheduler.Decider, override.Decider, rollout.Decider, drift.Decider)
}

var commands = map[string]simtest.Command{
	// observe CLUSTER, with "STATE KEY [MANAGER [PATH[=JSON]...]]" on each line of input.
	// A second argument says that the differences are left after an ordered repair.
	"observe": func(f *simtest.Fleet, args []string, input string) string {
		observed := &events.DifferencesObserved{Cluster: args[0]}
		for line := range strings.Lines(input) {
			words := append(strings.Fields(line), "")
			d := events.Difference{Placement: "shop", State: events.DifferenceState(words[0]), Manager: words[2]}
			d.Object.Key, d.Unrepaired = events.Key(words[1]), len(args) > 1
			for _, word := range words[min(3, len(words)-1) : len(words)-1] {
				path, value, _ := strings.Cut(word, "=")
				field := events.FieldDiff{Path: path, Member: value}
				if json.Valid([]byte(value)) {
					field.Value = json.RawMessage(value)
				}
				d.Object.Fields = append(d.Object.Fields, field)
			}
			observed.Differences = append(observed.Differences, d)
		}
		f.Emit("members", observed)
		return ""
	},
	"episodes": func(f *simtest.Fleet, _ []string, _ string) (out string) {
		for _, e := range list(f, facts.KeptEpisodes) {
			out += fmt.Sprintf("%s on %s by %q, %d fields, contested=%v resolution=%q\n",
				e.Object.Key, e.Cluster, e.Manager, len(e.Object.Fields), e.Contested, e.Resolution)
		}
		for _, name := range f.State.ClusterNames() {
			for _, order := range f.State.Clusters[name].Orders.Repairs {
				out += fmt.Sprintf("%s is to repair %s\n", name, order.Key)
			}
		}
		return out
	},
	"describe": func(f *simtest.Fleet, _ []string, _ string) string { return drift.Describe(&list(f, 1)[0]) + "\n" },
	// repair and accept take every open episode, and repair-ended the last that ended.
	"repair": func(f *simtest.Fleet, _ []string, _ string) string { return send(f, drift.Repair, choice(f)) },
	"repair-ended": func(f *simtest.Fleet, _ []string, _ string) string {
		return send(f, drift.Repair, drift.Choice{Placement: "shop", Episodes: []uint64{list(f, 1)[0].ID}})
	},
	"accept": func(f *simtest.Fleet, _ []string, _ string) string {
		chosen := choice(f)
		overrides, err := drift.Overrides.Answer(f.State, chosen, f.Now)
		if err != nil {
			return err.Error() + "\n"
		}
		for _, o := range overrides {
			document, err := yaml.Marshal(o)
			f.Must(err)
			f.Apply(string(document))
		}
		return send(f, drift.Accept, chosen)
	},
	// manifest CLUSTER, with a key as input
	"manifest": func(f *simtest.Fleet, args []string, input string) string {
		if m := f.State.ReleasedManifest("shop", args[0], events.Key(input)); m != nil {
			return string(m.Body) + "\n"
		}
		return "not placed\n"
	},
}

func list(f *simtest.Fleet, ended int) []facts.Episode {
	episodes, err := drift.Episodes.Answer(f.State, drift.Request{Ended: ended}, f.Now)
	f.Must(err)
	return episodes
}

func choice(f *simtest.Fleet) drift.Choice {
	c := drift.Choice{Placement: "shop"}
	for _, e := range list(f, 0) {
		c.Episodes = append(c.Episodes, e.ID)
	}
	return c
}

func send(f *simtest.Fleet, command query.Command[drift.Choice], chosen drift.Choice) string {
	data, err := command.Decide(f.State, chosen, f.Now)
	if err != nil {
		return err.Error() + "\n"
	}
	f.Emit("api", data...)
	return ""
}
