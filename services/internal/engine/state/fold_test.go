package state_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/selector"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}}
`

func configMap(value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop}, data: {v: "` + value + `"}}`
}

func TestAnEditedMissingOrUnknownEventStopsTheFold(t *testing.T) {
	record := func() (log []*events.Event) {
		f := simtest.New(t, selector.Decider)
		f.State = state.New()
		f.OnCommit = func(change *state.Change) { log = append(log, change.Events...) }
		f.Apply(shop)
		f.Apply(configMap("1"))
		return log
	}
	replay := func(log []*events.Event) error {
		s := state.New()
		for _, e := range log {
			if _, err := s.Fold([]*events.Event{e}); err != nil {
				return err
			}
		}
		return nil
	}
	if err := replay(record()); err != nil {
		t.Fatal(err)
	}
	edited := record()
	edited[1].Author = "someone else"
	if err := replay(edited); !errors.Is(err, state.ErrDamaged) {
		t.Errorf("an edited event gave %v", err)
	}
	missing := record()
	if err := replay(append(missing[:1], missing[2:]...)); !errors.Is(err, state.ErrDamaged) {
		t.Errorf("a missing event gave %v", err)
	}
	unknown := record()
	unknown[2].Data, unknown[2].Release = nil, "v9.0.0"
	if err := replay(unknown); err == nil || !strings.Contains(err.Error(), "v9.0.0") {
		t.Errorf("an unknown event gave %v", err)
	}
}

// late decides now and returns a function that appends the decision later.
func late(f *simtest.Fleet) func() *state.Change {
	decided := selector.Decider.Run(f.State, "shop", f.Now).Events
	basis := f.State.Cursor.Position
	return func() *state.Change {
		e := decided[0]
		e.Seq, e.Basis = f.State.Cursor.Seq+1, basis
		change, err := f.State.Fold(decided)
		f.Must(err)
		return change
	}
}

func TestADecisionAboutARecreatedPlacementIsDropped(t *testing.T) {
	f := simtest.New(t)
	f.Apply(shop)
	arrive := late(f)
	f.Delete(events.PlacementID("shop").Key())
	f.Apply(shop)
	if change, p := arrive(), f.State.Placements["shop"]; len(change.Dropped) != 1 || p.Newest() != nil || !p.Selection.Pending() {
		t.Errorf("dropped %v, revision %v", change.Dropped, p.Newest())
	}
}

func TestACutThatAnEditOvertookCountsButLeavesThePlacementPending(t *testing.T) {
	f := simtest.New(t)
	f.Apply(shop + "---\n" + configMap("1"))
	arrive := late(f)
	f.Apply(configMap("2"))
	change, p := arrive(), f.State.Placements["shop"]
	if len(change.Dropped) != 0 || !p.Selection.Pending() {
		t.Fatalf("dropped %v, pending %v", change.Dropped, p.Selection.Pending())
	}
	if body := string(f.State.Manifest(p.Newest().Objects[0].Digest).Body); !strings.Contains(body, `"v":"1"`) {
		t.Errorf("the revision holds %s", body)
	}
	late(f)()
	if p.Selection.Pending() || p.Newest().Index != 1 || len(p.Superseded) != 0 {
		t.Errorf("after the second cut: %+v", p)
	}
}

func TestAnEventFarInTheFutureDoesNotStopTheClock(t *testing.T) {
	f := simtest.New(t)
	for _, step := range []struct{ event, want time.Time }{
		{simtest.Start.AddDate(50, 0, 0), simtest.Start.AddDate(50, 0, 0)},
		{simtest.Start.Add(time.Hour), simtest.Start.Add(time.Hour)},
		{simtest.Start.Add(time.Hour - time.Second), simtest.Start.Add(time.Hour)},
	} {
		f.Now = step.event
		f.Apply(shop)
		if !f.State.Time.Equal(step.want) {
			t.Errorf("after an event at %s the clock reads %s", step.event, f.State.Time)
		}
	}
}
