package selector_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/selector"
)

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", commands, selector.Decider)
}

var commands = map[string]simtest.Command{
	"selected": selected,
	// write SESSION, with one YAML document as input
	"write": func(f *simtest.Fleet, args []string, input string) string {
		applied := f.Applied(input)[0].(*events.ObjectApplied)
		applied.Session = args[0]
		f.Emit("api", applied)
		return ""
	},
	"continue": func(f *simtest.Fleet, args []string, _ string) string {
		f.Emit("api", &events.SessionContinued{SessionRef: events.SessionRef{Session: args[0]}})
		return ""
	},
	"end": func(f *simtest.Fleet, args []string, _ string) string {
		f.Emit("api", &events.SessionEnded{SessionRef: events.SessionRef{Session: args[0]}})
		return ""
	},
}

// selected prints a placement's newest revision.
func selected(f *simtest.Fleet, args []string, _ string) string {
	p := f.State.Placements[events.PlacementID(args[0])]
	lines := []string{fmt.Sprint("revision ", p.Newest().Index)}
	for _, ref := range p.Newest().Objects {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(ref.Key, " ", ref.Envelope)))
	}
	return strings.Join(slices.Concat(lines, p.Unmatched, p.MissingDependencies()), "\n")
}

func TestTooManyObjectsAreRefusedByName(t *testing.T) {
	f := simtest.New(t, selector.Decider)
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: big}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: big},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: big}]}}`)
	var batch []events.Data
	for i := range selector.MaxObjects {
		key := events.NewKey("", "ConfigMap", "big", fmt.Sprint(i))
		batch = append(batch, &events.ObjectApplied{
			Key: key, Object: []byte("{}"), Placed: []events.Manifest{{Key: key, Digest: events.Digest(key), Body: []byte("{}")}},
		})
	}
	f.Emit("api", batch...)
	p := f.State.Placements["big"]
	if want := "20001 objects are selected; the limit for a placement is 20000"; p.Invalid != want || len(p.Newest().Objects) != 1 {
		t.Errorf("got %q with %d objects placed", p.Invalid, len(p.Newest().Objects))
	}
}

func TestARevisionThatNoEventCanHoldIsRefused(t *testing.T) {
	f := simtest.AtLevel1(t, selector.Decider)
	applied := f.Applied(`{apiVersion: v1, kind: Namespace, metadata: {name: big}}`)[0].(*events.ObjectApplied)
	for i := range 8000 {
		key := events.NewKey("", "ConfigMap", "big", fmt.Sprint(i, strings.Repeat("x", 2000)))
		applied.Placed = append(applied.Placed, events.Manifest{Key: key, Digest: events.Sum([]byte(key)), Body: []byte("{}")})
	}
	f.Emit("api", applied)
	f.Apply(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: big},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: big}]}}`)
	if got := f.State.Placements["big"].Invalid; !strings.Contains(got, "split the placement") {
		t.Errorf("got %q", got)
	}
}
