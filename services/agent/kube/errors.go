package kube

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	// Kubernetes has no reason code for a field that cannot change, only these wordings.
	immutableText = regexp.MustCompile(`(?i)immutable|may not change|may not be changed|cannot change|updates to .* are forbidden`)
	webhookText   = regexp.MustCompile(`^admission webhook "[\w.-]+" denied the request|failed calling webhook "[\w.-]+"|exceeded quota: [\w.-]+|with binding '[\w.-]+' denied request`)
	managerText   = regexp.MustCompile(`^conflict with "([^"]*)"`)
	fieldText     = regexp.MustCompile(`^[\w.\[\]/-]+$`)
)

func statusOf(err error) metav1.Status {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status()
	}
	return metav1.Status{}
}

func causesOf(err error) []metav1.StatusCause {
	if details := statusOf(err).Details; details != nil {
		return details.Causes
	}
	return nil
}

// Transient reports whether the same request may well succeed in a moment.
func Transient(err error) bool {
	code := statusOf(err).Code
	return code == 0 || code == 404 || code == 429 || code >= 500 || Stale(err)
}

// Refused reports whether the server considered a request and turned it down.
// A manifest that does not fit the schema gives 500.
func Refused(err error) bool {
	return !Transient(err) || statusOf(err).Code == 500
}

// Stale reports whether a write failed because the object is not the one that was read.
func Stale(err error) bool {
	return apierrors.IsConflict(err) && len(Rivals(err)) == 0 ||
		slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}

// Immutable reports whether a write was refused for changing a field that cannot change.
func Immutable(err error) bool {
	return apierrors.IsInvalid(err) && !Stale(err) &&
		slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool { return immutableText.MatchString(c.Message) })
}

// Rivals lists the field managers with which an apply conflicted.
func Rivals(err error) (managers []string) {
	for _, cause := range causesOf(err) {
		if match := managerText.FindStringSubmatch(cause.Message); match != nil && cause.Type == metav1.CauseTypeFieldManagerConflict {
			managers = append(managers, match[1])
		}
	}
	return managers
}

// Discreet describes an error about a Secret without the server's own words,
// which can quote a value in any encoding.
func Discreet(err error) string {
	status := statusOf(err)
	if status.Code == 0 {
		return err.Error() // It did not come from the server.
	}
	parts := []string{fmt.Sprintf("the member answered %d", status.Code)}
	if fieldText.MatchString(string(status.Reason)) {
		parts[0] += " " + string(status.Reason)
	}
	if webhook := webhookText.FindString(status.Message); webhook != "" {
		parts = append(parts, webhook)
	} else if details := status.Details; apierrors.IsNotFound(err) && details != nil && details.Kind == Namespaces.Plural {
		parts = append(parts, "the namespace does not exist")
	} else {
		for _, cause := range causesOf(err) {
			if fieldText.MatchString(cause.Field) {
				parts = append(parts, cause.Field+": "+string(cause.Type))
			}
		}
	}
	return strings.Join(parts, "; ") + " (its text is withheld, as it may quote a secret value)"
}
