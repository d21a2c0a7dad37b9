package addons

import (
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// tools is the route of Helm and kubectl, against a cluster or against a hub.
type tools struct {
	*addon
	api rig.API
}

// newTools makes the add-on's namespace, and the default one for kubectl. Its
// flag would not do, as that refuses manifests which name another.
func newTools(t *testing.T, a *addon, api rig.API) tools {
	config, path := rig.Must(clientcmd.LoadFromFile(api.Kubeconfig))(t), filepath.Join(t.TempDir(), "kubeconfig")
	config.Contexts[config.CurrentContext].Namespace = a.namespace
	rig.Check(t, clientcmd.WriteToFile(*config, path))
	tools := tools{a, rig.Must(rig.Connect(path))(t)}
	tools.ensureNamespace(t, a.namespace)
	return tools
}

func (r tools) ensureNamespace(t *testing.T, name string) {
	if _, err := r.api.Kubectl(t.Context(), "get", "namespace", name); err != nil {
		rig.Must(r.api.Kubectl(t.Context(), "create", "namespace", name))(t)
	}
}

func helm(t *testing.T, api rig.API, namespace string, args ...string) string {
	t.Helper()
	return rig.Must(rig.Run(t.Context(), "", rig.Must(rig.Tool("helm"))(t), append(args, "--kubeconfig", api.Kubeconfig, "--namespace", namespace)...))(t)
}

func (r tools) kubectl(t *testing.T, objects []*unstructured.Unstructured, args ...string) {
	t.Helper()
	if len(objects) > 0 {
		rig.Must(r.api.KubectlWithInput(t.Context(), encode(t, objects), append(args, "-f", "-")...))(t)
	}
}

func (r tools) install(t *testing.T, from, to *version) {
	if to.chart {
		helm(t, r.api, r.namespace, append([]string{"upgrade", "--install", r.name, to.dir, "--no-hooks"}, r.values...)...)
		return
	}
	r.kubectl(t, slices.Concat(ofKind(to.objects, "Namespace"), ofKind(to.objects, "CustomResourceDefinition")), "apply", "--server-side", "--force-conflicts")
	// A new kind is served a moment after its definition is stored.
	rig.Eventually(t, func() error {
		_, err := r.api.Apply(t.Context(), encode(t, to.objects), "--server-side", "--force-conflicts")
		return err
	})
	if from != nil {
		dropped := slices.DeleteFunc(slices.Clone(from.objects), func(old *unstructured.Unstructured) bool {
			return slices.ContainsFunc(to.objects, func(o *unstructured.Unstructured) bool { return r.key(o) == r.key(old) })
		})
		r.kubectl(t, dropped, "delete")
	}
}

// key names a manifest. One that gains or loses its namespace stays the same object.
func (r tools) key(o *unstructured.Unstructured) string {
	o = o.DeepCopy()
	if o.GetNamespace() == "" {
		o.SetNamespace(r.namespace)
	}
	return keyOf(o)
}

// remove also deletes what Helm installs but never removes: the namespace, and the CRDs in crds/.
func (r tools) remove(t *testing.T, last *version) {
	objects := last.objects
	if last.chart {
		helm(t, r.api, r.namespace, "uninstall", r.name, "--no-hooks")
		objects = slices.DeleteFunc(ofKind(slices.Concat(r.versions[0].objects, objects), "CustomResourceDefinition"), func(o *unstructured.Unstructured) bool {
			return o.GetAnnotations()["helm.sh/resource-policy"] == "keep"
		})
	}
	// The definitions go last, as kubectl cannot name their objects without them.
	definitions := ofKind(objects, "CustomResourceDefinition")
	r.kubectl(t, slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return slices.Contains(definitions, o) }),
		"delete", "--ignore-not-found", "--wait=false")
	r.kubectl(t, definitions, "delete", "--ignore-not-found", "--wait=false")
	if !reserved(r.namespace) {
		rig.Must(r.api.Kubectl(t.Context(), "delete", "namespace", r.namespace, "--ignore-not-found", "--wait=false"))(t)
	}
}

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
}
