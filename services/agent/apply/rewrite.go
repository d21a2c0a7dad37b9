package apply

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// A server-side apply cannot make every change. It refuses a list with a repeated
// entry, and it never removes a field that the agent did not write, even if that
// field makes the manifest invalid: the default rollingUpdate of a Deployment that
// goes to Recreate, or a probe's handler that someone has swapped by hand. The
// agent then merges the manifest and the live object itself, and replaces the object.

// maxSuspects bounds the dry runs that look for the fields in a manifest's way.
const maxSuspects = 64

const rivalAdvice = "another field manager has set other values; serverSideApplyConfig.force overwrites them"

// Send gives an existing object a body, which Body made for it.
func (w *Writer) Send(ctx context.Context, d *Desired, body fields.Map, live *kube.Object, options kube.Write) (*kube.Object, error) {
	var previous fields.Map
	if w.Turn.Previous != nil && !d.Observes() {
		previous, _ = Decode(w.Turn.Previous) // It has been applied, so it decodes.
	}
	repeats := len(fields.Repeats(body)) > 0
	var refusal error
	if !repeats && len(fields.Repeats(previous)) == 0 {
		applied, err := w.serverApply(ctx, d, body, options)
		if !apierrors.IsInvalid(err) || kube.Stale(err) {
			return applied, err
		}
		refusal = err
	}
	merged, rehearsed, err := w.merge(ctx, d, previous, body, live)
	if refusal != nil && err != nil && kube.Refused(err) {
		return nil, refusal // The manifest itself is at fault, and the apply's error says best how.
	}
	if err != nil {
		return nil, err
	}
	if losers := fields.Dispossessed(live.GetManagedFields(), rehearsed.GetManagedFields()); !options.Force {
		if i := slices.IndexFunc(losers, isRival); i >= 0 {
			return nil, result.Refuse(result.ReasonApplyFailed, rivalAdvice+": conflict with "+losers[i])
		}
	}
	if options.DryRun {
		return rehearsed, nil
	}
	replaced, err := w.Client.Replace(ctx, d.Resource, w.Turn.Key, merged, kube.Write{})
	if err != nil {
		return nil, err
	}
	owned, err := w.ownUpdates(ctx, d, replaced)
	if err != nil || repeats {
		return owned, err
	}
	// This changes no field. It makes the agent an owner of those that already had their values.
	Set(body, owned.GetResourceVersion(), "metadata", "resourceVersion")
	owned, err = w.serverApply(ctx, d, body, options)
	if err == nil {
		owned.Warnings = replaced.Warnings
	}
	return owned, err
}

// serverApply makes a server-side apply. Even without force, it takes fields from tools that Pennant replaces.
func (w *Writer) serverApply(ctx context.Context, d *Desired, body fields.Map, options kube.Write) (*kube.Object, error) {
	live, err := w.Client.Apply(ctx, d.Resource, w.Turn.Key, body, options)
	if rivals := kube.Rivals(err); len(rivals) > 0 {
		if slices.ContainsFunc(rivals, isRival) {
			return nil, result.Advise(err, rivalAdvice)
		}
		options.Force = true
		live, err = w.Client.Apply(ctx, d.Resource, w.Turn.Key, body, options)
	}
	return live, err
}

func isRival(manager string) bool { return manager != kube.Manager && !fields.Retired(manager) }

// merge returns body with as many of live's other fields as the server accepts beside it, and the dry run of that.
func (w *Writer) merge(ctx context.Context, d *Desired, previous, body fields.Map, live *kube.Object) (fields.Map, *kube.Object, error) {
	var kept, suspects []fields.Extra
	for _, extra := range fields.Extras(previous, body, live.Object) {
		if extra.Path[0] == "metadata" || extra.Path[0] == "status" {
			kept = append(kept, extra)
		} else {
			suspects = append(suspects, extra)
		}
	}
	if replicas := replicasPath.In(live.Object); d.Scaled && replicas != nil {
		kept = append(kept, fields.Extra{Path: replicasPath, Value: replicas})
	}
	try := func(extras ...fields.Extra) (*kube.Object, error) {
		return w.Client.Replace(ctx, d.Resource, w.Turn.Key, fields.WithExtras(body, slices.Concat(kept, extras)), kube.Write{DryRun: true})
	}
	rehearsed, refusal := try(suspects...)
	if !apierrors.IsInvalid(refusal) || len(suspects) == 0 {
		return fields.WithExtras(body, slices.Concat(kept, suspects)), rehearsed, refusal
	}
	rehearsed, err := try()
	if err != nil {
		return nil, nil, err
	}
	// The server has just shown which defaults it would fill in again.
	suspects = slices.DeleteFunc(suspects, func(e fields.Extra) bool { return reflect.DeepEqual(e.Path.In(rehearsed.Object), e.Value) })
	if len(suspects) > maxSuspects {
		return nil, nil, refusal
	}
	// One field may need another, as a mount needs its volume. So go round until none more is accepted.
	for accepted := true; accepted; {
		var refused []fields.Extra
		for _, extra := range suspects {
			switch with, err := try(extra); {
			case err == nil:
				kept, rehearsed = append(kept, extra), with
			case apierrors.IsInvalid(err):
				refused = append(refused, extra)
			default:
				return nil, nil, err
			}
		}
		accepted, suspects = len(refused) < len(suspects), refused
	}
	return fields.WithExtras(body, kept), rehearsed, nil
}

// createObject makes a new object, and fails if there is one of its name.
func (w *Writer) createObject(ctx context.Context, d *Desired, body fields.Map) (*kube.Object, error) {
	if len(fields.Repeats(body)) > 0 {
		return w.Client.Create(ctx, d.Resource, w.Turn.Key.Namespace(), body, kube.Write{})
	}
	// The server ignores this for a new object, and no existing one has it. So the apply can only create.
	Set(body, "1", "metadata", "resourceVersion")
	return w.Client.Apply(ctx, d.Resource, w.Turn.Key, body, kube.Write{Force: true})
}

// ownUpdates has the server count all that the agent has written as applied.
func (w *Writer) ownUpdates(ctx context.Context, d *Desired, live *kube.Object) (*kube.Object, error) {
	entries, changed := fields.AsApplied(live.GetManagedFields(), kube.Manager)
	if !changed {
		return live, nil
	}
	owned, err := w.Patch(ctx, d.Resource, kube.MetadataPatch(live, kube.ManagedFieldsPatch(entries)))
	if err == nil {
		owned.Warnings = live.Warnings
	}
	return owned, err
}
