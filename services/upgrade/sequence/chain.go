package sequence

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// link is one fleet of a chain.
type link struct {
	fleet, upstream string
	soak            pennant.Span
}

// ReadChain reads the older form of a sequence, in which each fleet names its
// upstream fleet, in any order. It returns one catch-all stage for each fleet.
func ReadChain(file io.Reader) ([]pennant.SequenceStage, error) {
	items, err := readList(file, "- fleet:")
	if err != nil {
		return nil, err
	}
	links := make([]link, 0, len(items))
	after := map[string]link{}
	for i, fields := range items {
		l, err := readLink(fields)
		other, forks := after[l.upstream]
		switch {
		case err != nil:
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		case lists(links, l.fleet):
			return nil, fmt.Errorf("the fleet %s is listed twice", l.fleet)
		case forks && l.upstream == "":
			return nil, fmt.Errorf("neither %s nor %s names an upstream fleet, and a chain has one start", other.fleet, l.fleet)
		case forks:
			return nil, fmt.Errorf("both %s and %s follow %s, and a chain cannot fork", other.fleet, l.fleet, l.upstream)
		}
		links, after[l.upstream] = append(links, l), l
	}
	return follow(links, after)
}

func lists(links []link, fleet string) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.fleet == fleet })
}

func readLink(fields item) (l link, err error) {
	err = errors.Join(
		take(fields, "fleet", &l.fleet, "a fleet's name"),
		take(fields, "upstream-fleet", &l.upstream, "one fleet's name"),
		take(fields, "soak-duration", &l.soak, "a time with a unit, such as 7d"),
		noneLeft(fields, "fleet, upstream-fleet and soak-duration"),
	)
	l.fleet, l.upstream = fleetName(l.fleet), fleetName(l.upstream)
	if err == nil && l.fleet == "" {
		err = errors.New("it names no fleet")
	}
	return l, err
}

func follow(links []link, after map[string]link) (stages []pennant.SequenceStage, err error) {
	for _, l := range links {
		if l.upstream != "" && !lists(links, l.upstream) {
			return nil, fmt.Errorf("%s follows %s, which the file does not list", l.fleet, l.upstream)
		}
	}
	for l, found := after[""]; found; l, found = after[l.fleet] {
		stages = append(stages, pennant.SequenceStage{Fleets: []string{l.fleet}, SoakDuration: l.soak})
		delete(after, l.upstream)
	}
	for _, l := range links {
		if _, unreached := after[l.upstream]; unreached {
			return nil, fmt.Errorf("%s is upstream of itself: the chain has a cycle", l.fleet)
		}
	}
	return stages, nil
}
