package eventtest

import (
	"encoding/json"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	"github.com/pennant-fleet/pennant/events"
)

// Whatever a Go type can hold, its schema must admit.
func TestEveryTypeFitsItsSchema(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(0, 2).MaxDepth(12).Funcs(
		func(raw *json.RawMessage, _ randfill.Continue) { *raw = []byte(`{"any":[1]}`) },
		func(q *resource.Quantity, c randfill.Continue) { q.Set(c.Int63()) },
	)
	for _, eventType := range events.Types() {
		if !regexp.MustCompile(`^dev\.pennant(\.[a-z]+)+\.v[1-9][0-9]*$`).MatchString(eventType) {
			t.Errorf("%s is not dev.pennant.NAME.vN", eventType)
		}
		data, _ := events.New(eventType)
		for range 30 {
			e := &events.Event{ID: "1", Source: "test", Data: data}
			if err := e.Encode(); err != nil {
				t.Fatal(err)
			}
			if err := Check(e); err != nil {
				t.Fatal(err)
			}
			filler.Fill(data)
		}
	}
}

func TestCheckFindsFaults(t *testing.T) {
	deleted := new(events.ObjectDeleted).EventType()
	for name, e := range map[string]*events.Event{
		"no id":         {Source: "test", Type: deleted, Raw: []byte(`{"key":"Namespace/a"}`)},
		"no schema":     {ID: "1", Source: "test", Type: "dev.pennant.other.v1", Raw: []byte(`{}`)},
		"missing field": {ID: "1", Source: "test", Type: deleted, Raw: []byte(`{}`)},
		"wrong type":    {ID: "1", Source: "test", Type: deleted, Raw: []byte(`{"key":1}`)},
	} {
		if Check(e) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
