package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/render"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

// maxCandidates bounds the distinct inputs that are tried for a chart's first rendering.
const maxCandidates = 20

// layers lists the spec's values in the order in which they are merged. After an
// error the list is whole but for the Secrets.
func (r *refreshing) layers(ctx context.Context) (layers []events.ValuesLayer, err error) {
	settings := r.object.Spec.Helm
	for i, values := range settings.All() {
		layer := events.ValuesLayer{Field: "helm"}
		if i > 0 {
			layer = events.ValuesLayer{Field: fmt.Sprintf("helm.clusterValues[%d]", i-1), Clusters: &settings.ClusterValues[i-1].ClusterSelector}
		}
		add := func(field string, own events.ValuesLayer) {
			own.Field, own.Clusters = layer.Field+"."+field, layer.Clusters
			layers = append(layers, own)
		}
		for n, file := range values.ValuesFiles {
			add(fmt.Sprintf("valuesFiles[%d]", n), events.ValuesLayer{File: file})
		}
		for n, from := range values.ValuesFrom {
			token, problem := r.valuesToken(ctx, from)
			err = cmp.Or(err, problem)
			add(fmt.Sprintf("valuesFrom[%d]", n), events.ValuesLayer{Sealed: token, Path: from.Path})
		}
		if values.Values != nil {
			add("values", events.ValuesLayer{Values: values.Values.Raw})
		}
	}
	return layers, err
}

func (r *refreshing) valuesToken(ctx context.Context, from pennant.SecretValues) (string, error) {
	secret, key := facts.SecretKey(from.SecretRef, r.reader.Namespace), cmp.Or(from.Key, "values.yaml")
	tokens, err := r.sealedSecret(ctx, r.reader.Author, secret)
	if err == nil && tokens[key] == "" {
		err = fmt.Errorf("%s has no key %q", secret, key)
	}
	return tokens[key], err
}

// valuesFiles returns patterns for the files that some cluster may need.
func valuesFiles(layers []events.ValuesLayer) (patterns []string) {
	for _, layer := range layers {
		if layer.File != "" {
			patterns = append(patterns, variables.Wildcards(layer.File))
		}
	}
	return patterns
}

// setChart makes the content a chart, if that renders for at least one cluster.
// That rendering gives the content its objects, and the others are deltas to it.
func (r *refreshing) setChart(ctx context.Context, files *render.Chart, layers []events.ValuesLayer) error {
	spec := &r.object.Spec
	chart := &events.BundleChart{
		Source: *spec.Source, Sum: files.Sum(), Release: r.key.Name(), Namespace: r.reader.Namespace,
		ClusterScopedKinds: spec.ClusterScopedKinds, Layers: layers, Author: r.reader.Author,
	}
	chart.Source.Interval = nil
	if spec.Helm != nil {
		chart.Release = cmp.Or(spec.Helm.ReleaseName, chart.Release)
		chart.SkipHooks, chart.SkipCRDs = spec.Helm.SkipHooks, spec.Helm.SkipCRDs
	}
	r.charts[chart.Sum], r.last.chart = files, chart.Sum
	if r.current != nil && r.current.Chart != nil && !r.misplaced && sameChart(*chart, *r.current.Chart) {
		return nil
	}
	rn := &rendering{job: r.job, chart: chart, number: r.before.Count + 1, layers: facts.LayersOf(chart), reader: r.reader, sealer: r.sealer}
	var candidates []*want
	r.ledger.read(func(s *state.State) { candidates = r.candidates(s, rn.layers) })
	var failure error
	for _, w := range candidates {
		made, objects, err := rn.render(ctx, w)
		if err == nil {
			r.setContent(objects, chart)
			if w.cluster.Name != standIn {
				r.first = &events.BundleRendered{
					BundleRef: r.answer.BundleRef, Content: r.answer.Content.ID,
					Renderings: []events.ClusterRendering{{Rendering: identify(made), Clusters: []string{w.cluster.Name}}},
				}
			}
			return nil
		}
		if ownFault(ctx, err) != nil || errors.Is(err, worker.ErrLimit) {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	r.last.fleet, r.last.layers = sumWants(candidates), layers
	return failure
}

// standIn names the cluster that a chart is tried for while the fleet is empty.
const standIn = "no-cluster.invalid"

// candidates returns clusters with distinct inputs: first those that the bundle's
// placements are on, or else all that it may use.
func (j *job) candidates(s *state.State, layers facts.Layers) (wants []*want) {
	var names []string
	for _, id := range s.MaySelect(j.key) {
		if p := s.Placements[id]; s.Selects(p, s.Objects[j.key]) && !p.SchedulePending() {
			names = append(names, p.Scheduled()...)
		}
	}
	if len(names) == 0 {
		names = s.ClusterNames()
		// The rendering would show a tenant the labels and annotations of whichever cluster it is for.
		if bundle := s.Objects[j.key]; tenancy.Of(s, j.key.Namespace()) != nil || bundle != nil && events.TenantWritten(bundle.JSON) {
			names = tenancy.Clusters(s, j.key.Namespace())
		}
	}
	finder, seen := newWantFinder(s, j.key, layers), map[events.Digest]bool{}
	var unfit *want
	for _, name := range names {
		c := s.Clusters[name]
		input := layers.Input(c)
		if c.Joined.IsZero() || seen[input] || len(wants) == maxCandidates {
			continue
		}
		seen[input] = true
		// A cluster that lacks a variable takes no place among the few that are tried.
		if _, err := expand(layers, c); err == nil {
			wants = append(wants, finder.want(c, nil))
		} else if unfit == nil {
			unfit = finder.want(c, nil)
		}
	}
	if len(wants) == 0 {
		return []*want{cmp.Or(unfit, finder.want(&state.Cluster{Name: standIn}, nil))}
	}
	return wants
}

func sumWants(wants []*want) events.Digest {
	var text []byte
	for _, w := range wants {
		text = fmt.Appendf(text, "%s %s;", w.input, w.cluster.APIs)
	}
	return events.Sum(text)
}

// fleetChanged reports whether a chart that rendered for no cluster has others to be tried for.
func (r *refreshing) fleetChanged() (changed bool) {
	if r.last.fleet == "" {
		return false
	}
	layers := facts.LayersOf(&events.BundleChart{Layers: r.last.layers})
	r.ledger.read(func(s *state.State) { changed = sumWants(r.candidates(s, layers)) != r.last.fleet })
	return changed
}

// contentsOf returns the charts that a bundle has or had and that the state keeps, oldest first.
func contentsOf(s *state.State, bundle events.Key) (list []*facts.Content) {
	for _, content := range facts.Of(s).Contents {
		if content.Bundle == bundle && content.Chart != nil {
			list = append(list, content)
		}
	}
	slices.SortFunc(list, func(a, b *facts.Content) int { return cmp.Compare(a.Seq, b.Seq) })
	return list
}
