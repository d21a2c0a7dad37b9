package health

import (
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// NoteJob records how far a Job has come, if its TTL will remove it.
func NoteJob(t *inventory.Turn, live *kube.Object) {
	if t.Key.GroupKind() != kube.JobKind {
		return
	}
	state := inventory.JobComplete
	switch finished, failed := readiness.Finished(live.Unstructured); {
	case (fields.Path{"spec", "ttlSecondsAfterFinished"}).In(live.Object) == nil:
		state = ""
	case failed:
		state = inventory.JobFailed
	case !finished:
		state = inventory.JobRunning
	}
	t.Update(func(r *inventory.Record) { r.Job = state })
}

// ExpiredJob returns a result if the missing object is a Job that must not run
// again. One that vanished unseen may have finished, so it does not run either.
func ExpiredJob(t *inventory.Turn, r kube.Resource) *result.Result {
	if seen := t.Live.Sighting(r); seen != nil && seen.Gone && t.Key.GroupKind() == kube.JobKind {
		if last, err := r.Decode(seen.JSON); err == nil && last.GetUID() == t.Record.UID {
			NoteJob(t, last)
			if !t.Record.Job.Ended() {
				return nil
			}
		}
	}
	if t.Record.Job == "" {
		return nil
	}
	return goneJob(t.Record.Job)
}

// goneJob returns the result of a Job that no longer exists.
func goneJob(s inventory.JobState) *result.Result {
	switch s {
	case inventory.JobComplete:
		return &result.Result{}
	case inventory.JobFailed:
		return &result.Result{State: result.Degraded, Reason: result.ReasonFailed, Message: "the Job failed, and its TTL has removed it"}
	}
	return &result.Result{State: result.Untracked}
}
