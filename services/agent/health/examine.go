package health

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// Examiner looks behind one object's status during one turn: at its pods, its Events and its storage class.
type Examiner struct {
	Client *kube.Client
	Pods   *Pods
	Turn   *inventory.Turn
	Memory *Memory
}

// Memory is what an examiner leaves for the next turn on the same object.
type Memory struct {
	// began is the Turn.Since to which the rest belongs.
	began time.Time
	// told is what the Events about one object last said. They have been of interest since first, and were last read at asked.
	told         trouble
	about        types.UID
	first, asked time.Time
}

// Examine improves on the results of an applied object, which so far rest on its own status.
func (e *Examiner) Examine(ctx context.Context, results map[events.PlacementID]*result.Result) {
	for _, c := range e.Turn.Claims {
		r := results[c.Placement]
		if r == nil || r.Live == nil || r.Pending {
			continue
		}
		// A health rule has the last word on the state. The pods may still say why it is not met.
		ruled := slices.ContainsFunc(c.Settings.Apply.HealthRules, func(rule placement.HealthRule) bool {
			return rule.Group == e.Turn.Key.Group() && rule.Kind == e.Turn.Key.Kind()
		})
		if !ruled || r.State >= result.Starting {
			e.examine(ctx, r, ruled, time.Now())
		}
	}
}

func (e *Examiner) examine(ctx context.Context, r *result.Result, ruled bool, now time.Time) {
	kind := e.Turn.Key.GroupKind()
	if r.State < result.Starting || e.Memory.began != e.Turn.Since {
		*e.Memory = Memory{began: e.Turn.Since}
	}
	if readiness.Behind(r.Live.Unstructured) || kind == kube.JobKind && r.State < result.Starting {
		return
	}
	if kind == claimKind && !ruled && r.State == result.Starting && e.awaitsConsumer(ctx, r.Live) {
		r.State, r.Reason, r.Message = result.Available, "", ""
		return
	}
	t := e.diagnose(ctx, r, now)
	if t.what == "" {
		return
	}
	if e.Turn.Secret() {
		t.detail = ""
	}
	r.Replicas.Unschedulable = t.unscheduled && hasShare(r.Live)
	message := readiness.Sentence(t.what, t.detail)
	if r.State == result.Degraded || ruled {
		r.Message = fields.Clip(readiness.Sentence(r.Message, message), 1024)
		return
	}
	r.State, r.Reason, r.Message = result.Starting, result.ReasonStarting, message
	if e.failed(t, now) {
		r.State, r.Reason = result.Degraded, result.ReasonFailed
	}
}

// diagnose returns the worst trouble of an object, if it has any.
func (e *Examiner) diagnose(ctx context.Context, r *result.Result, now time.Time) (worst trouble) {
	var pods []*pod
	if mayRunPods(e.Turn.Key) {
		pods = e.Pods.of(ctx, e.Turn.Key)
	}
	if e.Turn.Key.GroupKind() == statefulSetKind {
		if err := e.replaceAbandoned(ctx, r.Live, pods, now); err != nil {
			e.Turn.LookAgain(lasting)
			return trouble{what: "a pod of an abandoned revision holds the update up, and cannot be deleted", detail: err.Error()}
		}
	}
	pods = slices.DeleteFunc(pods, func(p *pod) bool {
		// A spare pod that does not come up takes nothing from a workload that has all it needs.
		return p.ready && !p.trouble.goesOn(now) || r.State < result.Starting && (!p.trouble.crash || !p.trouble.goesOn(now))
	})
	pods = e.current(ctx, r.Live, pods)
	var culprit *pod
	for _, p := range pods {
		t := p.trouble
		if !t.goesOn(now) {
			continue
		}
		if e.Turn.Key.GroupKind() == kube.JobKind && t.crash {
			t.after = 0 // A Job has its own limit on retries.
		}
		if !t.until.IsZero() {
			e.Turn.LookAgain(t.until.Sub(now))
		}
		if culprit == nil || t.after > 0 && (worst.after == 0 || t.since.Add(t.after).Before(worst.since.Add(worst.after))) {
			worst, culprit = t, p
		}
	}
	switch {
	case worst.unscheduled:
		if e.consult(ctx, culprit.uid, now, scalingUp).what != "" {
			worst.what, worst.after = "a pod waits for a new node", awaitNode
		}
	case culprit == nil && r.State >= result.Starting:
		return e.inquire(ctx, r.Live, pods, now)
	}
	return worst
}

// failed reports whether a trouble has lasted, and otherwise asks for a turn when it will have.
// Time before the object's latest change does not count, since that may be the fix.
func (e *Examiner) failed(t trouble, now time.Time) bool {
	if t.after == 0 {
		return false
	}
	left := t.after - min(now.Sub(t.since), now.Sub(e.Turn.Since))
	if left > 0 {
		e.Turn.LookAgain(left)
	}
	return left <= 0
}
