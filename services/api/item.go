package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// item is one object of a batch.
type item struct {
	object *unstructured.Unstructured
	// sum is that of the manifest as it came.
	sum      events.Digest
	key      events.Key
	resource kubeapi.Resource
	// definition is the item that holds this one's CRD, if the batch has it.
	definition *item
	// original is the earlier item that this one repeats, if any.
	original *item
	// pruned is set for an object that an apply deletes.
	pruned bool

	// committed is the action of a CRD that went ahead of the batch.
	action, committed events.Action
	warnings          []string
	err               error
}

func (it *item) kind() schema.GroupKind { return it.object.GroupVersionKind().GroupKind() }

func (it *item) permission(verb string) query.Permission {
	return query.Permission{Verb: verb, Group: it.resource.Group, Resource: it.resource.Resource, Namespace: it.key.Namespace(), Name: it.key.Name()}
}

func (it *item) path() string {
	root := "/apis"
	if it.resource.Group == "" {
		root = "/api"
	}
	scope := ""
	if it.resource.Namespaced {
		scope = "namespaces/" + url.PathEscape(it.key.Namespace())
	}
	return path.Join(root, url.PathEscape(it.resource.Group), url.PathEscape(it.resource.Version), scope,
		url.PathEscape(it.resource.Resource), url.PathEscape(it.key.Name()))
}

func parseItem(doc []byte) *item {
	it := &item{object: &unstructured.Unstructured{}, sum: events.Sum(doc)}
	// The decoder's own errors quote the document, which may be a Secret.
	if utiljson.Unmarshal(doc, &it.object.Object) != nil || it.object.Object == nil {
		it.err = apierrors.NewBadRequest("the manifest is not a JSON object")
		return it
	}
	var errs field.ErrorList
	if it.object.GroupVersionKind().Version == "" {
		errs = append(errs, field.Required(field.NewPath("apiVersion"), "such as v1 or apps/v1"))
	}
	if it.object.GetKind() == "" {
		errs = append(errs, field.Required(field.NewPath("kind"), ""))
	}
	metadata := field.NewPath("metadata")
	if it.object.GetName() == "" {
		errs = append(errs, field.Required(metadata.Child("name"), ""))
	}
	for _, name := range []string{"name", "namespace"} {
		value, _, err := unstructured.NestedString(it.object.Object, "metadata", name)
		if raw, _, _ := unstructured.NestedFieldNoCopy(it.object.Object, "metadata", name); err != nil && raw != nil {
			errs = append(errs, field.TypeInvalid(metadata.Child(name), raw, "must be a string"))
		} else if problems := content.IsPathSegmentName(value); len(problems) > 0 {
			errs = append(errs, field.Invalid(metadata.Child(name), value, strings.Join(problems, "; ")))
		}
	}
	if len(errs) > 0 {
		it.err = apierrors.NewInvalid(it.kind(), it.object.GetName(), errs)
		return it
	}
	// An exported manifest names the cluster's copy, which is not the hub's.
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(it.object.Object, "metadata", name)
	}
	return it
}

// readItems parses manifests and finds where each is served, or will be once
// the batch's own CRDs are.
func (s *Service) readItems(docs []json.RawMessage, namespace string, deleting bool) []*item {
	items := make([]*item, len(docs))
	var parsers errgroup.Group
	parsers.SetLimit(goruntime.GOMAXPROCS(0))
	for i, doc := range docs {
		parsers.Go(func() error {
			items[i] = parseItem(doc)
			return nil
		})
	}
	_ = parsers.Wait() // each item keeps its own error
	var definitions map[schema.GroupKind]defined
	if !deleting {
		definitions = definitionsIn(items)
	}
	seen := map[events.Key]*item{}
	for _, it := range items {
		if it.err != nil {
			continue
		}
		gvk := it.object.GroupVersionKind()
		var served bool
		if d, ok := definitions[it.kind()]; ok {
			it.definition = d.item
			it.resource, served = kubeapi.ResourceOf(d.crd, gvk.Version)
		} else {
			it.resource, served = s.server.Resource(gvk)
		}
		if !served {
			it.err = s.notServed(gvk)
		}
		it.locate(namespace, served)
		if first := seen[it.key]; first == nil {
			seen[it.key] = it
		} else if it.original = first; !deleting && !reflect.DeepEqual(first.object, it.object) {
			it.err = apierrors.NewBadRequest("the batch holds two different manifests of this object")
		}
	}
	return items
}

type defined struct {
	item *item
	crd  *kubeapi.CRD
}

// definitionsIn returns the first CRD of each kind that the items define.
func definitionsIn(items []*item) map[schema.GroupKind]defined {
	definitions := map[schema.GroupKind]defined{}
	for _, it := range slices.Backward(items) {
		var crd kubeapi.CRD
		if it.err == nil && it.kind() == kubeapi.CRDKind && runtime.DefaultUnstructuredConverter.FromUnstructured(withoutSchemas(it.object.Object), &crd) == nil {
			definitions[kubeapi.KindOf(&crd)] = defined{it, &crd}
		}
	}
	// These are staged along with the CRDs, so they cannot wait for one. Such a CRD is refused.
	maps.DeleteFunc(definitions, func(kind schema.GroupKind, _ defined) bool { return isHolder(kind) })
	return definitions
}

// withoutSchemas returns a CRD without what makes it large.
func withoutSchemas(crd map[string]any) map[string]any {
	spec, _ := crd["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	if len(versions) == 0 {
		return crd
	}
	spec, versions = maps.Clone(spec), slices.Clone(versions)
	for i, version := range versions {
		if fields, ok := version.(map[string]any); ok {
			fields = maps.Clone(fields)
			delete(fields, "schema")
			versions[i] = fields
		}
	}
	spec["versions"] = versions
	return map[string]any{"spec": spec}
}

// notServed says what to do about a kind or a version that the hub lacks.
func (s *Service) notServed(gvk schema.GroupVersionKind) error {
	advice := "if it is a custom one, apply its CRD too"
	if versions := s.server.Versions(gvk.GroupKind()); len(versions) > 0 {
		advice = "it serves the kind at " + strings.Join(versions, ", ")
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: fmt.Sprintf("the hub does not serve the kind %s in %s; %s", gvk.Kind, gvk.GroupVersion(), advice)}}
}

func (it *item) locate(namespace string, served bool) {
	gvk := it.object.GroupVersionKind()
	switch {
	case !served: // Its scope is unknown.
	case it.resource.Namespaced:
		it.object.SetNamespace(cmp.Or(it.object.GetNamespace(), namespace, metav1.NamespaceDefault))
	default:
		it.object.SetNamespace("")
	}
	it.key = events.NewKey(gvk.Group, gvk.Kind, it.object.GetNamespace(), it.object.GetName())
}
