package source

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/render"
)

// rendering renders one chart for clusters, one at a time.
type rendering struct {
	*job
	chart *events.BundleChart
	// number is the content's, which the chart sees as the revision of an upgrade.
	number int
	layers facts.Layers
	reader *contents.Reader
	sealer *sealer
	// opened holds the values of each layer that is from a Secret, by its field.
	opened map[string][]byte
}

// render returns what a cluster's rendering depended on, and its objects.
func (r *rendering) render(ctx context.Context, w *want) (made events.Rendering, objects []events.ManifestRef, err error) {
	made = events.Rendering{Input: w.input, Upgrade: w.upgrade}
	release := render.Release{
		Name: r.chart.Release, Namespace: r.chart.Namespace, Revision: 1, SkipCRDs: r.chart.SkipCRDs, SkipHooks: r.chart.SkipHooks,
		Kubernetes: w.cluster.Facts.Kubernetes, APIs: w.served,
	}
	if w.upgrade {
		release.Revision = max(2, r.number)
	}
	if release.Values, err = r.values(ctx, w.cluster); err != nil {
		return made, nil, err
	}
	process, err := r.process(ctx)
	if err != nil {
		return made, nil, err
	}
	output, err := process.Render(ctx, r.charts[r.chart.Sum], release, func(apiVersion, kind, namespace, name string) ([][]byte, error) {
		made.Looked = w.past.sum
		return r.lookUp(ctx, w.past, schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind().String(), namespace, name)
	})
	if err != nil {
		return made, nil, err
	}
	if output.AllAPIs || len(w.served) == 0 {
		made.APIs = cmp.Or(w.cluster.APIs, facts.NoAPIs)
	} else if len(output.Asked) > 0 {
		made.Asked = output.Asked
	}
	read, err := r.reader.Read(ctx, inputsOf(output.Objects))
	if err != nil {
		return made, nil, err
	}
	objects, err = r.sealer.seal(ctx, read, w.past.manifests)
	return made, objects, err
}

// failed returns the record of a failure, which holds only until anything about the cluster changes.
func failed(w *want, looked events.Digest, message string, passing bool) events.Rendering {
	return events.Rendering{
		Input: w.input, APIs: cmp.Or(w.cluster.APIs, facts.NoAPIs), Upgrade: w.upgrade, Looked: looked, Failure: message, Passing: passing,
	}
}

// identify gives a rendering its id.
func identify(r events.Rendering) events.Rendering {
	text, _ := json.Marshal(r) // it holds only text and truth values
	r.ID = events.Sum(text)
	return r
}

// expand returns the layers that apply to a cluster, with their variables replaced. Those from Secrets have no text yet.
func expand(layers facts.Layers, c *state.Cluster) (list []render.Values, err error) {
	for i := range layers {
		layer := &layers[i]
		if !layer.Matches(c) {
			continue
		}
		values := render.Values{Origin: layer.Field}
		values.Text, err = layer.Template.Expand(c.Variables())
		if err == nil && layer.File != "" {
			err, values.Text = json.Unmarshal(values.Text, &values.File), nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", layer.Field, err)
		}
		list = append(list, values)
	}
	return list, nil
}

func (r *rendering) values(ctx context.Context, c *state.Cluster) ([]render.Values, error) {
	if r.opened == nil {
		if err := r.openSecrets(ctx); err != nil {
			return nil, err
		}
	}
	list, err := expand(r.layers, c)
	for i := range list {
		if text, secret := r.opened[list[i].Origin]; secret {
			list[i].Text = text
		}
	}
	return list, err
}

// openSecrets reads every layer that is from a Secret, so that all clusters' objects are sealed alike.
func (r *rendering) openSecrets(ctx context.Context) error {
	opened := map[string][]byte{}
	for _, layer := range r.chart.Layers {
		if layer.Sealed == "" {
			continue
		}
		text, err := r.secretValue(ctx, layer.Sealed)
		if err != nil {
			return fmt.Errorf("%s: %w", layer.Field, err)
		}
		if layer.Path != "" {
			var value any = string(text)
			for _, name := range slices.Backward(strings.Split(layer.Path, ".")) {
				value = map[string]any{name: value}
			}
			text, _ = json.Marshal(value) // maps of text always encode
		}
		opened[layer.Field] = text
		r.sealer.secrets.addValues(text)
	}
	r.opened = opened
	return nil
}

// lookUp answers a chart's lookup from a cluster's past.
func (r *rendering) lookUp(ctx context.Context, p *past, groupKind, namespace, name string) (found [][]byte, err error) {
	for _, key := range state.SortedKeys(p.manifests) {
		inScope := namespace == "" || key.Namespace() == "" || key.Namespace() == namespace
		if key.GroupKind() != groupKind || !inScope || name != "" && key.Name() != name {
			continue
		}
		doc, err := r.unseal(ctx, p.manifests[key].Body)
		if err != nil {
			return nil, fmt.Errorf("look up %s: %w", key, err)
		}
		if groupKind == secretKind {
			r.sealer.secrets.hideSecret(doc)
		}
		found = append(found, doc)
	}
	return found, nil
}
