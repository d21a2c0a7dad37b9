package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/render"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

// attempt is what a job remembers of its last try at a bundle's content, so as not to repeat it.
type attempt struct {
	// mark is the source's probe, and loaded says what was asked for. Both are empty if the download failed.
	mark, loaded string
	origin       pennant.Origin
	// chart is the sum of the chart that was loaded, if it was one.
	chart string
	// fleet sums the clusters for which that chart failed with these layers, if it did for all.
	fleet  events.Digest
	layers []events.ValuesLayer
	// settled is set if another try with the same source and spec would end the same way.
	settled, failed bool
}

// refreshing is one try at a bundle's content.
type refreshing struct {
	*job
	// These are from the state in which the try began.
	seen    uint64
	object  *pennant.ClusterBundle
	before  facts.Bundle
	current *facts.Content
	// misplaced is set if the current content has an object whose kind has turned out to be cluster-scoped.
	misplaced bool
	reader    *contents.Reader
	sealer    *sealer

	answer *events.BundleFetched
	// first is the rendering that gave a chart's content its objects.
	first *events.BundleRendered
}

// refresh brings the bundle's content up with its spec and, if poll is set, with
// its source. It reports whether a user had asked for a fetch.
func (j *job) refresh(ctx context.Context, poll bool) (asked bool, err error) {
	r := j.begin()
	if r == nil {
		return false, nil
	}
	spec, request := &r.object.Spec, r.object.Annotations[pennant.AnnotationFetch]
	if source := spec.Source; source != nil && source.Interval != nil && (poll || r.before.Pending()) {
		j.due = time.Now().Add(source.Interval.Duration)
	}
	asked = request != r.before.Request
	if asked {
		j.last = attempt{}
	}
	stale := r.before.Pending() || r.misplaced && r.before.Failure == "" || r.fleetChanged()
	if !stale && (!poll || spec.Source == nil && r.before.Failure == "") {
		return false, nil
	}
	r.answer = &events.BundleFetched{BundleRef: events.BundleRef{Bundle: j.key}, UID: r.before.UID, Seen: r.seen, Request: request}
	if spec.Source == nil {
		err = r.setObjects(ctx, contents.Inline(spec), true)
	} else {
		err = r.fetch(ctx, stale)
	}
	if fault := ownFault(ctx, err); fault != nil || errors.Is(err, errNoNews) {
		return asked, fault
	}
	if err != nil {
		r.answer.Failure, r.answer.Content, r.first = r.sealer.secrets.redact(err), nil, nil
		j.last.failed = true
	}
	if err := r.record(ctx); err != nil {
		j.last = attempt{}
		return asked, err
	}
	return asked, nil
}

// begin returns nil if the bundle does not exist.
func (j *job) begin() (r *refreshing) {
	j.ledger.read(func(s *state.State) {
		stored := s.Objects[j.key]
		if stored == nil {
			return
		}
		r = &refreshing{job: j, seen: s.Cursor.Seq, object: state.Decode[pennant.ClusterBundle](stored), before: *facts.Of(s).Bundles[j.key]}
		spec := &r.object.Spec
		r.reader = j.newReader(s, facts.Namespace(j.key, spec), contents.AuthorOf(r.object.Annotations), spec.ClusterScopedKinds)
		r.sealer = newSealer(j)
		if current := facts.Of(s).Current(j.key); current != nil {
			r.current = &facts.Content{Origin: current.Origin, Objects: current.Objects, Chart: current.Chart}
			r.sealer.base = manifestsOf(s, current.Objects)
		}
	})
	if r != nil && r.current != nil {
		r.misplaced = r.reader.Kinds.Misplaced(r.current.Objects)
	}
	return r
}

func (j *job) newReader(s *state.State, namespace string, author pennant.Author, clusterScoped []string) *contents.Reader {
	bundle := s.Objects[j.key]
	return &contents.Reader{
		Hub: j.hub, Bundle: j.key, Namespace: namespace, Author: author, ByTenant: bundle != nil && events.TenantWritten(bundle.JSON),
		Kinds: contents.KindsOf(s, j.hub, j.key, clusterScoped),
	}
}

var errNoNews = errors.New("the source is as it was")

// fetch looks at the source, and makes the content unless neither has changed.
func (r *refreshing) fetch(ctx context.Context, stale bool) error {
	spec, last := &r.object.Spec, r.last
	r.last = attempt{}
	load, err := r.request(ctx, spec.Source, r.reader.Namespace, r.reader.Author, r.sealer.secrets)
	if err != nil {
		return err
	}
	layers, layersErr := r.layers(ctx)
	load.ValuesFiles = valuesFiles(layers)
	mark, err := r.worker.Probe(ctx, load)
	if err != nil {
		return err
	}
	asked, _ := json.Marshal([]any{spec.Source, load.ValuesFiles}) // they came from JSON
	same := last.mark == mark && last.loaded == string(asked)
	// Another replica may have recorded something else since.
	recorded := r.before.Tried == last.origin && (r.before.Failure != "") == last.failed
	if same && last.settled && recorded && !stale && layersErr == nil {
		r.last = last
		return errNoNews
	}
	loaded := &worker.Loaded{Origin: last.origin, Chart: r.charts[last.chart]}
	if !same || loaded.Chart == nil {
		if loaded, err = r.load(ctx, load); loaded.Origin.Revision == "" {
			return err
		}
	}
	r.answer.Origin = loaded.Origin
	r.last = attempt{mark: mark, loaded: string(asked), origin: loaded.Origin}
	switch {
	case err != nil:
		// A chart's dependencies come from servers, which may be down.
		r.last.settled = loaded.Format != render.Helm
		return err
	case loaded.Chart == nil && spec.Helm != nil:
		err = errors.New("spec.helm is set, but the source's path has no Chart.yaml")
	case loaded.Chart == nil:
		err = r.setObjects(ctx, inputsOf(loaded.Objects), false)
	case layersErr != nil:
		return layersErr
	default:
		err = r.setChart(ctx, loaded.Chart, layers)
	}
	// Any other failure may end without news of the source, such as when its author is given a right.
	r.last.settled = err == nil || errors.Is(err, worker.ErrLimit)
	return err
}

func (j *job) load(ctx context.Context, load worker.Load) (*worker.Loaded, error) {
	w, err := j.process(ctx)
	if err != nil {
		return &worker.Loaded{}, err
	}
	return w.Load(ctx, load)
}

func inputsOf(objects []render.Object) []contents.Input {
	inputs := make([]contents.Input, len(objects))
	for i, object := range objects {
		inputs[i] = contents.Input(object)
	}
	return inputs
}

// setObjects makes the content one that every cluster gets. The API has sealed a spec's own manifests.
func (r *refreshing) setObjects(ctx context.Context, inputs []contents.Input, sealed bool) error {
	objects, err := r.reader.Read(ctx, inputs)
	if err != nil {
		return err
	}
	r.sealer.sealedAlready = sealed
	refs, err := r.sealer.seal(ctx, objects, nil)
	if err != nil {
		return err
	}
	if r.current == nil || r.current.Chart != nil || events.SumRefs(refs) != events.SumRefs(r.current.Objects) {
		r.setContent(refs, nil)
	}
	return nil
}

func (r *refreshing) setContent(objects []events.ManifestRef, chart *events.BundleChart) {
	var before []events.ManifestRef
	if r.current != nil {
		before = r.current.Objects
	}
	content := &events.BundleContent{ID: events.Sum(fmt.Appendf(nil, "%s %d", r.before.UID, r.before.Count+1)), Chart: chart}
	content.Set, content.Removed = state.Delta(before, objects)
	r.answer.Content = content
}

// sameChart compares all that decides a chart's output.
func sameChart(a, b events.BundleChart) bool {
	a.Author = b.Author
	first, _ := json.Marshal(a) // both are as the log holds them
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// digits are what differs between two reports of one failure, such as the number of a port.
var digits = regexp.MustCompile(`[0-9]+`)

// record appends the answer, unless nobody asked for one and it says nothing new.
func (r *refreshing) record(ctx context.Context) error {
	answer, before := r.answer, r.before
	sameFailure := digits.ReplaceAllString(answer.Failure, "") == digits.ReplaceAllString(before.Failure, "")
	if !before.Pending() && answer.Content == nil && answer.Origin == before.Tried && sameFailure {
		return nil
	}
	done := &result{bundle: r.key, data: []events.Data{answer}, wanted: func(s *state.State) bool {
		now := facts.Of(s).Bundles[r.key]
		return now != nil && now.UID == before.UID && now.Answered == before.Answered
	}}
	if answer.Content != nil {
		for _, ref := range answer.Content.Set {
			state.Put(&done.manifests, ref.Digest, splice.Of(r.sealer.manifests[ref.Digest]))
		}
		done.values = r.sealer.newValues(done.manifests)
	}
	if r.first != nil {
		done.data = append(done.data, r.first)
	}
	return r.ledger.record(ctx, done)
}
