package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// A member is a cluster, and what it had before any add-on.
type member struct {
	*rig.Cluster
	own sets.Set[string]
}

func newMember(t *testing.T, r *rig.Rig, name string) *member {
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	m := &member{rig.Must(r.Cluster(t.Context(), name, memberOptions))(t), sets.New[string]()}
	// An API server makes these only after it is ready.
	rig.Eventually(t, func() error {
		_, err := m.KubectlWithInput(t.Context(), `
{apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-apiserver-legacy-service-account-token-tracking, namespace: kube-system}}`, "get", "-f", "-")
		return err
	})
	for _, object := range m.objects(t) {
		m.own.Insert(keyOf(object))
	}
	go wait.UntilWithContext(t.Context(), m.readyPods, time.Second)
	return m
}

// readyPods stands in for a kubelet. An agent holds back some webhooks until their pods are ready.
func (m *member) readyPods(ctx context.Context) {
	pods, err := m.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		_, _ = m.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &pod, metav1.UpdateOptions{}) // The next round tries again.
	}
}

// objects lists everything on the cluster, except under APIServices, which have no backend.
func (m *member) objects(t *testing.T) (objects []*unstructured.Unstructured) {
	lists, err := m.Client.Discovery().ServerPreferredResources()
	if !discovery.IsGroupDiscoveryFailedError(err) {
		rig.Check(t, err)
	}
	lists = discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists)
	for resource := range rig.Must(discovery.GroupVersionResources(lists))(t) {
		if slices.Contains([]string{"events", "leases", "ipaddresses"}, resource.Resource) {
			continue
		}
		list, err := m.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // Its definition has just been deleted.
		}
		rig.Check(t, err)
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

func keyOf(o *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %s/%s", o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName())
}

// fields maps the path of each of an object's values to that value, in JSON.
type fields map[string]string

// added returns the objects that an install has added, without the fields that two clusters never share.
func (m *member) added(t *testing.T, v *version) map[string]fields {
	added := map[string]fields{}
	for _, object := range m.objects(t) {
		if m.own.Has(keyOf(object)) || bookkeeping(object) || v.remade(object) {
			continue
		}
		live, written := flatten(object), v.written(object)
		maps.DeleteFunc(live, func(path, _ string) bool {
			return ofTheCluster.MatchString(path) || (allocated.MatchString(object.GetKind()+path) || helmsMarks.MatchString(path)) && written[path] == "" ||
				v.random.Has(object.GetKind()+"/"+object.GetName()+path)
		})
		added[keyOf(object)] = live
	}
	return added
}

var (
	ofTheCluster = regexp.MustCompile(`^\.status|^\.metadata\.(uid|resourceVersion|generation|creationTimestamp|managedFields|(labels|annotations)\.pennant\.dev/)`)
	// Helm adds these to what it installs, and a bundle has no release to name.
	helmsMarks = regexp.MustCompile(`^\.metadata\.(annotations\.meta\.helm\.sh/|labels\.app\.kubernetes\.io/managed-by$)`)
	// A cluster picks these itself, unless the manifest does.
	allocated = regexp.MustCompile(`^Service\.spec\.(clusterIP|healthCheckNodePort|ports\[\d+\]\.nodePort)|^Job\..*controller-uid$|` +
		`^Secret\.(data\.(token|ca\.crt)$|metadata\.annotations\.kubernetes\.io/service-account\.uid)`)
)

// bookkeeping reports whether an object is the agent's, Helm's, or one that a controller makes from another.
func bookkeeping(o *unstructured.Unstructured) bool {
	const agent = "pennant-system"
	return o.GetNamespace() == agent || o.GetKind() == "Namespace" && o.GetName() == agent || metav1.GetControllerOf(o) != nil ||
		o.GetLabels()["owner"] == "helm" || o.GetLabels()["endpoints.kubernetes.io/managed-by"] != "" ||
		o.GetName() == "kube-root-ca.crt" || o.GetKind() == "ServiceAccount" && o.GetName() == "default"
}

// remade reports whether an object is what is left of a deleted aggregated role.
// Kubernetes can write such a role's rules just after its deletion, which makes it anew.
func (v *version) remade(live *unstructured.Unstructured) bool {
	return live.GetKind() == "ClusterRole" && len(live.GetLabels()) == 0 && live.Object["aggregationRule"] == nil &&
		slices.ContainsFunc(v.objects, func(o *unstructured.Unstructured) bool {
			return o.GetName() == live.GetName() && o.Object["aggregationRule"] != nil
		})
}

// written returns the fields of a live object's manifest.
func (v *version) written(live *unstructured.Unstructured) fields {
	for _, o := range v.objects {
		if o.GetKind() == live.GetKind() && o.GetName() == live.GetName() {
			return flatten(o)
		}
	}
	return nil
}

func flatten(o *unstructured.Unstructured) fields {
	flat := fields{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		object, _ := value.(map[string]any)
		for name, child := range object {
			walk(path+"."+name, child)
		}
		list, _ := value.([]any)
		for i, child := range list {
			walk(fmt.Sprintf("%s[%d]", path, i), child)
		}
		if len(object)+len(list) == 0 {
			text, _ := json.Marshal(value) // It was decoded from JSON.
			flat[path] = string(text)
		}
	}
	walk("", o.Object)
	return flat
}

func differences(direct, other map[string]fields) (found []string) {
	for _, key := range sets.List(sets.KeySet(direct).Union(sets.KeySet(other))) {
		want, got := direct[key], other[key]
		switch {
		case got == nil:
			found = append(found, key+" is missing")
		case want == nil:
			found = append(found, key+" is extra")
		case got[".metadata.deletionTimestamp"] != "":
			found = append(found, key+" is still being deleted")
		default:
			for _, path := range sets.List(sets.KeySet(want).Union(sets.KeySet(got))) {
				if got[path] != want[path] {
					found = append(found, fmt.Sprintf("%s has %s: %.100s, not %.100s", key, strings.TrimPrefix(path, "."), cmp.Or(got[path], "nothing"), cmp.Or(want[path], "nothing")))
				}
			}
		}
	}
	return found
}
