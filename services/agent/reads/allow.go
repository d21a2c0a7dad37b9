package reads

import (
	"fmt"
	"net/url"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// The parameters that a read may have.
var (
	objectParams = []string{
		"allowWatchBookmarks", "continue", "fieldSelector", "includeObject", "labelSelector", "limit", "pretty",
		"resourceVersion", "resourceVersionMatch", "sendInitialEvents", "timeout", "timeoutSeconds",
	}
	logParams = []string{
		"container", "follow", "limitBytes", "previous", "sinceSeconds", "sinceTime", "stream", "tailLines", "timeout", "timestamps",
	}
)

// moreGroups are Kubernetes' own groups that client-go's scheme lacks.
var moreGroups = []string{"apiextensions.k8s.io", "apiregistration.k8s.io", "metrics.k8s.io"}

// target is an address on the member's API server.
type target struct {
	segments []string
	params   url.Values
}

// newTarget leaves out empty segments, and refuses one that could be read as several or as a step back.
func newTarget(params url.Values, segments ...string) (target, error) {
	for _, segment := range segments {
		if problems := content.IsPathSegmentName(segment); len(problems) > 0 {
			return target{}, apierrors.NewBadRequest(fmt.Sprintf("the name %q %s", segment, problems[0]))
		}
	}
	return target{segments: segments, params: params}, nil
}

func (t target) under(prefix string) string { return path.Join("/", prefix, path.Join(t.segments...)) }

// root returns the segments under which a version of a group is served.
func root(group, version string) []string {
	if group == "" {
		return []string{"api", version}
	}
	return []string{"apis", group, version}
}

// locate returns the address of what a read asks for, if that is served.
func (r *Reader) locate(served *kube.Served, read wire.Read) (target, error) {
	switch {
	case read.Objects != nil:
		return r.objects(served, read.Objects)
	case read.Document != nil:
		return document(read.Document)
	}
	return target{}, apierrors.NewBadRequest("the read asks for nothing")
}

func document(d *wire.DocumentRead) (target, error) {
	switch narrowed := d.Version != ""; {
	case d.Document == wire.DocumentVersion:
		return newTarget(nil, "version")
	case d.Document == wire.DocumentCore:
		return newTarget(nil, "api")
	case d.Document == wire.DocumentGroups:
		return newTarget(nil, "apis", d.Group)
	case d.Document == wire.DocumentResources && narrowed:
		return newTarget(nil, root(d.Group, d.Version)...)
	case d.Document == wire.DocumentOpenAPIV2:
		return newTarget(nil, "openapi", "v2")
	case d.Document == wire.DocumentOpenAPIV3 && narrowed:
		return newTarget(nil, append([]string{"openapi", "v3"}, root(d.Group, d.Version)...)...)
	case d.Document == wire.DocumentOpenAPIV3:
		return newTarget(nil, "openapi", "v3")
	}
	return target{}, wire.Forbid("the document %q is never served through the hub", d.Document)
}

func (r *Reader) objects(served *kube.Served, o *wire.ObjectsRead) (target, error) {
	if err := o.Check(); err != nil {
		return target{}, err
	}
	resource, err := r.resource(served, o)
	if err != nil {
		return target{}, err
	}
	switch named := o.Name != ""; {
	case named != (o.Verb == "get"), o.Subresource != "" && !named:
		return target{}, apierrors.NewBadRequest("a get needs a name, and a list or a watch takes none")
	case !resource.Namespaced && o.Namespace != "":
		return target{}, apierrors.NewBadRequest(o.Resource + " are in no namespace")
	case resource.Namespaced && named && o.Namespace == "":
		return target{}, apierrors.NewBadRequest("one of the " + o.Resource + " cannot be named without its namespace")
	case o.Namespace == r.member.Namespace:
		return target{}, wire.Forbid("%s is the agent's own namespace, which is never served through the hub", o.Namespace)
	}
	params, err := r.params(o, resource)
	if err != nil {
		return target{}, err
	}
	segments := root(resource.Group, resource.Version)
	if o.Namespace != "" {
		segments = append(segments, "namespaces", o.Namespace)
	}
	return newTarget(params, append(segments, resource.Plural, o.Name, o.Subresource)...)
}

// resource finds a resource that Kubernetes itself or a CRD defines. An extension
// server is free to answer a GET with Secrets, or to pass it on to somewhere else.
func (r *Reader) resource(served *kube.Served, o *wire.ObjectsRead) (kube.Resource, error) {
	name := schema.GroupResource{Group: o.Group, Resource: o.Resource}
	for _, versions := range served.Kinds {
		for _, found := range versions {
			if found.Group != o.Group || found.Version != o.Version || found.Plural != o.Resource {
				continue
			}
			if scheme.Scheme.IsGroupRegistered(o.Group) || slices.Contains(moreGroups, o.Group) || r.member.Catalog.Defines(found.Definition()) {
				return found, nil
			}
			return found, wire.Forbid("%s come from an extension API server, and those are never served through the hub", name)
		}
	}
	missing := apierrors.NewNotFound(name, "")
	missing.ErrStatus.Message = fmt.Sprintf("it does not serve %s at version %s", name, o.Version)
	return kube.Resource{}, missing
}

func (r *Reader) params(o *wire.ObjectsRead, resource kube.Resource) (url.Values, error) {
	allowed := objectParams
	if o.IsLog() {
		allowed = logParams
	}
	params := url.Values{}
	for name := range o.Params {
		if !slices.Contains(allowed, name) {
			return nil, wire.Forbid("the parameter %q is never served through the hub", name)
		}
		params.Set(name, o.Params.Get(name))
	}
	if o.Verb == "watch" {
		params.Set("watch", "true")
	}
	if resource.Namespaced && o.Namespace == "" {
		selector, err := fields.ParseSelector(params.Get("fieldSelector"))
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		hidden := fields.OneTermNotEqualSelector("metadata.namespace", r.member.Namespace)
		if !selector.Empty() {
			hidden = fields.AndSelectors(selector, hidden)
		}
		params.Set("fieldSelector", hidden.String())
	}
	return params, nil
}
