package state

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// SetAside holds the keys about which a service cannot decide, by service and key.
type SetAside map[string]map[string]Trouble

// Trouble is why a service has set a key aside.
type Trouble struct {
	events.DecisionSetAside
	Service string
	Since   time.Time
}

func (t Trouble) String() string {
	return "the " + t.Service + " service has set it aside: " + t.Reason
}

// All lists the troubles by service and key.
func (all SetAside) All() (list []Trouble) {
	for _, service := range SortedKeys(all) {
		for _, key := range SortedKeys(all[service]) {
			list = append(list, all[service][key])
		}
	}
	return list
}

// About returns the first trouble with an object, if it has any.
func (all SetAside) About(object events.Key) (first Trouble, found bool) {
	for _, troubles := range all {
		for _, t := range troubles {
			if t.Object == object && (!found || t.Service < first.Service) {
				first, found = t, true
			}
		}
	}
	return first, found
}

func (all *SetAside) fold(s *Folding) {
	d, ok := s.Event.Data.(*events.DecisionSetAside)
	if !ok {
		return
	}
	service, key := s.Event.Source, s.Event.Subject
	troubles := (*all)[service]
	delete(troubles, key)
	if d.Reason != "" {
		Put(&troubles, key, Trouble{DecisionSetAside: *d, Service: service, Since: s.Event.Time})
	}
	Put(all, service, troubles)
	s.Touch(d.Object)
}
