package agent

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// The reasons of problems. All but the last are KubeFleet's; events has those of objects that linger.
const (
	reasonApplyFailed    = "ManifestApplyFailed"
	reasonUndecodable    = "DecodingErred"
	reasonTakeOverFailed = "FailedToTakeOver"
	reasonNotTakenOver   = "NotTakenOver"
	reasonDrifted        = "FoundDrifts"
	reasonDiffFailed     = "FailedToReportDiff"
	reasonStarting       = "ManifestNotAvailableYet"
	reasonFailed         = "Failed"
	reasonAhead          = "AwaitingHub"
)

// state is how far an object has come. A placement is as far as its worst object.
type state int

const (
	available state = iota
	untracked
	starting
	degraded
	notApplied
)

// result is what became of one object, for one placement. It is not changed once settled.
type result struct {
	state           state
	reason, message string
	drift, diff     *events.ObjectDiff
	status          json.RawMessage
	// live is the object as it was judged. It is set only while a task runs.
	live *kube.Object

	// pending means that there is nothing to say yet.
	pending bool
	// retry, if set, asks for another try after a wait that doubles up to this one.
	retry time.Duration
	// wake, if set, asks for another look after exactly this wait.
	wake time.Duration
}

// superseded is the result of a task that found its claims changed. Another task follows.
var superseded = &result{pending: true}

func failed(reason, message string) *result {
	return &result{state: notApplied, reason: reason, message: message}
}

// refusal is an error that only another manifest can cure.
type refusal struct{ reason, message string }

func (r refusal) Error() string { return r.message }

// advised is an error from the server with advice for the user.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

func transient(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return !refused && kube.Transient(err)
}

// failure turns an error into a result whose message is safe to show.
func (t *task) failure(reason string, err error) *result {
	if r, ok := errors.AsType[refusal](err); ok {
		return failed(r.reason, r.message)
	}
	if _, ok := errors.AsType[*kube.NotServedError](err); ok {
		reason = reasonUndecodable
	}
	message := fields.Clip(err.Error(), 1024)
	if t.secret() {
		message = kube.Discreet(err)
	}
	if a, ok := errors.AsType[advised](err); ok {
		message = a.advice + ": " + message
	}
	r := failed(reason, message)
	r.retry = time.Minute
	return r
}

// secret reports whether a text about the object could give a secret value away.
func (t *task) secret() bool {
	return t.key.GroupKind() == secretKind || t.previous != nil && holdsSecrets(t.previous) ||
		slices.ContainsFunc(t.claims, func(c claim) bool { return holdsSecrets(c.manifest) })
}

// holdsSecrets is also true of other kinds, into which an override can put a
// sealed value. Opening it is the one thing that changes a manifest's sum.
func holdsSecrets(m *events.Manifest) bool {
	return m.Key.GroupKind() == secretKind || events.Sum(m.Body) != m.Digest
}

// judged returns the result of an object that is applied.
func judged(settings *events.Settings, live *kube.Object) *result {
	r := &result{live: live, status: mirrored(settings, live)}
	verdict := readiness.JudgeBy(settings.Apply.HealthRules, live.Unstructured)
	switch r.message = fields.Clip(verdict.Message, 1024); verdict.State {
	case readiness.Untracked:
		r.state = untracked
	case readiness.Starting:
		r.state, r.reason = starting, reasonStarting
	case readiness.Failed:
		r.state, r.reason = degraded, reasonFailed
	}
	return r
}

// mirrored returns the object's status if the settings ask for it.
func mirrored(settings *events.Settings, live *kube.Object) (data json.RawMessage) {
	if status := live.Object["status"]; settings.Mirror && status != nil {
		data, _ = json.Marshal(status) // It was decoded from JSON.
	}
	return data
}
