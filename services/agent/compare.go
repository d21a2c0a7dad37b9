package agent

import (
	"context"
	"maps"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

type findingKey struct {
	placement events.PlacementID
	full      bool
}

// finding is the outcome of one comparison.
type finding struct {
	// about identifies the manifest and the object's content.
	about  events.Digest
	fields []events.FieldDiff
	// since is when the object began to differ.
	since time.Time
}

// of returns the finding as the hub takes it, or nil if nothing differs.
func (f *finding) of(d *desired, live *kube.Object) *events.ObjectDiff {
	if len(f.fields) == 0 {
		return nil
	}
	return &events.ObjectDiff{
		Key: d.manifest.Key, Version: d.manifest.Version, Generation: new(live.GetGeneration()), Since: f.since, Fields: f.fields,
	}
}

// missing is the difference that an absent object makes.
func missing(d *desired) *events.ObjectDiff {
	return &events.ObjectDiff{Key: d.manifest.Key, Version: d.manifest.Version, Fields: []events.FieldDiff{{Path: "/", Hub: fields.WholeObject}}}
}

func (m *memory) remember(key findingKey, about events.Digest, diffs []events.FieldDiff, now time.Time) *finding {
	f := &finding{about: about, fields: diffs, since: now.UTC().Truncate(time.Second)}
	if last := m.findings[key]; last != nil && len(last.fields) > 0 {
		f.since = last.since
	}
	if m.findings == nil {
		m.findings = map[findingKey]*finding{}
	}
	m.findings[key] = f
	return f
}

// compare finds how live differs from the manifest. It asks the server once for each content.
func (t *task) compare(ctx context.Context, d *desired, live *kube.Object, full bool) (*finding, error) {
	comparison, key := d.comparison(full), findingKey{d.placement, full}
	about := d.manifest.Digest + comparison.Print(live.Object)
	if last := t.memory.findings[key]; last != nil && last.about == about {
		return last, nil
	}
	want, err := t.rehearse(ctx, d, live, full)
	if err != nil {
		return nil, err
	}
	comparison.Secret = t.secret()
	return t.memory.remember(key, about, comparison.Diff(want, live.Object), time.Now()), nil
}

// rehearse returns what live would be if it matched. A dry run lets the server
// add its defaults, spell quantities its way and call its webhooks, so none of
// those shows as a difference. A full comparison rehearses replacing the object.
func (t *task) rehearse(ctx context.Context, d *desired, live *kube.Object, full bool) (fields.Map, error) {
	body := t.body(d, d.object, d.manifest.Digest, live)
	set(body, live.GetResourceVersion(), "metadata", "resourceVersion")
	if full {
		want, err := t.client.Replace(ctx, d.resource, t.key, body, kube.Write{DryRun: true})
		if err == nil {
			return want.Object, nil
		}
		if !kube.Refused(err) {
			return nil, err
		}
	}
	var want fields.Map
	switch rehearsed, err := t.client.Apply(ctx, d.resource, t.key, body, kube.Write{Force: true, DryRun: true}); {
	case err == nil:
		want = rehearsed.Object
	case kube.Refused(err): // An immutable field differs, say.
		want = fields.Overlay(live.Object, body).(fields.Map)
	default:
		return nil, err
	}
	if full {
		// Some kinds cannot be replaced by their manifest. Added labels and annotations still show.
		want = maps.Clone(want)
		want["metadata"] = body["metadata"]
	}
	return want, nil
}
