package agenttest

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

// Manifests parses YAML documents, one object each.
func Manifests(t T, documents ...string) (manifests []events.Manifest) {
	t.Helper()
	for _, document := range documents {
		var obj unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &obj); err != nil {
			t.Fatalf("%v in\n%s", err, document)
		}
		m, err := events.NewManifest(&obj)
		if err != nil {
			t.Fatalf("%v", err)
		}
		manifests = append(manifests, m)
	}
	return manifests
}

// Send gives the agent an update.
func (h *Harness) Send(u *events.MemberUpdate) {
	h.t.Helper()
	if err := h.Agent.Receive(context.Background(), u); err != nil {
		h.t.Fatalf("the agent refused an update: %v", err)
	}
}

// Sync sends a snapshot, as the link does on connecting.
func (h *Harness) Sync() {
	h.t.Helper()
	h.Send(h.Snapshot())
}

// Assign releases YAML documents under an apply strategy, which is YAML too and may be empty.
func (h *Harness) Assign(id events.PlacementID, strategy string, documents ...string) {
	h.t.Helper()
	var settings events.Settings
	if err := yaml.UnmarshalStrict([]byte(strategy), &settings.Apply); err != nil {
		h.t.Fatalf("%v", err)
	}
	h.Send(h.Assignment(id, settings, Manifests(h.t, documents...)))
}

// Withdraw takes a placement back.
func (h *Harness) Withdraw(id events.PlacementID) {
	h.t.Helper()
	h.Send(h.Withdrawal(id, false))
}

// Await waits for an outcome of the placement's latest release that has the phase and mentions each text.
func (h *Harness) Await(id events.PlacementID, phase events.Phase, mentions ...string) (outcome events.Outcome) {
	h.t.Helper()
	h.Eventually(func() error {
		outcome = h.Outcome(id)
		text := fmt.Sprintf("%+v", outcome)
		for _, mention := range mentions {
			if !strings.Contains(text, mention) {
				return fmt.Errorf("%s: no mention of %q in %s", id, mention, text)
			}
		}
		if outcome.Phase != phase {
			return fmt.Errorf("%s: want phase %s, got %s", id, phase, text)
		}
		return nil
	})
	return outcome
}

// AwaitDifference waits until the last difference reported has the state, and returns it.
func (h *Harness) AwaitDifference(state events.DifferenceState) (last events.Difference) {
	h.t.Helper()
	h.Eventually(func() error {
		if all := h.Differences(); len(all) > 0 {
			last = all[len(all)-1]
		}
		return Equal(last.State, state)
	})
	return last
}
