package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Parts are the areas of the fold that keep state of their own. Each sees every
// event after the core has, and must work from its zero value.
type Parts struct {
	Features Features
	Requests Requests
	Restores Restores
	History  History
	SetAside SetAside `json:",omitempty"`
	Facts    Facts
}

// Facts holds a pointer to each service's facts, by the service's name.
type Facts map[string]any

// service is how one service's facts are made and folded.
type service struct {
	name  string
	order int
	empty func() any
	fold  func(*Folding)
}

var services []service

// Register adds a service's facts to every state, and returns the function that
// finds them in one. Assign the result to a package variable.
//
// A checkpoint holds the facts as JSON under the name. Services see each event in
// ascending order, which decides the resourceVersions that the event gives out.
// So neither the name nor the order may change after a release.
func Register[T any](name string, order int, fold func(*T, *Folding)) (of func(*State) *T) {
	of = func(s *State) *T { return s.Facts[name].(*T) }
	services = append(services, service{
		name: name, order: order,
		empty: func() any { return new(T) },
		fold:  func(s *Folding) { fold(of(s.State), s) },
	})
	slices.SortFunc(services, func(a, b service) int { return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.name, b.name)) })
	return of
}

func newFacts() Facts {
	facts := make(Facts, len(services))
	for _, service := range services {
		facts[service.name] = service.empty()
	}
	return facts
}

// UnmarshalJSON reads each service's facts into their own type.
func (f Facts) UnmarshalJSON(doc []byte) error {
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(doc, &stored); err != nil {
		return err
	}
	for name, part := range stored {
		if f[name] == nil {
			return fmt.Errorf("this program does not know the facts of the service %s", name)
		}
		if err := json.Unmarshal(part, f[name]); err != nil {
			return fmt.Errorf("read the facts of the service %s: %w", name, err)
		}
	}
	return nil
}

func (s *Folding) foldParts() {
	s.Features.fold(s.Event)
	s.Requests.fold(s.State, s.Event)
	s.SetAside.fold(s)
	for _, service := range services {
		service.fold(s)
	}
	s.Restores.fold(s.Event)
	s.History.fold(s)
}

// Put sets an entry of a map that may be nil, since facts start from their zero value.
func Put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// LastOf cuts a list down to its last n elements.
func LastOf[T any](list []T, n int) []T { return slices.Delete(list, 0, max(0, len(list)-n)) }
