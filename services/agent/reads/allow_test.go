package reads

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var served = &kube.Served{Kinds: map[string][]kube.Resource{
	"Pod": {kube.Pods}, "Secret": {kube.Secrets}, "Node": {kube.Nodes}, "Namespace": {kube.Namespaces},
	"Deployment.apps":             {{Group: "apps", Version: "v1", Plural: "deployments", Namespaced: true}},
	"Widget.example.com":          {{Group: "example.com", Version: "v1", Plural: "widgets", Namespaced: true}},
	"Resource.search.example.com": {{Group: "search.example.com", Version: "v1", Plural: "resources"}},
}}

type roundTripper func(*http.Request)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	f(r)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}, nil
}

// sent returns the request that the member gets for a read, or the refusal.
func sent(t *testing.T, read wire.Read) (request *http.Request, _ error) {
	catalog := kube.NewCatalog(nil, nil)
	catalog.Defined(kube.Item{Key: kube.CRDs.Key("", "widgets.example.com")})
	r := &Reader{
		member: Member{Catalog: catalog, Namespace: wire.AgentNamespace}, server: &url.URL{Scheme: "https", Host: "member"},
		transport: roundTripper(func(r *http.Request) { request = r }),
	}
	address, err := r.locate(served, read)
	if err != nil {
		return nil, err
	}
	response, err := r.get(t.Context(), address, read)
	return request, errors.Join(err, response.Body.Close())
}

func TestWhatTheAgentServes(t *testing.T) {
	type read = wire.ObjectsRead
	pod := func(subresource string) read {
		return read{Verb: "get", Resource: "pods", Namespace: "shop", Name: "a", Subresource: subresource}
	}
	for _, c := range []struct {
		read read
		want string
	}{
		{pod(""), "/api/v1/namespaces/shop/pods/a"},
		{pod("log"), "/api/v1/namespaces/shop/pods/a/log"},
		{read{Verb: "watch", Resource: "nodes"}, "/api/v1/nodes?watch=true"},
		{read{Verb: "list", Group: "example.com", Resource: "widgets", Namespace: "shop"}, "/apis/example.com/v1/namespaces/shop/widgets"},
		{read{Verb: "list", Resource: "pods"}, "/api/v1/pods?fieldSelector=metadata.namespace%21%3Dpennant-system"},
		{pod("exec"), "pods/exec is never served"},
		{pod("attach"), "pods/attach is never served"},
		{pod("portforward"), "pods/portforward is never served"},
		{pod("proxy"), "pods/proxy is never served"},
		{read{Verb: "get", Resource: "nodes", Name: "a", Subresource: "log"}, "nodes/log is never served"},
		{read{Verb: "delete", Resource: "pods", Namespace: "shop", Name: "a"}, "read-only"},
		{read{Verb: "list", Resource: "secrets"}, "secrets are never served"},
		{read{Verb: "list", Group: "search.example.com", Resource: "resources"}, "extension API server"},
		{read{Verb: "list", Resource: "pods", Namespace: wire.AgentNamespace}, "the agent's own namespace"},
		{read{Verb: "list", Resource: "nodes", Namespace: "shop"}, "in no namespace"},
		{read{Verb: "get", Resource: "namespaces", Name: "shop/secrets"}, "may not contain '/'"},
		{read{Verb: "list", Resource: "nodes", Params: url.Values{"watch": {"1"}}}, `the parameter "watch"`},
	} {
		c.read.Version = "v1"
		request, err := sent(t, wire.Read{Objects: &c.read})
		if err == nil && request.URL.RequestURI() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives %v, %v; want %s", c.read, request, err, c.want)
		}
	}
}

// Kubernetes' own parser judges what the member would take each request for.
func TestNoReadReachesAnythingElse(t *testing.T) {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	odd := []string{"", ".", "..", "../secrets", "a/exec", "a%2Fexec", "a?x=", "a#", "secrets", "proxy", "watch", "namespaces", wire.AgentNamespace}
	passed := 0
	rapid.Check(t, func(r *rapid.T) {
		word := func(usual ...string) string {
			return rapid.SampledFrom(slices.Concat(slices.Repeat(usual, 2*len(odd)), odd)).Draw(r, "word")
		}
		for range 50 {
			read := wire.Read{User: word("a\r\nb"), Header: http.Header{"Upgrade": {"websocket"}, "Impersonate-User": {"root"}}}
			if rapid.Bool().Draw(r, "document") {
				read.Document = &wire.DocumentRead{Document: wire.Document(word("groups", "resources", "openapi-v3")), Group: word("", "apps"), Version: word("v1")}
			} else {
				read.Objects = &wire.ObjectsRead{
					Verb: word("get", "list"), Group: word(""), Version: word("v1"), Resource: word("pods", "namespaces", "nodes"),
					Namespace: word("", "shop"), Name: word("", "a"), Subresource: word("", "", "log", "status"),
					Params: url.Values{"fieldSelector": {word("", `a=b\`, "a=b", "metadata.namespace="+wire.AgentNamespace), "c=d"}},
				}
			}
			got, err := sent(t, read)
			if err != nil {
				continue
			}
			passed++
			if got.Method != http.MethodGet || len(got.Header) != 1 || strings.ContainsAny(got.UserAgent(), "\r\n") {
				r.Fatalf("%s with %v", got.Method, got.Header)
			}
			info, err := parser.NewRequestInfo(got)
			if read.Document != nil {
				if info.IsResourceRequest {
					r.Fatalf("the document %+v became %s", read.Document, got.URL)
				}
				continue
			}
			o := read.Objects
			if err != nil || info.Verb != o.Verb || info.Resource != o.Resource || info.Subresource != o.Subresource || o.Resource == "secrets" {
				r.Fatalf("%+v became %s (%v)", o, got.URL, err)
			}
			if o.Resource == "pods" {
				selector, err := fields.ParseSelector(got.URL.Query().Get("fieldSelector"))
				own := fields.Set{"metadata.namespace": wire.AgentNamespace, "a": "b"}
				if info.Namespace != o.Namespace || info.Namespace == wire.AgentNamespace || info.Namespace == "" && (err != nil || selector.Matches(own)) {
					r.Fatalf("%+v became %s", o, got.URL)
				}
			}
		}
	})
	if passed < 100 {
		t.Errorf("only %d reads were let through", passed)
	}
}
