package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

// An addon is the objects of some software that a platform team ships.
type addon []*unstructured.Unstructured

// loadAddon reads a folder of manifests, or with none makes up an add-on. It leaves out
// the objects of namespaces that the folder does not define, which a placement cannot select.
func loadAddon(o options) (a addon, err error) {
	if o.addon == "" {
		return generatedAddon(o.small), nil
	}
	err = filepath.WalkDir(o.addon, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return a.read(string(text))
	})
	namespaces := a.namespaces()
	if err == nil && len(namespaces) == 0 {
		err = fmt.Errorf("%s defines no Namespace", o.addon)
	}
	return a.only(func(obj *unstructured.Unstructured) bool {
		return obj.GetNamespace() == "" || slices.Contains(namespaces, obj.GetNamespace())
	}), err
}

func (a *addon) read(text string) error {
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		obj := new(unstructured.Unstructured)
		switch err := decoder.Decode(&obj.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case obj.IsList():
			_ = obj.EachListItem(func(item runtime.Object) error {
				*a = append(*a, item.(*unstructured.Unstructured))
				return nil
			})
		case obj.GetKind() != "":
			*a = append(*a, obj)
		}
	}
}

func (a addon) only(keep func(*unstructured.Unstructured) bool) addon {
	return slices.DeleteFunc(slices.Clone(a), func(obj *unstructured.Unstructured) bool { return !keep(obj) })
}

func (a addon) namespaces() (names []string) {
	for _, obj := range a {
		if obj.GetKind() == "Namespace" {
			names = append(names, obj.GetName())
		}
	}
	return names
}

// isSetup is true of what must exist before the other objects.
func isSetup(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "Namespace" || obj.GetKind() == "CustomResourceDefinition"
}

// inNamespace returns the first Namespace and what is in it.
func (a addon) inNamespace() addon {
	name := a.namespaces()[0]
	return a.only(func(obj *unstructured.Unstructured) bool {
		return obj.GetNamespace() == name || obj.GetKind() == "Namespace" && obj.GetName() == name
	})
}

// write puts each object in a file of a new folder, with a mark that makes it differ
// from one that has another. It returns the folder.
func (a addon) write(parent, mark string) (string, error) {
	dir, err := os.MkdirTemp(parent, "addon-")
	if err != nil {
		return "", err
	}
	for i, obj := range a {
		obj = obj.DeepCopy()
		err := unstructured.SetNestedField(obj.Object, mark, "metadata", "labels", "bench")
		text, failure := yaml.Marshal(obj.Object)
		if err := errors.Join(err, failure, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%04d.yaml", i)), text, 0o600)); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (a addon) String() string {
	size := 0
	for _, obj := range a {
		text, _ := yaml.Marshal(obj.Object) // It was decoded from such text.
		size += len(text)
	}
	return fmt.Sprintf("%d objects, %.1f MB of YAML", len(a), float64(size)/1e6)
}

// placement selects the whole add-on; spec is further JSON fields.
func (a addon) placement(name, spec string) object {
	var selectors []string
	for _, obj := range a {
		if kind := obj.GroupVersionKind(); obj.GetNamespace() == "" {
			selectors = append(selectors, fmt.Sprintf(`{"group":%q,"version":%q,"kind":%q,"name":%q}`, kind.Group, kind.Version, kind.Kind, obj.GetName()))
		}
	}
	return fleetObject("ClusterResourcePlacement", placements, name, `"resourceSelectors":[`+strings.Join(selectors, ",")+`],`+spec)
}

// apis lists the kinds that a member must serve.
func (a addon) apis() events.APIs {
	apis := events.APIs{}
	for _, obj := range a {
		kinds := append(apis[obj.GetAPIVersion()], obj.GetKind())
		slices.Sort(kinds)
		apis[obj.GetAPIVersion()] = slices.Compact(kinds)
	}
	return apis
}
