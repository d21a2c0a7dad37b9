package drift

import (
	"context"
	"maps"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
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
func (f *finding) of(d *apply.Desired, live *kube.Object) *events.ObjectDiff {
	if len(f.fields) == 0 {
		return nil
	}
	return &events.ObjectDiff{
		Key: d.Manifest.Key, Version: d.Manifest.Version, Generation: new(live.GetGeneration()), Since: f.since, Fields: f.fields,
	}
}

// missing is the difference that an absent object makes.
func missing(d *apply.Desired) *events.ObjectDiff {
	return &events.ObjectDiff{Key: d.Manifest.Key, Version: d.Manifest.Version, Fields: []events.FieldDiff{{Path: "/", Hub: fields.WholeObject}}}
}

func (m *Memory) remember(key findingKey, about events.Digest, diffs []events.FieldDiff, now time.Time) *finding {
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

// Compare returns how live differs from the manifest, or nil if it does not.
// A nil live stands for an object that does not exist.
func (c *Checker) Compare(ctx context.Context, d *apply.Desired, live *kube.Object) (*events.ObjectDiff, error) {
	if live == nil {
		diff := missing(d)
		diff.Since = c.Memory.remember(findingKey{d.Placement, d.Full()}, "", diff.Fields, time.Now()).since
		return diff, nil
	}
	found, err := c.find(ctx, d, live, d.Full())
	if err != nil {
		return nil, err
	}
	return found.of(d, live), nil
}

// find compares live with the manifest. It asks the server once for each content.
func (c *Checker) find(ctx context.Context, d *apply.Desired, live *kube.Object, full bool) (*finding, error) {
	comparison, key := d.Comparison(full), findingKey{d.Placement, full}
	about := d.Manifest.Digest + comparison.Print(live.Object)
	if last := c.Memory.findings[key]; last != nil && last.about == about {
		return last, nil
	}
	// The agent has read live with its own rights, and a difference would show it to the tenant.
	if d.Role != "" {
		if _, err := c.Writer.Client.Get(ctx, d.Resource, c.Turn.Key); err != nil {
			return nil, err
		}
	}
	want, err := c.rehearse(ctx, d, live, full)
	if err != nil {
		return nil, err
	}
	comparison.Secret = c.Turn.Secret()
	return c.Memory.remember(key, about, comparison.Diff(want, live.Object), time.Now()), nil
}

// rehearse returns what live would be if it matched. A dry run lets the server
// add its defaults, spell quantities its way and call its webhooks, so none of
// those shows as a difference. A full comparison rehearses replacing the object.
func (c *Checker) rehearse(ctx context.Context, d *apply.Desired, live *kube.Object, full bool) (fields.Map, error) {
	body := c.Writer.Body(d, d.Object, d.Manifest.Digest, live)
	apply.Set(body, live.GetResourceVersion(), "metadata", "resourceVersion")
	if full {
		want, err := c.Writer.Client.Replace(ctx, d.Resource, c.Turn.Key, body, kube.Write{DryRun: true})
		if err == nil {
			return want.Object, nil
		}
		if !kube.Refused(err) {
			return nil, err
		}
	}
	var want fields.Map
	switch rehearsed, err := c.Writer.Send(ctx, d, body, live, kube.Write{Force: true, DryRun: true}); {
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
