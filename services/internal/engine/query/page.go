package query

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// PlacementsPerPage bounds a page, since the fold waits while one is written.
const PlacementsPerPage = 250

// Page is part of a list that is sorted by name.
type Page[T any] struct {
	// Cursor and Time say which state the page shows.
	Cursor events.Cursor `json:"cursor"`
	Time   time.Time     `json:"time"`
	Items  []T           `json:"items"`
	// Next is the After that asks for the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// NewPage describes the sorted names that follow after.
func NewPage[N ~string, T any](s *state.State, now time.Time, names []N, after string, size int, describe func(N) T) Page[T] {
	start, found := slices.BinarySearch(names, N(after))
	if found {
		start++
	}
	p := Page[T]{Cursor: s.Cursor, Time: now, Items: []T{}}
	names = names[start:]
	if len(names) > size {
		names, p.Next = names[:size], string(names[size-1])
	}
	for _, name := range names {
		p.Items = append(p.Items, describe(name))
	}
	return p
}

// Collect joins all pages, and sorts them.
func Collect[T any](ask func(after string) (Page[T], error), compare func(a, b T) int) (Page[T], error) {
	all, err := ask("")
	for err == nil && all.Next != "" {
		var next Page[T]
		next, err = ask(all.Next)
		all.Items, all.Next = append(all.Items, next.Items...), next.Next
	}
	slices.SortStableFunc(all.Items, compare)
	return all, err
}

// PlacementsRequest asks for a namespace's placements, or for all.
type PlacementsRequest struct {
	Namespace string `json:"namespace,omitempty"`
	After     string `json:"after,omitempty"`
}

// PlacementsIn lists, sorted, the placements that exist or have leftovers.
func PlacementsIn(s *state.State, namespace string) []events.PlacementID {
	ids := slices.Concat(state.SortedKeys(s.Placements), state.SortedKeys(s.Leftovers))
	ids = slices.DeleteFunc(ids, func(id events.PlacementID) bool { return namespace != "" && id.Namespace() != namespace })
	slices.Sort(ids)
	return slices.Compact(ids)
}
