package api_test

import (
	"context"
	"encoding/json"
	"net"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api"
	"github.com/pennant-fleet/pennant/services/api/users"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must[T any](v T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onlyAdmin lets other users write ConfigMaps and nothing else.
var onlyAdmin = authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if a.GetUser().GetName() == "admin" || a.GetResource() == "configmaps" {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
})

// hub is one replica of the api service, with an administrator's clients.
type hub struct {
	*kubernetes.Clientset
	dynamic  *dynamic.DynamicClient
	warnings *warnings

	service *api.Service
	runner  *runner.Runner
	bus     *bus.Bus
	keys    *pki.Keys
	host    string
}

type warnings struct {
	sync.Mutex
	texts []string
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	w.Lock()
	defer w.Unlock()
	w.texts = append(w.texts, text)
}

func startHub(t testing.TB, deciders ...decide.Decider) *hub {
	b, keys := bustest.Embedded(t)
	check(t, b.Admit(nil, bustest.AnyUser))
	return startReplica(t, b, keys, deciders...)
}

func startReplica(t testing.TB, b *bus.Bus, keys *pki.Keys, deciders ...decide.Decider) *hub {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	h := &hub{runner: runnertest.Start(t, b.Log, b.Replicas, deciders...), bus: b, keys: keys,
		host: "https://" + listener.Addr().String(), warnings: &warnings{}}
	h.service = must(api.New(api.Config{
		Runner: h.runner, Bus: b, Listener: listener, Gate: users.NewGate(h.runner, keys, b), Authorizer: onlyAdmin, Deciders: deciders,
		Vault: must(vault.New(t.Context(), b.Log, b.Replicas, keys))(t),
		TLS:   must(keys.ServerTLS())(t),
	}))(t)
	runnertest.Go(t, h.service.Run)
	select {
	case <-h.service.Started():
	case <-time.After(time.Minute):
		t.Fatal("the service did not start")
	}
	config := h.config(t, "admin")
	h.Clientset, h.dynamic = kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	return h
}

func (h *hub) config(t testing.TB, user string) *rest.Config {
	pair := must(h.keys.User(user, nil, time.Hour))(t)
	return &rest.Config{Host: h.host, QPS: -1, WarningHandler: h.warnings,
		TLSClientConfig: rest.TLSClientConfig{CAData: h.keys.CAPEM(), CertData: pair.Cert, KeyData: pair.Key}}
}

func parse(t fataler, manifest string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte(manifest), u))
	return u
}

// client returns the client of an object's kind, whose plural must be regular.
func (h *hub) client(u *unstructured.Unstructured) dynamic.ResourceInterface {
	gvr, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
	return h.dynamic.Resource(gvr).Namespace(u.GetNamespace())
}

func (h *hub) apply(t testing.TB, manifest string) (*unstructured.Unstructured, error) {
	t.Helper()
	u := parse(t, manifest)
	return h.client(u).Apply(t.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "test", Force: true})
}

func (h *hub) seq() uint64 { return h.runner.Cursor().Seq }

// logged returns the events after a sequence.
func (h *hub) logged(t testing.TB, after uint64) (list []*events.Event) {
	for e, err := range h.runner.Log.Read(t.Context(), after+1, h.seq()) {
		list = append(list, must(e, err)(t))
	}
	return list
}

// placed returns what members would get of an object.
func (h *hub) placed(key events.Key) (body string) {
	h.runner.Read(func(s *state.State) {
		if o := s.Objects[key]; o != nil {
			for _, ref := range o.Placed {
				body += string(s.Manifest(ref.Digest).Body)
			}
		}
	})
	return body
}

func manifests(t fataler, docs ...string) (list []json.RawMessage) {
	for _, doc := range docs {
		list = append(list, must(yaml.YAMLToJSON([]byte(doc)))(t))
	}
	return list
}

func configMap(namespace, name, value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: "` + namespace + `", name: "` + name + `"}, data: {k: "` + value + `"}}`
}

func namespace(name string) string {
	return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`
}

func crp(name, namespace string) string {
	return `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: ` + name + `},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: ` + namespace + `}]}}`
}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer, maximum: 9}, colour: {type: string, default: red}}}
  - {name: v2, served: true, storage: false, schema: *schema}`

var crps = schema.GroupVersionResource{Group: "placement.kubernetes-fleet.io", Version: "v1", Resource: "clusterresourceplacements"}
