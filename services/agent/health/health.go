// Package health judges whether an applied object is available.
package health

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// Judge returns the result of the turn's object, which is applied and is now as live shows it.
func Judge(t *inventory.Turn, settings *events.Settings, live *kube.Object) *result.Result {
	NoteJob(t, live)
	return Of(settings, live)
}

// Of returns the result of an applied object under one placement's settings. It records nothing.
func Of(settings *events.Settings, live *kube.Object) *result.Result {
	r := &result.Result{Live: live, Status: Mirrored(settings, live)}
	verdict := readiness.JudgeBy(settings.Apply.HealthRules, live.Unstructured)
	r.Message = fields.Clip(verdict.Message, 1024)
	switch verdict.State {
	case readiness.Untracked:
		r.State = result.Untracked
	case readiness.Starting:
		r.State, r.Reason = result.Starting, result.ReasonStarting
	case readiness.Failed:
		r.State, r.Reason = result.Degraded, result.ReasonFailed
	}
	if hasShare(live) {
		r.Replicas.Available = int32(count(live, "status", "availableReplicas"))
	}
	return r
}

func hasShare(live *kube.Object) bool {
	return text(live, "metadata", "annotations", events.ShareAnnotation) != ""
}

// Mirrored returns the object's status if the settings ask for it.
func Mirrored(settings *events.Settings, live *kube.Object) (data json.RawMessage) {
	if status := live.Object["status"]; settings.Mirror && status != nil {
		data, _ = json.Marshal(status) // It was decoded from JSON.
	}
	return data
}

// Terminating returns the result of a wanted object that is being deleted. It is made again once it is gone.
func Terminating(t *inventory.Turn, digest events.Digest, live *kube.Object) *result.Result {
	if t.Record.UID == live.GetUID() && t.Record.Digest == digest {
		NoteJob(t, live)
		if t.Record.Job.Ended() {
			return goneJob(t.Record.Job)
		}
	}
	r := &result.Result{State: result.Starting, Reason: result.ReasonStarting, Message: BeingDeleted(live)}
	if !kube.Labelled(live) {
		r.Retry = 10 * time.Second
	}
	return r
}

// BeingDeleted says what an object that is being deleted waits for.
func BeingDeleted(live *kube.Object) string {
	finalizers := live.GetFinalizers()
	if more, ok := (fields.Path{"spec", "finalizers"}).In(live.Object).([]any); ok && live.GetKind() == kube.NamespaceKind {
		for _, finalizer := range more {
			finalizers = append(finalizers, fmt.Sprint(finalizer))
		}
	}
	if len(finalizers) == 0 {
		return "it is being deleted"
	}
	return "it is being deleted and waits for the finalizer " + strings.Join(finalizers, ", ")
}
