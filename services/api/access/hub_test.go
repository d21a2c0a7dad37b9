package access_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused fails the test unless err says why.
func refused(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v; want a refusal with %q", err, why)
	}
}

// user has every way to the hub.
type user struct {
	*kubernetes.Clientset
	kubeconfig string
	config     *rest.Config
	bus        *events.Client
}

func connect(t *testing.T, kubeconfig string) *user {
	config := must(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	u := &user{Clientset: kubernetes.NewForConfigOrDie(config), kubeconfig: kubeconfig, config: config, bus: must(events.NewClient(config))(t)}
	t.Cleanup(u.bus.Close)
	return u
}

func newUser(t *testing.T, h *hubtest.Hub, name string, flags ...string) *user {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(connect(t, h.Kubeconfig).run(t, "", append([]string{"user", name, "--out", path}, flags...)...))(t)
	return connect(t, path)
}

// run runs the command line, and returns all that it printed.
func (u *user) run(t *testing.T, stdin string, args ...string) (string, error) {
	var out strings.Builder
	if code := cli.Main(t.Context(), append([]string{"--kubeconfig", u.kubeconfig}, args...), strings.NewReader(stdin), &out, &out); code != 0 {
		return out.String(), fmt.Errorf("pennant %s: exit code %d: %s", strings.Join(args, " "), code, out.String())
	}
	return out.String(), nil
}

func (u *user) resource(t *testing.T, manifest string) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	obj := new(unstructured.Unstructured)
	check(t, yaml.Unmarshal([]byte(manifest), obj))
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return dynamic.NewForConfigOrDie(u.config).Resource(resource).Namespace(obj.GetNamespace()), obj
}

// apply applies a manifest over HTTPS and over the bus, which must agree.
func (u *user) apply(t *testing.T, manifest string) error {
	t.Helper()
	_, overBus := u.bus.Publish(t.Context(), &events.Apply{DryRun: true, Objects: []json.RawMessage{must(yaml.YAMLToJSON([]byte(manifest)))(t)}})
	client, obj := u.resource(t, manifest)
	_, err := client.Apply(t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "pennant", Force: true})
	if (err == nil) != (overBus == nil) {
		t.Errorf("HTTPS gave %v and the bus %v for %s", err, overBus, manifest)
	}
	return err
}

func (u *user) mustApply(t *testing.T, manifests ...string) {
	t.Helper()
	for _, manifest := range manifests {
		check(t, u.apply(t, manifest))
	}
}

func (u *user) delete(t *testing.T, manifest string) error {
	client, obj := u.resource(t, manifest)
	return client.Delete(t.Context(), obj.GetName(), metav1.DeleteOptions{})
}

func namespace(name string) string {
	return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`
}

func configMap(namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {k: %s}}`, namespace, name, name)
}

const policyLabel = `pennant.dev/hub-policy: "true"`

// rbac returns hub policy: a cluster-wide kind if the namespace is empty.
func rbac(kind, namespace, name, body string) string {
	if namespace == "" {
		kind = "Cluster" + kind
	}
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {namespace: %q, name: %s, labels: {%s}}, %s}`,
		kind, namespace, name, policyLabel, body)
}

func role(namespace, name, rules string) string {
	return rbac("Role", namespace, name, "rules: ["+rules+"]")
}

// binding takes the role and the subject as KIND/NAME.
func binding(namespace, name, role, subject string) string {
	roleKind, roleName, _ := strings.Cut(role, "/")
	subjectKind, subjectName, _ := strings.Cut(subject, "/")
	return rbac("RoleBinding", namespace, name, fmt.Sprintf(
		`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [{kind: %s, name: %q}]`, roleKind, roleName, subjectKind, subjectName))
}

func cargo(policy string) string { return strings.Replace(policy, policyLabel, "", 1) }

const (
	everything     = `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`
	readConfigMaps = `{apiGroups: [""], resources: [configmaps], verbs: [get, list]}`
	readSecrets    = `{apiGroups: [""], resources: [secrets], verbs: [get]}`
	writeRBAC      = `{apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: [get, create, update, patch, delete]}`
)
