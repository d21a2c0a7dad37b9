package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// refusals turns an error into one refusal, or one for each invalid field.
func refusals(err error, index *int, key events.Key) []events.Refusal {
	var known apierrors.APIStatus
	if !errors.As(err, &known) {
		return []events.Refusal{{Index: index, Key: key, Code: http.StatusServiceUnavailable, Message: err.Error()}}
	}
	status := known.Status()
	if status.Code == http.StatusInternalServerError && strings.Contains(status.Message, "failed to create typed patch object") {
		return typeRefusals(status.Message, index, key)
	}
	status.Message = query.Reworded(status.Message)
	status.Message = withoutResource(status, key)
	if status.Reason != metav1.StatusReasonInvalid || status.Details == nil || len(status.Details.Causes) == 0 {
		return []events.Refusal{{Index: index, Key: key, Code: int(status.Code), Message: status.Message}}
	}
	var list []events.Refusal
	for _, cause := range status.Details.Causes {
		list = append(list, events.Refusal{Index: index, Key: key, Code: int(status.Code),
			Field: strings.TrimPrefix(cause.Field, "<nil>"), Message: cause.Message})
	}
	return list
}

// withoutResource takes Kubernetes' name for an object, such as clusterbundles.pennant.dev "a", off
// the front of a refusal. It stays in part if the refusal is about another object than key.
func withoutResource(status metav1.Status, key events.Key) string {
	about := status.Details
	if status.Reason != metav1.StatusReasonForbidden || about == nil {
		return status.Message
	}
	_, why, found := strings.Cut(status.Message, fmt.Sprintf(" %q is forbidden: ", about.Name))
	switch {
	case !found:
		return status.Message
	case key != "" && about.Name == key.Name() && about.Group == key.Group():
		return "forbidden: " + why
	}
	return fmt.Sprintf("%s %q is forbidden: %s", about.Kind, about.Name, why)
}

// typeRefusals reads the lines of ".path: problem" in which server-side apply
// reports unknown fields and wrong types, as if they were the server's fault.
func typeRefusals(message string, index *int, key events.Key) (list []events.Refusal) {
	_, problems, _ := strings.Cut(message, "): ")
	for line := range strings.Lines(strings.TrimPrefix(problems, "errors:\n")) {
		// The value at fault follows in Go's notation. It may be secret, and go on over more lines.
		line, _, _ = strings.Cut(strings.TrimSpace(line), ", got &")
		if at, problem, ok := strings.Cut(line, ": "); ok && strings.HasPrefix(at, ".") {
			if problem == "expected string" {
				problem += "; put a number, true or false in quotes"
			}
			list = append(list, events.Refusal{Index: index, Key: key, Code: http.StatusUnprocessableEntity, Field: at[1:], Message: problem})
		}
	}
	if len(list) == 0 {
		list = append(list, events.Refusal{Index: index, Key: key, Code: http.StatusUnprocessableEntity, Message: message})
	}
	return list
}

// bounded keeps an answer within one message however much is wrong.
func bounded(list []events.Refusal) []events.Refusal {
	const most, longest = 500, 4096
	if more := len(list) - most; more > 0 {
		list = append(list[:most], events.Refusal{Code: list[most].Code, Message: fmt.Sprintf("and %d more errors", more)})
	}
	for i := range list {
		if len(list[i].Message) > longest {
			list[i].Message = list[i].Message[:longest] + "..."
		}
	}
	return list
}
