package wire

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReadControl returns the subject on which the hub opens, paces and closes one read.
func (a Agent) ReadControl(id string) string { return a.Inbox() + ".read." + id }

// ReadFrames returns the subject on which the agent answers one read. It is not
// under Outbox, so the members service, which hears all requests, never gets a log.
func (a Agent) ReadFrames(id string) string { return ReadFramesPrefix + a.path() + "." + id }

// ReadFramesPrefix starts the subjects of ReadFrames.
const ReadFramesPrefix = "pennant.read."

// Read asks an agent for something that its member has. It holds no URL: the agent
// checks the fields and builds the request itself. One of the last three is set.
type Read struct {
	// User is who asks. It is for the member's audit log, and grants nothing.
	User string `json:"user"`
	// Header holds the request's ReadRequestHeaders.
	Header http.Header `json:"header,omitempty"`

	Objects  *ObjectsRead  `json:"objects,omitempty"`
	Document *DocumentRead `json:"document,omitempty"`
	Pods     *PodsRead     `json:"pods,omitempty"`
}

// The only headers that pass between a user and a member.
var (
	ReadRequestHeaders = []string{"Accept", "Accept-Encoding", "If-None-Match"}
	ReadAnswerHeaders  = []string{"Content-Type", "Content-Encoding", "Etag", "Retry-After", "Warning"}
)

// OnlyHeaders returns the named part of a header.
func OnlyHeaders(header http.Header, names []string) http.Header {
	some := http.Header{}
	for _, name := range names {
		if values := header.Values(name); len(values) > 0 {
			some[name] = values
		}
	}
	return some
}

// ObjectsRead is a get, a list or a watch, or a read of a pod's log.
type ObjectsRead struct {
	Verb        string `json:"verb"`
	Group       string `json:"group,omitempty"`
	Version     string `json:"version"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
	// Namespace is empty for all namespaces, and for a resource that has none.
	Namespace string     `json:"namespace,omitempty"`
	Name      string     `json:"name,omitempty"`
	Params    url.Values `json:"params,omitempty"`
}

// coreResources are the resources of the core group that can be read. Secrets are not among them.
var coreResources = []string{
	"componentstatuses", "configmaps", "endpoints", "events", "limitranges", "namespaces", "nodes",
	"persistentvolumeclaims", "persistentvolumes", "pods", "podtemplates", "replicationcontrollers",
	"resourcequotas", "serviceaccounts", "services",
}

// IsLog reports whether the read is of a pod's log.
func (o *ObjectsRead) IsLog() bool {
	return o.Group == "" && o.Resource == "pods" && o.Subresource == "log"
}

// Check refuses what no user may do on any member. The agent calls it for every
// read. The hub calls it too, to answer `kubectl auth can-i` and to spare the trip.
func (o *ObjectsRead) Check() error {
	switch {
	case !o.IsLog() && !slices.Contains([]string{"", "status", "scale"}, o.Subresource):
		return Forbid("%s/%s is never served through the hub, which only reads objects and logs", o.Resource, o.Subresource)
	case !slices.Contains([]string{"get", "list", "watch"}, o.Verb):
		return Forbid("members are read-only through the hub, so %s cannot be changed here; change what is placed on the hub", o.Resource)
	case o.Group == "" && !slices.Contains(coreResources, o.Resource):
		return Forbid("%s are never served through the hub", o.Resource)
	}
	return nil
}

// DocumentRead asks for a description of the member's API.
type DocumentRead struct {
	Document Document `json:"document"`
	// Version, with Group unless that is the core one, narrows DocumentResources and DocumentOpenAPIV3.
	Group   string `json:"group,omitempty"`
	Version string `json:"version,omitempty"`
}

// Document names one description of an API.
type Document string

// The documents.
const (
	DocumentVersion Document = "version"
	// DocumentCore and DocumentGroups list versions, and DocumentResources one version's resources.
	DocumentCore      Document = "core"
	DocumentGroups    Document = "groups"
	DocumentResources Document = "resources"
	DocumentOpenAPIV2 Document = "openapi-v2"
	DocumentOpenAPIV3 Document = "openapi-v3"
)

// Forbid returns the error for a read that is not allowed.
func Forbid(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: fmt.Sprintf(format, args...),
	}}
}
