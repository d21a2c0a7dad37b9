package health

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// Trouble says what is wrong with the pods of a Job or with a Pod, and whether that has lasted long
// enough to be a failure. If secret is set, it leaves out the member's words, which may quote a value.
func (p *Pods) Trouble(ctx context.Context, key events.Key, uid types.UID, secret bool) (message string, lasted bool) {
	now := time.Now()
	for _, pod := range p.of(ctx, key) {
		t := pod.trouble
		if pod.owner != uid && pod.uid != uid || !t.goesOn(now) {
			continue
		}
		if secret {
			t.detail = ""
		}
		// A Job has its own limit on crashes.
		return readiness.Sentence(t.what, t.detail), !t.crash && t.after > 0 && now.Sub(t.since) > t.after
	}
	return "", false
}
