package runner

import "time"

// SetSlowDecision changes how long a decision may take before its key rests.
func (r *Runner) SetSlowDecision(limit time.Duration) { r.slowDecision = limit }
