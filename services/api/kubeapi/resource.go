package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Resource says where a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Resource finds a served kind.
func (s *Server) Resource(gvk schema.GroupVersionKind) (Resource, bool) {
	if k, ok := builtins().byKind[gvk]; ok {
		return Resource{gvk.GroupVersion().WithResource(k.plural), k.namespaced}, true
	}
	if gvk == CRDKind.WithVersion("v1") {
		return Resource{GroupVersionResource: gvk.GroupVersion().WithResource("customresourcedefinitions")}, true
	}
	if crd := s.Definition(gvk.GroupKind()); crd != nil {
		return ResourceOf(crd, gvk.Version)
	}
	return Resource{}, false
}

// Versions lists those at which a kind is served.
func (s *Server) Versions(kind schema.GroupKind) (versions []string) {
	for _, k := range builtins().kinds {
		if k.gvk.GroupKind() == kind {
			versions = append(versions, k.gvk.Version)
		}
	}
	if crd := s.Definition(kind); crd != nil {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				versions = append(versions, version.Name)
			}
		}
	}
	return versions
}

// Namespaced reports the scope of a kind, if it is served at any version.
func (s *Server) Namespaced(kind schema.GroupKind) (namespaced, served bool) {
	for _, k := range builtins().kinds {
		if k.gvk.GroupKind() == kind {
			return k.namespaced, true
		}
	}
	if crd := s.Definition(kind); crd != nil {
		return crd.Spec.Scope == apiextensionsv1.NamespaceScoped, true
	}
	return false, kind == CRDKind
}

// UserDefinition is Definition for the kinds that are not part of the server.
func (s *Server) UserDefinition(kind schema.GroupKind) *CRD {
	if s.definitions.byKind[kind] != nil || kind == CRDKind || builtins().scheme.IsGroupRegistered(kind.Group) {
		return nil
	}
	return s.Definition(kind)
}

// ResourceOf says where a CRD serves a version, if it does.
func ResourceOf(crd *CRD, version string) (Resource, bool) {
	gvr := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}
	return Resource{gvr, crd.Spec.Scope == apiextensionsv1.NamespaceScoped}, apihelpers.HasServedCRDVersion(crd, version)
}

// Definition returns the CRD that serves a kind, or nil. It must not be modified.
func (s *Server) Definition(kind schema.GroupKind) *CRD {
	if crd := s.definitions.byKind[kind]; crd != nil {
		return crd
	}
	crds, _ := s.crds.List(labels.Everything()) // a lister reads memory and cannot fail
	for _, crd := range crds {
		if KindOf(crd) == kind {
			return crd
		}
	}
	return nil
}

// AwaitCRD returns once the server serves and lists a CRD as it is now stored.
func (s *Server) AwaitCRD(ctx context.Context, name string) error {
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		r, _, err := s.config.Backend.Get(ctx, Ref{Kind: CRDKind, Name: name})
		if r == nil {
			return true, err
		}
		crd, err := s.crds.Get(name)
		if err != nil {
			return false, nil
		}
		version, err := versioner.ObjectResourceVersion(crd)
		return version >= r.Written && s.discovers(ctx, crd), err
	})
	if err != nil {
		return fmt.Errorf("wait for CRD %s to be served: %w", name, err)
	}
	return nil
}

func (s *Server) discovers(ctx context.Context, crd *CRD) bool {
	for _, v := range crd.Spec.Versions {
		if !v.Served {
			continue
		}
		var list metav1.APIResourceList
		answer, err := s.Do(ctx, loopbackUser, Request{Method: http.MethodGet, Path: "/apis/" + crd.Spec.Group + "/" + v.Name})
		if err != nil || json.Unmarshal(answer.Body, &list) != nil {
			return false
		}
		if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural }) {
			return false
		}
	}
	return true
}
