package agent

import (
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// jobState is what was last seen of a Job that its TTL will remove. It is empty for any other object.
type jobState string

const (
	jobRunning  jobState = "Running"
	jobComplete jobState = "Complete"
	jobFailed   jobState = "Failed"
)

func (s jobState) ended() bool { return s == jobComplete || s == jobFailed }

// result is that of a Job that is gone.
func (s jobState) result() *result {
	switch s {
	case jobComplete:
		return &result{}
	case jobFailed:
		return &result{state: degraded, reason: reasonFailed, message: "the Job failed, and its TTL has removed it"}
	}
	return &result{state: untracked}
}

func (t *task) noteJob(live *kube.Object) {
	if t.key.GroupKind() != jobKind {
		return
	}
	state := jobComplete
	switch finished, failed := readiness.Finished(live.Unstructured); {
	case (fields.Path{"spec", "ttlSecondsAfterFinished"}).In(live.Object) == nil:
		state = ""
	case failed:
		state = jobFailed
	case !finished:
		state = jobRunning
	}
	t.update(func(r *record) { r.Job = state })
}

// expiredJob returns a result if the missing object is a Job that must not run
// again. One that vanished unseen may have finished, so it does not run either.
func (t *task) expiredJob(d *desired) *result {
	if seen := t.sighting(d.resource); seen != nil && seen.gone && t.key.GroupKind() == jobKind {
		if last, err := d.resource.Decode(seen.json); err == nil && last.GetUID() == t.record.UID {
			if t.noteJob(last); !t.record.Job.ended() {
				return nil
			}
		}
	}
	if t.record.Job == "" {
		return nil
	}
	return t.record.Job.result()
}
