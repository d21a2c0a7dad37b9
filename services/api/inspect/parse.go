package inspect

import (
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var requestInfos = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// parse reads a request as a member's API server would. The path is the one on the member.
func parse(r *http.Request, path string) (read wire.Read, _ error) {
	read.Header = wire.OnlyHeaders(r.Header, wire.ReadRequestHeaders)
	info, err := requestInfos.NewRequestInfo(&http.Request{Method: r.Method, URL: &url.URL{Path: path, RawQuery: r.URL.RawQuery}})
	if err != nil {
		return read, err
	}
	if !info.IsResourceRequest {
		read.Document = parseDocument(strings.Split(strings.Trim(path, "/"), "/"))
		switch {
		case strings.HasPrefix(path, "/pennant/"):
			return read, apierrors.NewBadRequest("this kubeconfig is for a member cluster, and pennant's commands need the hub's")
		case read.Document == nil || r.Method != http.MethodGet:
			return read, wire.Forbid("%s %s is never served through the hub", r.Method, path)
		}
		return read, nil
	}
	if strings.HasPrefix(info.Resource, "selfsubject") {
		return read, wire.Forbid("only single rights can be asked about on a member; for the rest, use the hub's kubeconfig")
	}
	o := &wire.ObjectsRead{Verb: info.Verb, Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource, Namespace: info.Namespace, Params: r.URL.Query()}
	// The name in info may come from a field selector, and its subresource leaves out what follows.
	if len(info.Parts) > 1 {
		o.Name, o.Subresource = info.Parts[1], strings.Join(info.Parts[2:], "/")
	}
	if isNamespaces(o) {
		o.Namespace = ""
	}
	o.Params.Del("watch") // The verb says it.
	read.Objects = o
	return read, o.Check()
}

func isNamespaces(o *wire.ObjectsRead) bool { return o.Group == "" && o.Resource == "namespaces" }

// parseDocument returns nil for a path that is no document's.
func parseDocument(path []string) *wire.DocumentRead {
	switch strings.Join(path, "/") {
	case "version":
		return &wire.DocumentRead{Document: wire.DocumentVersion}
	case "api":
		return &wire.DocumentRead{Document: wire.DocumentCore}
	case "apis":
		return &wire.DocumentRead{Document: wire.DocumentGroups}
	case "openapi/v2":
		return &wire.DocumentRead{Document: wire.DocumentOpenAPIV2}
	case "openapi/v3":
		return &wire.DocumentRead{Document: wire.DocumentOpenAPIV3}
	}
	document := wire.DocumentResources
	if len(path) > 2 && path[0] == "openapi" && path[1] == "v3" {
		document, path = wire.DocumentOpenAPIV3, path[2:]
	}
	switch {
	case len(path) == 2 && path[0] == "api":
		return &wire.DocumentRead{Document: document, Version: path[1]}
	case len(path) == 3 && path[0] == "apis":
		return &wire.DocumentRead{Document: document, Group: path[1], Version: path[2]}
	case len(path) == 2 && path[0] == "apis" && document == wire.DocumentResources:
		return &wire.DocumentRead{Document: wire.DocumentGroups, Group: path[1]}
	}
	return nil
}

// rightFor returns the right that a read of objects needs. Their status and scale count as the objects.
func rightFor(cluster string, o *wire.ObjectsRead) access.MemberRead {
	right := access.MemberRead{Cluster: cluster, Namespace: o.Namespace, Verb: o.Verb, Resource: schema.GroupResource{Group: o.Group, Resource: o.Resource}.String()}
	if o.IsLog() {
		right.Resource += "/log"
	}
	// As in Kubernetes, a Namespace counts as being inside itself.
	if isNamespaces(o) {
		right.Namespace = o.Name
	}
	return right
}
