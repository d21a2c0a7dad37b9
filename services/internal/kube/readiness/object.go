package readiness

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// object reads fields leniently, since operators agree on no schema. A field of another type reads as absent.
type object struct{ *unstructured.Unstructured }

func field[T any](parent map[string]any, path ...string) (T, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	typed, ok := value.(T)
	return typed, ok
}

func (o object) text(path ...string) string {
	value, _ := field[string](o.Object, path...)
	return value
}

func (o object) flag(path ...string) bool {
	value, _ := field[bool](o.Object, path...)
	return value
}

func (o object) count(path ...string) int64 {
	value, _ := field[int64](o.Object, path...)
	return value
}

// list returns the objects in a list.
func (o object) list(path ...string) (items []object) {
	values, _ := field[[]any](o.Object, path...)
	for _, value := range values {
		if item, ok := value.(map[string]any); ok {
			items = append(items, object{&unstructured.Unstructured{Object: item}})
		}
	}
	return items
}

// generation reads a generation, which some controllers write as a string.
func (o object) generation(path ...string) (int64, bool) {
	if n, err := strconv.ParseInt(o.text(path...), 10, 64); err == nil {
		return n, true
	}
	return field[int64](o.Object, path...)
}

// condition is one of a status's conditions. The zero value stands for one that is absent.
type condition struct {
	Type, Status, Reason, Message string
	// Generation is 0 if the condition names none.
	Generation int64
}

func (o object) conditionsAt(path ...string) (conditions []condition) {
	for _, item := range o.list(path...) {
		generation, _ := item.generation("observedGeneration")
		conditions = append(conditions, condition{item.text("type"), item.text("status"), item.text("reason"), item.text("message"), generation})
	}
	return conditions
}

func (o object) condition(conditionType string) condition {
	for _, c := range o.conditionsAt("status", "conditions") {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

func (c condition) holds() bool { return c.Status == "True" }

func (c condition) String() string { return Sentence(c.Type+" is "+c.Status, c.Reason, c.Message) }

// evidence says whether a status is about the object as it is now.
type evidence int

const (
	// undated is a status that names no generation, of an object that has been edited.
	undated evidence = iota
	stale
	current
)

// evidence goes by the latest generation that the status names anywhere.
func (o object) evidence() evidence {
	observed, named := o.generation("status", "observedGeneration")
	for _, c := range o.allConditions() {
		observed, named = max(observed, c.Generation), named || c.Generation != 0
	}
	switch {
	case named && observed < o.GetGeneration():
		return stale
	case named || o.GetGeneration() <= 1:
		return current
	}
	return undated
}

// allConditions includes those that a Gateway API route or policy has for each of its gateways.
func (o object) allConditions() []condition {
	conditions := o.conditionsAt("status", "conditions")
	for _, gateway := range append(o.list("status", "parents"), o.list("status", "ancestors")...) {
		conditions = append(conditions, gateway.conditionsAt("conditions")...)
	}
	return conditions
}

// unseen names no generation, so that clusters which wait for the same thing say the same.
func (o object) unseen() Verdict { return starting("its controller has not yet seen the change") }
