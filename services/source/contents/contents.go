// Package contents turns the manifests of a bundle into the objects that members
// get, and refuses those that the bundle or its author may not place.
package contents

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// The limits of one set of objects.
const (
	MaxObjects     = 20_000
	MaxObjectBytes = 6 << 20
)

// Hub is what the API knows of kinds and of users.
type Hub struct {
	// Builtin gives the resource and the scope of one of Kubernetes' own kinds.
	Builtin func(schema.GroupKind) (resource string, namespaced, known bool)
	// Clean removes what belongs to one cluster's copy of an object.
	Clean func(*unstructured.Unstructured) error
	// Authorize returns an error unless a user has all the permissions.
	Authorize func(context.Context, pennant.Author, ...query.Permission) error
}

// MayRead returns an error unless a bundle's author may read a Secret on the hub.
func (h Hub) MayRead(ctx context.Context, author pennant.Author, secret events.Key) error {
	err := h.Authorize(ctx, author, query.Permission{Verb: "get", Resource: "secrets", Namespace: secret.Namespace(), Name: secret.Name()})
	if err != nil {
		return fmt.Errorf("the bundle's author may not read %s: %w", secret, err)
	}
	return nil
}

// Input is a manifest as its source has it.
type Input struct {
	JSON []byte
	// Origin says where it is, for errors.
	Origin string
}

// Object is a manifest in the form that members get, but with no value sealed yet.
type Object struct {
	*unstructured.Unstructured
	Key    events.Key
	Origin string
}

// Reader reads the sets of objects of one bundle. It is not for concurrent use.
type Reader struct {
	Hub    Hub
	Bundle events.Key
	// Namespace is for the objects that name none.
	Namespace string
	Author    pennant.Author
	// ByTenant is set once a tenant has written the Bundle. An administrator's later edit lends it no rights.
	ByTenant bool
	Kinds    *Kinds

	// parsed holds the objects of each input by the address of its JSON, which a chart's renderings share.
	parsed     map[*byte][]*Object
	namespaces map[string]*Object
	verdicts   map[query.Permission]error
}

// Read returns a set's objects, sorted by key, with the Namespaces that it lacks.
// Callers must not change them. An input that an earlier set had gives the same *Object.
func (r *Reader) Read(ctx context.Context, inputs []Input) ([]*Object, error) {
	if r.parsed == nil {
		r.parsed, r.namespaces, r.verdicts = map[*byte][]*Object{}, map[string]*Object{}, map[query.Permission]error{}
	}
	var objects, fresh []*Object
	for _, input := range inputs {
		if len(input.JSON) == 0 {
			return nil, fmt.Errorf("%s: %w", input.Origin, errNotObject)
		}
		own, known := r.parsed[&input.JSON[0]]
		if !known {
			var err error
			if own, err = r.parse(input); err != nil {
				return nil, fmt.Errorf("%s: %w", input.Origin, err)
			}
			r.parsed[&input.JSON[0]] = own
		}
		objects = append(objects, own...)
	}
	for _, o := range objects {
		if o.Key == "" {
			fresh = append(fresh, o)
			r.Kinds.learn(o)
		}
	}
	for _, o := range fresh {
		if err := r.locate(ctx, o); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Origin, err)
		}
	}
	switch {
	case len(objects) == 0:
		return nil, errors.New("there are no objects, so nothing changes; to remove what is placed, delete the placement")
	case len(objects) > MaxObjects:
		return nil, fmt.Errorf("there are %d objects; the limit for a bundle is %d", len(objects), MaxObjects)
	}
	return distinct(append(objects, r.lackedNamespaces(ctx, objects)...))
}

var errNotObject = errors.New("not a Kubernetes object, which is a map with apiVersion, kind and metadata.name")

// parse returns the objects of one document, which may be a list. They have no key yet.
func (r *Reader) parse(input Input) ([]*Object, error) {
	var fields map[string]any
	if utiljson.Unmarshal(input.JSON, &fields) != nil { // Its error could quote a secret value.
		return nil, errNotObject
	}
	if jsonsize.Depth(input.JSON) > jsonsize.MaxObjectDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels", jsonsize.MaxObjectDepth)
	}
	if len(fields) == 0 {
		return nil, nil
	}
	return r.flatten(&unstructured.Unstructured{Object: fields}, input.Origin)
}

func (r *Reader) flatten(obj *unstructured.Unstructured, origin string) (objects []*Object, err error) {
	items, hasItems := obj.Object["items"].([]any)
	if kind := obj.GetKind(); kind != "List" && (!hasItems || !strings.HasSuffix(kind, "List")) {
		if isTest(obj) {
			return nil, nil
		}
		return []*Object{{Unstructured: obj, Origin: origin}}, r.check(obj)
	}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		inner := &unstructured.Unstructured{Object: fields}
		// An API server writes the items of a typed list without their kind.
		if fields != nil && inner.GetKind() == "" && obj.GetKind() != "List" {
			inner.SetAPIVersion(obj.GetAPIVersion())
			inner.SetKind(strings.TrimSuffix(obj.GetKind(), "List"))
		}
		own, err := r.flatten(inner, fmt.Sprintf("%s, item %d", origin, i+1))
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, own...)
	}
	return objects, nil
}

func annotation(obj *unstructured.Unstructured, name string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", name)
	return value
}

// isTest is true of a Helm hook that only `helm test` runs.
func isTest(obj *unstructured.Unstructured) bool {
	return !slices.ContainsFunc(strings.Split(annotation(obj, "helm.sh/hook"), ","), func(event string) bool {
		return !strings.HasPrefix(strings.ToLower(strings.TrimSpace(event)), "test")
	})
}

// check cleans an object, and refuses one that no cluster could take.
func (r *Reader) check(obj *unstructured.Unstructured) error {
	annotations, _, _ := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "annotations") // The member refuses any that is not text.
	isHook := hook.Annotations(annotations).IsHook()
	if isHook {
		annotations[hook.BundleAnnotation] = string(r.Bundle)
		obj.SetAnnotations(annotations)
	}
	// An object is known by its name, so a hook that leaves that to the server gets a fixed one.
	if prefix := obj.GetGenerateName(); obj.GetName() == "" && isHook {
		obj.SetName(strings.TrimRight(prefix, "-."))
		obj.SetGenerateName("")
	}
	gvk := obj.GroupVersionKind()
	if gvk.Version == "" || obj.GetName() == "" || len(validation.IsDNS1035Label(strings.ToLower(gvk.Kind))) > 0 ||
		gvk.Group != "" && len(validation.IsDNS1123Subdomain(gvk.Group)) > 0 {
		return errNotObject
	}
	if problems := content.IsPathSegmentName(obj.GetName()); len(problems) > 0 {
		return fmt.Errorf("metadata.name %s", problems[0])
	}
	if namespace, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "namespace"); namespace != nil && namespace != "" &&
		len(validation.IsDNS1123Label(obj.GetNamespace())) > 0 {
		return errors.New("metadata.namespace is not the name of a namespace")
	}
	if IsHubs(obj) {
		return fmt.Errorf("%s %s is for the hub, and is never placed; apply it with pennant apply", gvk.Kind, obj.GetName())
	}
	return r.Hub.Clean(obj)
}

// locate gives an object its namespace and its key, if the bundle may hold it there.
func (r *Reader) locate(ctx context.Context, o *Object) error {
	kind := o.GroupVersionKind().GroupKind()
	resource, namespaced := r.Kinds.Of(kind)
	namespace := ""
	if namespaced {
		namespace = cmp.Or(o.GetNamespace(), r.Namespace)
	}
	o.SetNamespace(namespace)
	key := events.NewKey(kind.Group, kind.Kind, namespace, o.GetName())
	if own := r.Bundle.Namespace(); own != "" && namespace != own {
		return fmt.Errorf("%s is not in the Bundle's namespace, %s; only a ClusterBundle reaches further", key, own)
	}
	if namespace == wire.AgentNamespace || key == state.NamespaceKey(wire.AgentNamespace) {
		return fmt.Errorf("%s cannot be placed: the namespace %s belongs to the agent", key, wire.AgentNamespace)
	}
	if err := r.mayPlace(ctx, query.Permission{Group: kind.Group, Resource: resource, Namespace: namespace}); err != nil {
		return fmt.Errorf("the bundle's author may not place %s: %w", key, err)
	}
	// Members apply a Bundle's objects with no more rights than they would its author's own.
	if r.Bundle.Namespace() != "" && (r.ByTenant || r.may(ctx, query.FleetWide) != nil) {
		events.MarkTenantWritten(o.Object)
	}
	o.Key = key
	return nil
}

// mayPlace asks what applying such objects to the hub would need.
func (r *Reader) mayPlace(ctx context.Context, on query.Permission) error {
	create, patch := on, on
	create.Verb, patch.Verb = "create", "patch"
	return cmp.Or(r.may(ctx, create), r.may(ctx, patch))
}

func (r *Reader) may(ctx context.Context, need query.Permission) error {
	verdict, known := r.verdicts[need]
	if !known {
		verdict = r.Hub.Authorize(ctx, r.Author, need)
		r.verdicts[need] = verdict
	}
	return verdict
}

// lackedNamespaces returns a bare Namespace for each that the objects are in and
// do not bring. Every cluster has its own default and kube-* namespaces.
func (r *Reader) lackedNamespaces(ctx context.Context, objects []*Object) (lacked []*Object) {
	have := map[string]bool{"": true, metav1.NamespaceDefault: true}
	for _, o := range objects {
		if o.Key.GroupKind() == state.NamespaceKind {
			have[o.Key.Name()] = true
		}
	}
	for _, o := range objects {
		name := o.Key.Namespace()
		if have[name] || strings.HasPrefix(name, "kube-") || r.mayPlace(ctx, query.Permission{Resource: "namespaces"}) != nil {
			continue
		}
		if r.namespaces[name] == nil {
			r.namespaces[name] = &Object{Unstructured: events.BareNamespace(name), Key: state.NamespaceKey(name)}
		}
		have[name], lacked = true, append(lacked, r.namespaces[name])
	}
	return lacked
}

// distinct sorts objects by key. It drops an exact copy, and refuses two that differ.
func distinct(objects []*Object) (kept []*Object, err error) {
	slices.SortStableFunc(objects, func(a, b *Object) int { return cmp.Compare(a.Key, b.Key) })
	for i, o := range objects {
		if i == 0 || o.Key != objects[i-1].Key {
			kept = append(kept, o)
			continue
		}
		first, _ := json.Marshal(objects[i-1].Object) // both were JSON a moment ago
		second, _ := json.Marshal(o.Object)
		if !slices.Equal(first, second) {
			return nil, fmt.Errorf("%s: %s is there twice, with different content; the first is at %s", o.Origin, o.Key, objects[i-1].Origin)
		}
	}
	return kept, nil
}

// Inline returns the manifests that a spec holds itself.
func Inline(spec *pennant.BundleSpec) []Input {
	inputs := make([]Input, len(spec.Manifests))
	for i, manifest := range spec.Manifests {
		inputs[i] = Input{JSON: manifest.Raw, Origin: fmt.Sprintf("spec.manifests[%d]", i)}
	}
	return inputs
}

// AuthorOf reads who last wrote a bundle's spec. Without the annotation it is nobody, who may do nothing.
func AuthorOf(annotations map[string]string) (author pennant.Author) {
	_ = json.Unmarshal([]byte(annotations[pennant.AnnotationAuthor]), &author)
	return author
}
