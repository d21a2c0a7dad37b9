package result

import (
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// refusal is an error that only another manifest can cure.
type refusal struct{ reason, message string }

func (r refusal) Error() string { return r.message }

// Refuse returns an error that only another manifest can cure, so it is not tried again.
func Refuse(reason, message string) error { return refusal{reason, message} }

// advised is an error from the server with advice for the user.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

// Advise adds advice for the user to an error from the server.
func Advise(err error, advice string) error { return advised{err, advice} }

// Transient reports whether the same step may well succeed in a moment.
func Transient(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return !refused && kube.Transient(err)
}

// FromError turns an error into a result. If the object has secret values, the
// message leaves out the server's own words, which could quote one.
func FromError(reason string, err error, secret bool) *Result {
	if r, ok := errors.AsType[refusal](err); ok {
		return Failed(r.reason, r.message)
	}
	if _, ok := errors.AsType[*kube.NotServedError](err); ok {
		reason = ReasonUndecodable
		err = fmt.Errorf("%w; if it is a custom kind, select its CRD in a placement too", err)
	}
	message := fields.Clip(kube.Brief(err), 1024)
	if secret {
		message = kube.Discreet(err)
	}
	if a, ok := errors.AsType[advised](err); ok {
		message = a.advice + ": " + message
	}
	r := Failed(reason, message)
	r.Retry = time.Minute
	return r
}
