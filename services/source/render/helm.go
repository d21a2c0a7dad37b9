package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Release is all that a chart's output depends on, besides the chart and what it looks up.
type Release struct {
	Name, Namespace string
	// Revision is 1 for an install, and higher for an upgrade.
	Revision int
	// SkipCRDs leaves out the folder crds, and SkipHooks the hooks.
	SkipCRDs, SkipHooks bool
	// Values are merged in order.
	Values []Values
	// Kubernetes is the cluster's version, and APIs are the kinds that it serves by
	// group and version. Where either is empty, Helm's default stands in.
	Kubernetes string
	APIs       map[string][]string
}

// Values is one layer of values: a file of the chart's source, or else a text.
type Values struct {
	File string
	// Text is YAML or JSON, and Origin says where it is from.
	Text   []byte
	Origin string
}

// Lookup returns the objects of a kind that a release has had, as JSON. An empty namespace or name matches all.
type Lookup func(apiVersion, kind, namespace, name string) ([][]byte, error)

// Rendering is a chart's output for one release.
type Rendering struct {
	Objects []Object
	// Asked holds the APIs that the templates asked about, with the answers. They
	// are all that mattered of the release's APIs, unless AllAPIs is set.
	Asked   map[string]bool
	AllAPIs bool
}

// Renderer renders one chart many times. A process may use only one at a time.
type Renderer struct {
	chart *Chart
	// schemas holds each values.schema.json, compiled, by its text.
	schemas schemas
	// last holds each template's last output, which most releases repeat.
	last map[string]decoded
	// maxBytes bounds the output of one rendering.
	maxBytes int
}

type decoded struct {
	text    string
	objects []Object
}

// NewRenderer prepares to render a chart.
func NewRenderer(c *Chart, maxBytes int) *Renderer {
	return &Renderer{chart: c, schemas: schemas{}, last: map[string]decoded{}, maxBytes: maxBytes}
}

// Render returns what `helm install` or `helm upgrade` would make, with the
// chart's CRDs and hooks.
func (r *Renderer) Render(ctx context.Context, release Release, lookup Lookup) (*Rendering, error) {
	c, err := load(r.chart.Dir, r.chart.Files)
	if err != nil {
		return nil, err
	}
	if c.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", c.Name())
	}
	capabilities, err := capabilitiesOf(release)
	if err != nil {
		return nil, err
	}
	if wanted := c.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, not %s", wanted, capabilities.KubeVersion.Version)
	}
	top, err := r.topValues(c, release, capabilities)
	if err != nil {
		return nil, err
	}
	rendering := &Rendering{Asked: map[string]bool{}, AllAPIs: readsAllAPIs(c, release)}
	top["Capabilities"], asked = watch(capabilities), rendering.Asked
	outputs, err := engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": lookup.inTemplate}}.RenderWithContext(ctx, c, top)
	if err != nil {
		return nil, r.templateError(c, err)
	}
	for _, crd := range c.CRDObjects() {
		if !release.SkipCRDs {
			outputs[crd.Filename] = string(crd.File.Data)
		}
	}
	rendering.Objects, err = r.decodeAll(c, outputs)
	if release.SkipHooks {
		rendering.Objects = slices.DeleteFunc(rendering.Objects, isHook)
	}
	return rendering, err
}

func isHook(object Object) bool {
	const annotation = "helm.sh/hook"
	var head struct {
		Metadata struct{ Annotations map[string]json.RawMessage }
	}
	return bytes.Contains(object.JSON, []byte(annotation)) && json.Unmarshal(object.JSON, &head) == nil && head.Metadata.Annotations[annotation] != nil
}

func (r *Renderer) topValues(c *chart.Chart, release Release, capabilities *common.Capabilities) (common.Values, error) {
	values := map[string]any{}
	for _, layer := range release.Values {
		if layer.File != "" {
			var found bool
			layer.Origin = path.Join(r.chart.Dir, layer.File)
			layer.Text, found = r.chart.ValuesFiles[path.Clean(layer.File)]
			if !found {
				return nil, fmt.Errorf("the file of values %s does not exist", layer.Origin)
			}
		}
		own, err := loader.LoadValues(bytes.NewReader(layer.Text))
		if err != nil {
			if _, err := decodeFile(layer.Origin, layer.Text); err != nil {
				return nil, err
			}
			return nil, fmt.Errorf("%s does not hold a map of values", layer.Origin)
		}
		values = loader.MergeMaps(values, own)
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return nil, err
	}
	options := common.ReleaseOptions{
		Name: release.Name, Namespace: release.Namespace, Revision: release.Revision, IsInstall: release.Revision <= 1, IsUpgrade: release.Revision > 1,
	}
	// Helm's own check of the values would read any file or URL that a schema names.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(c, values, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	merged, err := top.Table("Values")
	if err != nil {
		return nil, err
	}
	return top, r.schemas.check(c, merged)
}

func (r *Renderer) decodeAll(c *chart.Chart, outputs map[string]string) (objects []Object, err error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text := outputs[name]
		size += len(text)
		if size > r.maxBytes {
			return nil, fmt.Errorf("the chart's output passes the limit of %d MiB", r.maxBytes>>20)
		}
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		if r.last[name].text != text {
			found, err := decode("the output of "+path.Join(r.chart.Dir, below(c.Name(), name)), text, helmSeparator, yaml.YAMLToJSON)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(c.CRDObjects(), func(crd chart.CRD) bool { return crd.Filename == name }) {
				markKept(found)
			}
			r.last[name] = decoded{text, found}
		}
		objects = append(objects, r.last[name].objects...)
	}
	return objects, nil
}

// markKept has agents keep the objects of a folder crds. Helm never deletes those, so
// a chart may drop one that other software still needs.
func markKept(objects []Object) {
	const keep = pennant.Group + "/keep"
	for i, object := range objects {
		var obj unstructured.Unstructured
		if obj.UnmarshalJSON(object.JSON) != nil {
			continue // It is refused later, with its origin.
		}
		annotations := map[string]string{keep: "true"}
		maps.Copy(annotations, obj.GetAnnotations())
		obj.SetAnnotations(annotations)
		objects[i].JSON, _ = json.Marshal(obj.Object) // it was JSON a moment ago
	}
}

// templateError puts Helm's error on one line, and names files by their paths in the source.
func (r *Renderer) templateError(c *chart.Chart, err error) error {
	file := regexp.MustCompile(`(^|[\s("])` + regexp.QuoteMeta(c.Name()) + `/((?:templates|charts)/)`)
	text := file.ReplaceAllStringFunc(err.Error(), func(match string) string {
		parts := file.FindStringSubmatch(match)
		return parts[1] + path.Join(r.chart.Dir, parts[2]) + "/"
	})
	return errors.New(strings.Join(strings.Fields(text), " "))
}
