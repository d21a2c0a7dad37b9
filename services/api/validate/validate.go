// Package validate holds the checks on Pennant's own kinds that a schema cannot
// express. A check sees one object and its previous version, and never another
// object, so that manifests can be applied in any order.
package validate

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Object checks a write of any kind; old is nil for a creation. Errors refuse
// the write. Warnings point at what is allowed but probably not meant.
func Object(old, updated *unstructured.Unstructured) (warnings []string, errs field.ErrorList) {
	var r report
	for _, check := range checks[updated.GroupVersionKind().GroupKind()] {
		if err := check(&r, old, updated); err != nil {
			r.fail(field.InternalError(nil, err))
		}
	}
	return r.warnings, r.errs
}

var checks = map[schema.GroupKind][]func(r *report, old, updated *unstructured.Unstructured) error{}

// register adds a check for some kinds of a group, which are all decoded into T.
// A kind can have several checks. The check's old is nil for a creation.
func register[T any](check func(r *report, old, updated *T), group string, kinds ...string) {
	decoding := func(r *report, old, updated *unstructured.Unstructured) error {
		before, err := decode[T](old)
		if err != nil {
			return err
		}
		after, err := decode[T](updated)
		if err != nil {
			return err
		}
		check(r, before, after)
		return nil
	}
	for _, kind := range kinds {
		gk := schema.GroupKind{Group: group, Kind: kind}
		checks[gk] = append(checks[gk], decoding)
	}
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	if object == nil {
		return nil, nil
	}
	text, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	typed := new(T)
	return typed, json.Unmarshal(text, typed)
}

var specPath = field.NewPath("spec")

// report collects the findings of checks.
type report struct {
	warnings []string
	errs     field.ErrorList
}

func (r *report) fail(errs ...*field.Error) { r.errs = append(r.errs, errs...) }

func (r *report) warn(path *field.Path, format string, args ...any) {
	r.warnings = append(r.warnings, path.String()+": "+fmt.Sprintf(format, args...))
}

// invalid records the problems that one of apimachinery's Is functions found.
func (r *report) invalid(path *field.Path, value string, problems []string) {
	for _, problem := range problems {
		r.fail(field.Invalid(path, value, problem))
	}
}

func (r *report) forbidIf(present bool, path *field.Path, why string) {
	if present {
		r.fail(field.Forbidden(path, why))
	}
}

func (r *report) labelSelector(path *field.Path, selector *metav1.LabelSelector) {
	r.fail(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)...)
}

// nameFitsLabel is for objects whose name becomes the value of a label.
func (r *report) nameFitsLabel(name string) {
	const limit = 63
	if len(name) > limit {
		r.fail(field.TooLong(field.NewPath("metadata", "name"), name, limit))
	}
}

// notNegative covers the integer form; the schema's pattern covers the percentage.
func (r *report) notNegative(path *field.Path, value *intstr.IntOrString) {
	if value != nil && value.Type == intstr.Int && value.IntVal < 0 {
		r.fail(field.Invalid(path, value.IntVal, "must not be negative"))
	}
}

// unique records an error for each item that equals an earlier one.
func unique[T comparable](r *report, path *field.Path, items []T) {
	seen := map[T]bool{}
	for i, item := range items {
		if seen[item] {
			r.fail(field.Duplicate(path.Index(i), item))
		}
		seen[item] = true
	}
}
