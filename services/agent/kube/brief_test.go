package kube

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestBriefKeepsTheReasonAndShortValues(t *testing.T) {
	path := field.NewPath("spec")
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "registry.example.com/web:2", Args: []string{"{a}: b"}}}}
	older := apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "a", nil)
	older.ErrStatus.Details.Causes = apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Required(path, "")}).ErrStatus.Details.Causes
	older.ErrStatus.Details.Causes[0].Message = fmt.Sprintf("Invalid value: %#v: field is immutable", pod)
	older.ErrStatus.Message = `Job "a" is invalid: spec: ` + older.ErrStatus.Details.Causes[0].Message
	invalid := func(errs ...*field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "a", errs)
	}
	for _, c := range []struct {
		err  error
		want string
	}{
		{older, "spec: Invalid value: field is immutable"},
		{invalid(field.Invalid(path, pod, "field is immutable")), "spec: Invalid value: field is immutable"},
		{invalid(field.Invalid(path, pod.Containers, "too many"), field.Invalid(path, "Web", "not lower case")),
			`[spec: Invalid value: too many, spec: Invalid value: "Web": not lower case]`},
		{invalid(field.Invalid(path, map[string]string{"app": "web"}, "field is immutable")), `spec: Invalid value: {"app":"web"}: field is immutable`},
		{invalid(field.Forbidden(path, "pod updates may not change fields\n@@ -1 +1 @@\n-a\n+b")), "spec: Forbidden: pod updates may not change fields"},
	} {
		if got := Brief(fmt.Errorf("apply: %w", c.err)); got != `apply: Job "a" is invalid: `+c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
