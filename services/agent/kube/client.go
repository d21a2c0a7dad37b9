// Package kube is the agent's access to its member's API server: requests and
// watches for any kind, and a catalog of the kinds that are served.
//
// Objects travel as JSON, which takes a fraction of the memory of decoded ones.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
)

// Manager is the field manager of the agent's writes.
const Manager = "pennant"

// requestTimeout leaves room for an admission webhook's longest wait.
const requestTimeout = time.Minute

// Resource is one served version of a kind.
type Resource struct {
	Group, Version, Kind, Plural string
	Namespaced                   bool
}

// The resources that the agent names itself.
var (
	Namespaces = Resource{Version: "v1", Kind: "Namespace", Plural: "namespaces"}
	Secrets    = Resource{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}
	Nodes      = Resource{Version: "v1", Kind: "Node", Plural: "nodes"}
	Pods       = Resource{Version: "v1", Kind: "Pod", Plural: "pods", Namespaced: true}
	CRDs       = Resource{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Plural: "customresourcedefinitions"}
)

// APIVersion returns the group and version as a manifest spells them.
func (r Resource) APIVersion() string {
	return schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
}

// Key returns the key of one of the resource's objects.
func (r Resource) Key(namespace, name string) events.Key {
	return events.NewKey(r.Group, r.Kind, namespace, name)
}

// Definition returns the key of the CRD that defines the resource, if one does.
func (r Resource) Definition() events.Key { return CRDs.Key("", r.Plural+"."+r.Group) }

// Object is an object as the server sent it.
type Object struct {
	*unstructured.Unstructured
	JSON []byte
	// Warnings are those that came with the answer.
	Warnings []string
}

// Decode parses an object of the resource.
func (r Resource) Decode(data []byte) (*Object, error) {
	obj := &Object{Unstructured: &unstructured.Unstructured{}, JSON: data}
	if err := utiljson.Unmarshal(data, &obj.Object); err != nil {
		return nil, fmt.Errorf("decode %s: %w", r.Kind, err)
	}
	// The items of a list lack these two.
	obj.SetAPIVersion(r.APIVersion())
	obj.SetKind(r.Kind)
	return obj, nil
}

// Client talks to one API server.
type Client struct {
	rest      rest.Interface
	discovery *discovery.DiscoveryClient
	config    *rest.Config
	http      *http.Client
	// tenants holds the client that With has made for each Rights.
	tenants sync.Map
}

// NewClient returns a client with no rate limit of its own: the server's
// priority and fairness does that job better.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	// A warning can quote a Secret's value, so none is logged.
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return newClient(config, httpClient)
}

func newClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{rest: d.RESTClient(), discovery: d, config: config, http: httpClient}, nil
}

// Write holds the options of a write.
type Write struct {
	// Force takes over fields that other managers own. It applies to Apply alone.
	Force  bool
	DryRun bool
}

// Get reads an object. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, r Resource, key events.Key) (*Object, error) {
	obj, err := r.send(ctx, r.named(c.rest.Get(), key))
	if Missing(err) {
		return nil, nil
	}
	return obj, err
}

// Missing reports whether the server said that a named object does not exist.
// A kind that is not served gives 404 too, and says nothing about its objects.
func Missing(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && statusOf(err).Details != nil &&
		statusOf(err).Details.Name != ""
}

// Apply makes a server-side apply.
func (c *Client) Apply(ctx context.Context, r Resource, key events.Key, body any, w Write) (*Object, error) {
	request := r.named(c.rest.Patch(types.ApplyPatchType), key).Param("force", strconv.FormatBool(w.Force))
	return r.write(ctx, request, body, w)
}

// Merge sends a JSON merge patch.
func (c *Client) Merge(ctx context.Context, r Resource, key events.Key, patch any) (*Object, error) {
	return r.write(ctx, r.named(c.rest.Patch(types.MergePatchType), key), patch, Write{})
}

// Replace overwrites a whole object.
func (c *Client) Replace(ctx context.Context, r Resource, key events.Key, body any, w Write) (*Object, error) {
	return r.write(ctx, r.named(c.rest.Put(), key).SetHeader("Content-Type", "application/json"), body, w)
}

// Create makes an object, and fails if it exists.
func (c *Client) Create(ctx context.Context, r Resource, namespace string, body any, w Write) (*Object, error) {
	return r.write(ctx, r.in(c.rest.Post(), namespace).SetHeader("Content-Type", "application/json"), body, w)
}

// Delete deletes the object if it has the given UID. Its dependents follow in the background.
func (c *Client) Delete(ctx context.Context, r Resource, key events.Key, uid types.UID) error {
	options, err := json.Marshal(metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &uid},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return err
	}
	_, err = do(ctx, r.named(c.rest.Delete(), key).SetHeader("Content-Type", "application/json").Body(options))
	if Missing(err) {
		return nil
	}
	return err
}

// Ready returns nil if the API server says that it is ready.
func (c *Client) Ready(ctx context.Context) error {
	_, err := do(ctx, c.rest.Get().AbsPath("/readyz").MaxRetries(0))
	return err
}

// Version returns the API server's version, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := c.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

func (r Resource) in(request *rest.Request, namespace string) *rest.Request {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	return request.AbsPath(root, r.APIVersion()).NamespaceIfScoped(namespace, namespace != "").
		Resource(r.Plural).SetHeader("Accept", "application/json")
}

func (r Resource) named(request *rest.Request, key events.Key) *rest.Request {
	return r.in(request, key.Namespace()).Name(key.Name())
}

func (r Resource) write(ctx context.Context, request *rest.Request, body any, w Write) (*Object, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	if w.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	return r.send(ctx, request.Param("fieldManager", Manager).Body(data))
}

func (r Resource) send(ctx context.Context, request *rest.Request) (*Object, error) {
	var warnings warningList
	data, err := do(ctx, request.WarningHandlerWithContext(&warnings))
	if err != nil {
		return nil, err
	}
	obj, err := r.Decode(data)
	if err == nil {
		obj.Warnings = warnings
	}
	return obj, err
}

type warningList []string

func (l *warningList) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*l = append(*l, text)
}

func do(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}
