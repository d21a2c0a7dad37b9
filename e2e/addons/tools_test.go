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

func newTools(t *testing.T, a *addon, api rig.API) tools {
	tools := tools{a, withNamespace(t, api, a.namespace)}
	tools.ensureNamespace(t, a.namespace)
	return tools
}

// withNamespace sets the default namespace. A flag would not do, as that refuses manifests which name another.
func withNamespace(t *testing.T, api rig.API, namespace string) rig.API {
	config, path := rig.Must(clientcmd.LoadFromFile(api.Kubeconfig))(t), filepath.Join(t.TempDir(), "kubeconfig")
	config.Contexts[config.CurrentContext].Namespace = namespace
	rig.Check(t, clientcmd.WriteToFile(*config, path))
	return rig.Must(rig.Connect(path))(t)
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
	r.kubectl(t, slices.Concat(ofKind(to.unmanaged, "Namespace"), ofKind(to.unmanaged, "CustomResourceDefinition")), "apply", "--server-side", "--force-conflicts")
	if to.chart {
		helm(t, r.api, r.namespace, append([]string{"upgrade", "--install", r.name, to.dir, "--no-hooks", "--skip-crds"}, r.values...)...)
	}
	if len(to.unmanaged) > 0 {
		// A new kind is served a moment after its definition is stored.
		rig.Eventually(t, func() error {
			_, err := r.api.Apply(t.Context(), encode(t, to.unmanaged), "--server-side", "--force-conflicts")
			return err
		})
	}
	if from != nil {
		r.delete(t, slices.DeleteFunc(slices.Clone(from.unmanaged), func(old *unstructured.Unstructured) bool {
			return slices.ContainsFunc(to.objects, func(o *unstructured.Unstructured) bool { return r.key(o) == r.key(old) })
		}))
	}
}

// delete leaves what is marked to be kept. Definitions go last, as kubectl cannot name their objects without them.
func (r tools) delete(t *testing.T, objects []*unstructured.Unstructured) {
	objects = slices.DeleteFunc(slices.Clone(objects), kept)
	definitions := ofKind(objects, "CustomResourceDefinition")
	others := slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return slices.Contains(definitions, o) })
	r.kubectl(t, others, "delete", "--ignore-not-found", "--wait=false")
	r.kubectl(t, definitions, "delete", "--ignore-not-found", "--wait=false")
}

// key names a manifest. One that gains or loses its namespace stays the same object.
func (r tools) key(o *unstructured.Unstructured) string {
	o = o.DeepCopy()
	if o.GetNamespace() == "" {
		o.SetNamespace(r.namespace)
	}
	return keyOf(o)
}

// remove also deletes the namespace, unless something in it is marked to be kept.
func (r tools) remove(t *testing.T, last *version) {
	if last.chart {
		helm(t, r.api, r.namespace, "uninstall", r.name, "--no-hooks")
	}
	r.delete(t, last.unmanaged)
	keptInside := func(o *unstructured.Unstructured) bool { return kept(o) && o.GetNamespace() == r.namespace }
	if !reserved(r.namespace) && !slices.ContainsFunc(last.objects, keptInside) {
		rig.Must(r.api.Kubectl(t.Context(), "delete", "namespace", r.namespace, "--ignore-not-found", "--wait=false"))(t)
	}
}

func kept(o *unstructured.Unstructured) bool {
	return o.GetAnnotations()["helm.sh/resource-policy"] == "keep"
}

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
}
