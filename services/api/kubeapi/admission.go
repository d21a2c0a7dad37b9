package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
)

// NoNamespace is the error for an object whose namespace does not exist.
func NoNamespace(name string) error {
	return apierrors.NewNotFound(corev1.Resource("namespaces"), name)
}

// guard is the admission that every server has.
type guard struct{ server *Server }

func (guard) Handles(admission.Operation) bool { return true }

// Admit lets a CRD drop the version that it was stored in. Kubernetes asks for
// a migration first, but here every version reads what any other wrote.
func (guard) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	crd, _ := a.GetObject().(*apiextensions.CustomResourceDefinition)
	old, _ := a.GetOldObject().(*apiextensions.CustomResourceDefinition)
	if crd != nil && old != nil { // the update takes its status from old
		old.Status.StoredVersions = slices.DeleteFunc(old.Status.StoredVersions, func(stored string) bool {
			return !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensions.CustomResourceDefinitionVersion) bool { return v.Name == stored })
		})
	}
	return nil
}

func (g guard) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	kind := a.GetKind().GroupKind()
	switch {
	case kind == CRDKind && !isLoopback(ctx):
		if err := g.checkCRD(a); err != nil {
			return apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(), err)
		}
	case kind == NamespaceKind:
		if a.GetOperation() == admission.Delete && a.GetName() == "" {
			return admission.NewForbidden(a, errors.New("namespaces are deleted one by one"))
		}
		if a.GetOperation() == admission.Delete && (a.GetName() == metav1.NamespaceDefault || a.GetName() == metav1.NamespaceSystem) {
			return admission.NewForbidden(a, errors.New("this namespace may not be deleted"))
		}
	case a.GetOperation() == admission.Create && a.GetNamespace() != "":
		r, _, err := g.server.config.Backend.Get(ctx, Ref{Kind: NamespaceKind, Name: a.GetNamespace()})
		if err == nil && r == nil {
			return NoNamespace(a.GetNamespace())
		}
		return err
	}
	return nil
}

func (g guard) checkCRD(a admission.Attributes) error {
	name := a.GetName()
	if old, ok := a.GetOldObject().(metav1.Object); ok && name == "" {
		name = old.GetName() // a whole collection is being deleted
	}
	if g.server.definitions.fixed[name] != nil {
		return errors.New("this definition is part of the server and cannot be changed or deleted")
	}
	crd, ok := a.GetObject().(*apiextensions.CustomResourceDefinition)
	if !ok {
		return nil
	}
	if group := crd.Spec.Group; group == CRDKind.Group || builtins().scheme.IsGroupRegistered(group) {
		return fmt.Errorf("the group %s is built in", group)
	}
	others, err := g.server.crds.List(labels.Everything())
	if err != nil {
		return err
	}
	names := crd.Spec.Names
	mine := append([]string{names.Plural, names.Singular, names.Kind, names.ListKind}, names.ShortNames...)
	for _, other := range others {
		if other.Spec.Group != crd.Spec.Group || other.Name == crd.Name {
			continue
		}
		theirs := other.Spec.Names
		for _, name := range append([]string{theirs.Plural, theirs.Singular, theirs.Kind, theirs.ListKind}, theirs.ShortNames...) {
			if slices.Contains(mine, name) {
				return fmt.Errorf("the name %q is already used by %s", name, other.Name)
			}
		}
	}
	return nil
}
