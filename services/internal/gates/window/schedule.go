package window

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Period runs from Start up to, and not including, End.
type Period struct{ Start, End time.Time }

// Schedule is the periods of one window or freeze.
type Schedule struct {
	zone   zone
	weekly []weekly
	once   []Period
}

// weekly has its times as offsets from a midnight on the wall clock.
type weekly struct {
	days       []pennant.Weekday
	start, end time.Duration
}

var always = &Schedule{zone: utc, once: []Period{{End: horizon}}}

// horizon is as far ahead as an opening is looked for. A later one could pass the
// year 9999, which JSON cannot hold.
var horizon = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Parse reads a spec's periods, by this machine's rules for its time zone. Its
// errors start with the field's path.
func Parse(spec *pennant.WindowSpec) (*Schedule, error) {
	rules, err := hostZone(spec.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("timeZone: %w", err)
	}
	return parse(spec, rules)
}

func parse(spec *pennant.WindowSpec, rules zone) (*Schedule, error) {
	s := &Schedule{zone: rules}
	for i, period := range spec.Weekly {
		start, startErr := timeOfDay(period.Start)
		end, endErr := timeOfDay(period.End)
		if err := errors.Join(startErr, endErr); err != nil {
			return nil, fmt.Errorf("weekly[%d]: %w", i, err)
		}
		if end <= start {
			end += 24 * time.Hour
		}
		s.weekly = append(s.weekly, weekly{days: period.Days, start: start, end: end})
	}
	for i, period := range spec.Once {
		start, startErr := s.moment(period.Start)
		end, endErr := s.moment(period.End)
		if err := errors.Join(startErr, endErr); err != nil {
			return nil, fmt.Errorf("once[%d]: %w", i, err)
		}
		if !end.End.After(start.Start) {
			return nil, fmt.Errorf("once[%d]: the end must be after the start", i)
		}
		s.once = append(s.once, Period{start.Start, end.End})
	}
	return s, nil
}

func timeOfDay(text string) (time.Duration, error) {
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day such as 22:00", text)
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, nil
}

// moment returns the first and the last instant that a text can mean.
func (s *Schedule) moment(text string) (Period, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return Period{t.UTC(), t.UTC()}, nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.DateOnly} {
		if wall, err := time.Parse(layout, text); err == nil {
			return s.instants(wall), nil
		}
	}
	return Period{}, fmt.Errorf("%q is not a date and time such as 2030-12-20T18:00", text)
}

// instants returns when the zone's clocks first and last show a time, which is
// given as if in UTC. They show one twice when they go back. For one that they
// skip, both are the moment of the jump.
func (s *Schedule) instants(wall time.Time) Period {
	var shown []time.Time
	before := wall.Add(-24 * time.Hour)
	for _, near := range []time.Time{before, wall.Add(24 * time.Hour)} {
		offset := s.zone.offset(near)
		if t := wall.Add(-offset); s.zone.offset(t) == offset {
			shown = append(shown, t)
		}
	}
	if len(shown) == 0 {
		jump := time.Unix(s.zone[s.zone.index(before)+1].From, 0).UTC()
		return Period{jump, jump}
	}
	return Period{shown[0], shown[len(shown)-1]}
}

// Next returns the earliest period that ends after t.
func (s *Schedule) Next(t time.Time) (next Period, found bool) {
	consider := func(p Period) bool {
		ahead := p.End.After(t) && p.End.After(p.Start)
		if ahead && (!found || p.Start.Before(next.Start)) {
			next, found = p, true
		}
		return ahead
	}
	for _, period := range s.once {
		consider(period)
	}
	year, month, day := t.UTC().Add(s.zone.offset(t)).Date()
	for _, w := range s.weekly {
		// Two weeks, since a jump of the clocks can swallow one week's period.
		for ahead := -1; ahead <= 14; ahead++ {
			midnight := time.Date(year, month, day+ahead, 0, 0, 0, 0, time.UTC)
			if len(w.days) > 0 && !slices.Contains(w.days, pennant.Weekday(midnight.Weekday().String()[:3])) {
				continue
			}
			if consider(Period{s.instants(midnight.Add(w.start)).Start, s.instants(midnight.Add(w.end)).End}) {
				break
			}
		}
	}
	return next, found
}
