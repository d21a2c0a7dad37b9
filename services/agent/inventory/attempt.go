package inventory

import (
	"time"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
)

// quietTries is how many times a transient failure is tried before it is reported. They take about a second and a half.
const quietTries = 6

// Attempt runs a step, again at once if the object changed under it, and turns an error into a result.
func (t *Turn) Attempt(reason string, step func() (*result.Result, error)) *result.Result {
	r, err := step()
	for tries := 0; kube.Stale(err) && tries < 3; tries++ {
		t.Live.Distrust = true
		r, err = step()
	}
	if err == nil {
		return r
	}
	failure := result.FromError(reason, err, t.Secret())
	if r != nil {
		failure.Drift = r.Drift
	}
	failure.Pending = result.Transient(err) && t.Tries < quietTries
	// The hub gives a passing error half a minute, so its end must be noticed promptly.
	if result.Transient(err) && time.Since(t.Since) < time.Minute {
		failure.Retry = min(failure.Retry, 4*time.Second)
	}
	return failure
}
