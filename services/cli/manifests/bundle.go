package manifests

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/render"
)

// Kustomize builds the kustomization in a folder, as `kubectl -k` does.
func Kustomize(dir string) (set Set, err error) {
	objects, err := render.Build(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	for i, object := range objects {
		if err := set.add(fmt.Sprintf("%s, object %d", dir, i+1), object.JSON); err != nil {
			return nil, err
		}
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("no objects in %s", dir)
	}
	return set, nil
}

// Decoded returns a copy of the manifest that the caller may change.
func (o Object) Decoded() *unstructured.Unstructured {
	var obj unstructured.Unstructured
	_ = kjson.Unmarshal(o.JSON, &obj.Object) // it was read as a JSON object
	return &obj
}

// Add appends a manifest that no file holds.
func (s *Set) Add(origin string, obj *unstructured.Unstructured) error {
	doc, err := json.Marshal(obj.Object)
	if err != nil {
		return err
	}
	return s.add(origin, doc)
}

// AddAs appends a changed copy of a manifest.
func (s *Set) AddAs(o Object, changed *unstructured.Unstructured) (err error) {
	o.JSON, err = json.Marshal(changed.Object)
	*s = append(*s, o)
	return err
}

// Bundled returns a bundle that holds the manifests, followed by those that are
// Pennant's own and so go to the hub. If one of those is the bundle itself, it
// gives the rest of the spec. The namespace is for the objects that name none.
func (s Set) Bundled(key events.Key, namespace string) (result Set, err error) {
	bundle := &unstructured.Unstructured{}
	var held []any
	var origins []string
	var own Set
	for _, o := range s {
		switch obj := o.Decoded(); {
		case o.Key(key.Namespace()) == key && (o.Namespace == "" || o.Namespace == key.Namespace()):
			bundle = obj
		case contents.IsHubs(obj):
			own = append(own, o)
		default:
			held, origins = append(held, obj.Object), append(origins, o.Origin)
		}
	}
	if len(held) == 0 {
		return nil, fmt.Errorf("the files hold only Pennant's own kinds, so the bundle %s would be empty", key.Name())
	}
	bundle.SetAPIVersion(pennant.Group + "/" + pennant.Version)
	bundle.SetKind(key.Kind())
	bundle.SetName(key.Name())
	bundle.SetNamespace(key.Namespace())
	spec, _ := bundle.Object["spec"].(map[string]any)
	if spec == nil {
		spec = map[string]any{}
	}
	bundle.Object["spec"], spec["manifests"] = spec, held
	if namespace != "" && spec["namespace"] == nil {
		spec["namespace"] = namespace
	}
	if err := result.Add("--bundle", bundle); err != nil {
		return nil, err
	}
	result[0].held = origins
	return append(result, own...), nil
}

var heldManifest = regexp.MustCompile(`spec\.manifests\[(\d+)\]`)

// naming puts files in the place of a bundle's own names for its manifests.
func (o Object) naming(text string) string {
	return heldManifest.ReplaceAllStringFunc(text, func(match string) string {
		if i, err := strconv.Atoi(heldManifest.FindStringSubmatch(match)[1]); err == nil && i < len(o.held) {
			return o.held[i]
		}
		return match
	})
}
