package addons

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

type addon struct {
	name, namespace string
	// values are Helm's flags for the add-on's own values, if it has any.
	values   []string
	versions []*version
}

// A version is a chart, or a folder of manifests.
type version struct {
	dir   string
	chart bool
	// objects are what it installs, without Helm's hooks.
	objects []*unstructured.Unstructured
	// unmanaged are those that kubectl must look after: all plain manifests, and a
	// chart's crds/ folder, which Helm neither upgrades nor removes.
	unmanaged []*unstructured.Unstructured
	// random holds the fields that come out differently each time that the chart is rendered.
	random sets.Set[string]
}

func readAddon(t *testing.T, dir string) *addon {
	a := &addon{name: filepath.Base(dir)}
	namespace, err := os.ReadFile(filepath.Join(dir, "namespace"))
	if !errors.Is(err, fs.ErrNotExist) {
		rig.Check(t, err)
	}
	a.namespace = cmp.Or(strings.TrimSpace(string(namespace)), a.name)
	if values := filepath.Join(dir, "values.yaml"); exists(values) {
		a.values = []string{"--values", values}
	}
	for _, entry := range rig.Must(os.ReadDir(dir))(t) {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			a.versions = append(a.versions, &version{dir: path, chart: exists(filepath.Join(path, "Chart.yaml"))})
		}
	}
	if len(a.versions) == 0 {
		t.Fatalf("%s has no folder for a version, such as 1 and 2", dir)
	}
	return a
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// render fills in the version's objects, as they are for the given cluster.
func (v *version) render(t *testing.T, a *addon, m *member) {
	if !v.chart {
		v.objects = readManifests(t, v.dir)
		v.unmanaged = v.objects
		return
	}
	v.unmanaged = decode(t, []byte(helm(t, m.API, a.namespace, "show", "crds", v.dir)))
	template := func() []*unstructured.Unstructured {
		args := []string{"template", a.name, v.dir, "--no-hooks", "--include-crds", "--dry-run=server", "--take-ownership", "--is-upgrade"}
		return decode(t, []byte(helm(t, m.API, a.namespace, append(args, a.values...)...)))
	}
	v.objects, v.random = template(), sets.New[string]()
	for i, again := range template() {
		first := flatten(v.objects[i])
		for path, value := range flatten(again) {
			if first[path] != value {
				v.random.Insert(again.GetKind() + "/" + again.GetName() + strings.Replace(path, ".stringData.", ".data.", 1))
			}
		}
	}
}

func readManifests(t *testing.T, dir string) (objects []*unstructured.Unstructured) {
	rig.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			objects = append(objects, decode(t, rig.Must(os.ReadFile(path))(t))...)
		}
		return err
	}))
	return objects
}

// decode reads YAML documents, and takes the items out of lists.
func decode(t *testing.T, text []byte) (objects []*unstructured.Unstructured) {
	for documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
		object := new(unstructured.Unstructured)
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		rig.Check(t, err)
		if object.IsList() {
			rig.Check(t, object.EachListItem(func(item runtime.Object) error {
				objects = append(objects, item.(*unstructured.Unstructured))
				return nil
			}))
		} else if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

func encode(t *testing.T, objects []*unstructured.Unstructured) string {
	var text strings.Builder
	for _, object := range objects {
		text.Write(rig.Must(object.MarshalJSON())(t))
	}
	return text.String()
}
