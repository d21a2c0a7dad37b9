package members_test

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
)

func TestAnAgentThatWouldPlaceAHookRefusesTheRelease(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := newAgent(t).start(link.Options{Join: h.register("east").Encode(), Features: []events.Feature{}})
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, namespace: shop, annotations: {helm.sh/hook: pre-delete}}}`)
	if outcome := h.awaitPhase("shop", "east", events.PhaseRefused); !strings.Contains(outcome.Message, `"hooks"`) {
		t.Errorf("the refusal says %q", outcome.Message)
	}
	east.stop()
	east.start(link.Options{})
	h.awaitPhase("shop", "east", events.PhaseAvailable)
}
