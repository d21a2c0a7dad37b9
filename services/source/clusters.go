package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

const (
	// MaxChartBytes bounds what the renderings of one chart add to its first.
	MaxChartBytes = 128 << 20
	// A pass ends at either of these, so that its event stays small and a newer spec need not wait long.
	passInputs, passRefs = 100, 20_000
)

// pass renders one content for some of the clusters that lack a rendering.
type pass struct {
	*rendering
	// content is a copy, without the maps that the fold changes.
	content facts.Content
	wants   []*want
	// known holds the renderings that further clusters may share, by their input.
	known map[events.Digest][]*events.Rendering
	// failed holds the recorded failure of each cluster that is being tried again.
	failed map[string]events.Digest
	// stored holds the manifests of the content's renderings as the log has them, and bytes measures them.
	stored map[events.Digest]splice.Manifest
	bytes  int
	// fatal is a failure that the remaining clusters get without a try of their own.
	fatal error
}

// renderMissing makes one pass over each of the bundle's charts, and reports
// whether it recorded anything. With retryPassing it also tries again where a
// failure may have passed, and with retryAll after any failure.
func (j *job) renderMissing(ctx context.Context, retryPassing, retryAll bool) (recorded bool, err error) {
	var passes []*pass
	j.ledger.read(func(s *state.State) {
		for _, content := range contentsOf(s, j.key) {
			if p := j.newPass(s, content, retryPassing, retryAll); p != nil {
				passes = append(passes, p)
			}
		}
	})
	for _, p := range passes {
		news, err := p.run(ctx)
		if err != nil {
			return false, err
		}
		recorded = recorded || news
	}
	// Between passes, the bundles that wait for a worker get their turn.
	j.rest()
	return recorded, nil
}

// newPass returns nil if there is nothing to do.
func (j *job) newPass(s *state.State, content *facts.Content, retryPassing, retryAll bool) *pass {
	chart := facts.NewChart(s, content)
	finder, inputs := newWantFinder(s, j.key, chart.Layers), map[events.Digest]bool{}
	p := &pass{known: map[events.Digest][]*events.Rendering{}, failed: map[string]events.Digest{}, stored: map[events.Digest]splice.Manifest{}}
	for _, name := range chart.Wanted() {
		c := s.Clusters[name]
		r := chart.For(c)
		if r != nil && (r.Failure == "" || !retryAll && (!retryPassing || !r.Passing)) {
			continue
		}
		if input := chart.Layers.Input(c); r != nil || inputs[input] || len(inputs) < passInputs {
			inputs[input], p.wants = true, append(p.wants, finder.want(c, content))
		}
		if r != nil {
			p.failed[name] = r.ID
		}
	}
	if len(p.wants) == 0 {
		return nil
	}
	p.content = facts.Content{ID: content.ID, Origin: content.Origin, Objects: content.Objects, Rendered: content.Rendered}
	// The rights that count are those of the bundle's present author.
	author := content.Chart.Author
	if stored := s.Objects[j.key]; stored != nil {
		author = contents.AuthorOf(state.Decode[pennant.ClusterBundle](stored).Annotations)
	}
	p.rendering = &rendering{
		job: j, chart: content.Chart, number: content.Number, layers: chart.Layers, sealer: newSealer(j),
		reader: j.newReader(s, content.Chart.Namespace, author, content.Chart.ClusterScopedKinds),
	}
	p.sealer.base = manifestsOf(s, content.Objects)
	for _, id := range state.SortedKeys(content.Renderings) {
		if r := content.Renderings[id]; r.Failure == "" {
			p.known[r.Input] = append(p.known[r.Input], r)
			p.store(r.Set, func(ref events.ManifestRef) splice.Manifest { return s.Stored(ref.Digest) })
		}
	}
	return p
}

func (p *pass) store(refs []events.ManifestRef, form func(events.ManifestRef) splice.Manifest) {
	for _, ref := range refs {
		if _, known := p.stored[ref.Digest]; !known {
			p.stored[ref.Digest] = form(ref)
			p.bytes += p.stored[ref.Digest].Weight()
		}
	}
}

func (p *pass) run(ctx context.Context) (recorded bool, err error) {
	answer := &events.BundleRendered{BundleRef: events.BundleRef{Bundle: p.key}, Content: p.content.ID}
	places := map[events.Digest]int{}
	var named []events.ManifestRef
	for _, w := range p.wants {
		r, err := p.renderingFor(ctx, w)
		if err != nil {
			return false, err
		}
		if r.ID == p.failed[w.cluster.Name] {
			continue
		}
		at, listed := places[r.ID]
		if !listed {
			at, places[r.ID] = len(answer.Renderings), len(answer.Renderings)
			answer.Renderings, named = append(answer.Renderings, events.ClusterRendering{Rendering: *r}), append(named, r.Set...)
		}
		answer.Renderings[at].Clusters = append(answer.Renderings[at].Clusters, w.cluster.Name)
		if len(named) > passRefs {
			break
		}
	}
	if len(answer.Renderings) == 0 {
		return false, nil
	}
	done := &result{bundle: p.key, data: []events.Data{answer}, wanted: func(s *state.State) bool {
		now := facts.Of(s).Contents[p.content.ID]
		return now != nil && now.Rendered == p.content.Rendered
	}}
	for _, ref := range named {
		state.Put(&done.manifests, ref.Digest, p.stored[ref.Digest])
	}
	done.values = p.sealer.newValues(done.manifests)
	return true, p.ledger.record(ctx, done)
}

// renderingFor shares a rendering or makes one. It returns an error only for a fault of the hub's.
func (p *pass) renderingFor(ctx context.Context, w *want) (*events.Rendering, error) {
	if at := slices.IndexFunc(p.known[w.input], w.takes); at >= 0 {
		return p.known[w.input][at], nil
	}
	made, err := p.attempt(ctx, w)
	if fault := ownFault(ctx, err); fault != nil {
		return nil, fault
	}
	if err != nil {
		_, passing := errors.AsType[passingError](err)
		made = failed(w, made.Looked, p.sealer.secrets.redact(err), passing)
	}
	r := new(identify(made))
	p.known[w.input] = append(p.known[w.input], r)
	return r, nil
}

// passingError is a failure that may end without a change to the bundle or the cluster.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func (p *pass) attempt(ctx context.Context, w *want) (made events.Rendering, err error) {
	if p.fatal == nil && p.charts[p.chart.Sum] == nil {
		if err := p.fetchAgain(ctx); err != nil {
			p.fatal = passingError{fmt.Errorf("the chart cannot be fetched again at %s: %w", p.content.Origin, err)}
		}
	}
	if p.fatal == nil && p.bytes > MaxChartBytes {
		p.fatal = fmt.Errorf("the chart's renderings differ by more than the limit of %d MiB", MaxChartBytes>>20)
	}
	if p.fatal != nil {
		return made, p.fatal
	}
	made, objects, err := p.render(ctx, w)
	if errors.Is(err, worker.ErrLimit) {
		p.fatal = err
	}
	if apierrors.IsForbidden(err) {
		return made, passingError{err}
	}
	if err == nil {
		made.Set, made.Removed = state.Delta(p.content.Objects, objects)
		p.store(made.Set, func(ref events.ManifestRef) splice.Manifest {
			return splice.From(p.sealer.base[ref.Key], p.sealer.manifests[ref.Digest])
		})
	}
	return made, err
}

// fetchAgain gets the files of a content that was made before the hub last started.
func (p *pass) fetchAgain(ctx context.Context) error {
	load, err := p.request(ctx, fetch.Pinned(p.chart.Source, p.content.Origin), p.chart.Namespace, p.reader.Author, p.sealer.secrets)
	if err != nil {
		return err
	}
	load.ValuesFiles = valuesFiles(p.chart.Layers)
	loaded, err := p.load(ctx, load)
	if err != nil {
		return err
	}
	if loaded.Chart == nil || loaded.Chart.Sum() != p.chart.Sum {
		return errors.New("its files, or those of a dependency, are no longer the same")
	}
	p.charts[p.chart.Sum] = loaded.Chart
	return nil
}
