package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

const (
	// The waits between two looks at a hook, and between two tries of a request, double from firstWait.
	firstWait, longestLook, longestRetry = 50 * time.Millisecond, time.Second, 10 * time.Second
	// quiet is how long a passing error goes unreported.
	quiet = 2 * time.Second
)

var ttlPath = fields.Path{"spec", "ttlSecondsAfterFinished"}

// execution is one hook in one stage.
type execution struct {
	*sequence
	definition
	unit  *unit
	stage stage

	// These are set by prepare.
	// Client has the hook's own rights, and hides the runner's.
	Client   *kube.Client
	resource kube.Resource
	object   fields.Map
}

func (e *execution) id() string           { return e.stage.String() + " " + string(e.Key) }
func (e *execution) step() inventory.Step { return e.unit.Steps[e.id()] }

func (e *execution) record(ctx context.Context, state inventory.RunState, message string) error {
	step := inventory.Step{Token: cmp.Or(e.step().Token, inventory.NewToken()), State: state, Message: message}
	return e.store(ctx, e.unit, func(stored *inventory.Unit) { stored.Steps[e.id()], stored.Made[e.Key] = step, step.Token })
}

// run returns once the step has succeeded or failed.
func (e *execution) run(ctx context.Context) error {
	if state := e.step().State; state == inventory.Succeeded || state == inventory.Failed {
		return nil
	}
	defer e.Tell(e.Manifest, nil)
	var skipped error
	err := e.insist(ctx, e.Manifest, func() error {
		err := e.prepare(ctx)
		if err == nil && e.step().State != inventory.Created {
			err = e.create(ctx)
		}
		// No later revision can mend a delete hook, and it must not block the removal for good.
		if _, unserved := errors.AsType[*kube.NotServedError](err); err != nil && e.unit.Leaving() && (unserved || kube.Missing(err) || !result.Transient(err)) {
			skipped, err = err, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if skipped != nil {
		e.Log.Warn("a delete hook cannot run, and is skipped", "placement", e.Placement, "hook", e.Key,
			"message", result.FromError("", skipped, inventory.HoldsSecrets(e.Manifest)).Message)
	}
	if skipped != nil || !runsToEnd(e.Key) {
		return e.record(ctx, inventory.Succeeded, "")
	}
	if err := e.record(ctx, inventory.Created, ""); err != nil {
		return err
	}
	return e.await(ctx)
}

func (e *execution) prepare(ctx context.Context) (err error) {
	e.Client = e.Runner.Client.With(kube.Rights{Namespace: e.Key.Namespace(), Role: e.Tenancy.RoleFor(e.Manifest)})
	if err := apply.Outside(e.Namespace, e.Key); err != nil {
		return err
	}
	e.object, err = apply.Decode(e.Manifest)
	if err != nil {
		return err
	}
	e.resource, err = e.Catalog.Find(ctx, e.Key, e.Version)
	if err != nil {
		return err
	}
	return apply.Addressable(e.resource, e.Key)
}

// create makes the hook's object, in place of any that an earlier run has left.
func (e *execution) create(ctx context.Context) error {
	live, err := e.Client.Get(ctx, e.resource, e.Key)
	if err != nil || e.made(live) {
		return err
	}
	if live != nil {
		live, err = e.makeWay(ctx, live)
		if err != nil {
			return err
		}
	}
	if err := e.record(ctx, "", ""); err != nil {
		return err
	}
	body := fields.WithExtras(e.object, nil)
	apply.Set(body, e.step().Token, "metadata", "annotations", kube.TokenAnnotation)
	if spec, ok := body["spec"].(fields.Map); ok && e.Key.GroupKind() == kube.JobKind {
		delete(spec, ttlPath[1]) // The Job must stay until its result is stored.
	}
	e.Log.Info("running a hook", "placement", e.Placement, "hook", e.Key, "as", e.name())
	if live == nil {
		_, err = e.Client.Create(ctx, e.resource, e.Key.Namespace(), body, kube.Write{})
	} else {
		_, err = e.Client.Apply(ctx, e.resource, e.Key, body, kube.Write{Force: true})
	}
	return err
}

// made reports whether live is the object of this very step.
func (e *execution) made(live *kube.Object) bool {
	return live != nil && e.step().Token != "" && kube.Annotation(live.Object, kube.TokenAnnotation) == e.step().Token
}

// await follows a Job or a Pod to its end.
func (e *execution) await(ctx context.Context) error {
	for wait := firstWait; ; wait = min(2*wait, longestLook) {
		var live *kube.Object
		err := e.insist(ctx, e.Manifest, func() (err error) {
			live, err = e.Client.Get(ctx, e.resource, e.Key)
			return err
		})
		switch {
		case err != nil:
			return err
		case !e.made(live) && e.unit.Leaving():
			return e.record(ctx, inventory.Succeeded, "")
		case !e.made(live):
			return e.record(ctx, inventory.Failed, "it was deleted before it had finished")
		}
		state, message := ending(live)
		trouble, lasting := e.Pods.Trouble(ctx, e.Key, live.GetUID(), inventory.HoldsSecrets(e.Manifest))
		message = readiness.Sentence(message, trouble)
		switch {
		case state == inventory.Succeeded:
			return e.finish(ctx, state, "")
		case state == inventory.Failed && !e.unit.Leaving():
			return e.finish(ctx, state, message)
		case e.unit.Leaving() && (state == inventory.Failed || lasting):
			e.Tell(e.Manifest, e.failure(message+"; delete it on the member to go on with the removal"))
		case lasting:
			e.Tell(e.Manifest, e.failure(message)) // It may yet recover, so the wait goes on.
		default:
			e.waiting(readiness.Sentence("is running", message))
		}
		kube.Sleep(ctx, wait)
	}
}

// finish stores a Job's or Pod's result. After that a Job's time to live may begin.
func (e *execution) finish(ctx context.Context, state inventory.RunState, message string) error {
	if err := e.record(ctx, state, message); err != nil {
		return err
	}
	if ttl := ttlPath.In(e.object); ttl != nil && e.Key.GroupKind() == kube.JobKind {
		// If this fails, the Job stays until its next run or its removal.
		_, _ = e.Client.Merge(ctx, e.resource, e.Key, fields.Map{"spec": fields.Map{ttlPath[1]: ttl}})
	}
	return nil
}

// name calls the hook as its annotation does, such as pre-install.
func (e *execution) name() string { return e.Name(e.unit.Event, e.stage.phase) }

func (e *execution) waiting(what string) {
	e.Tell(e.Manifest, &result.Result{State: result.Starting, Reason: result.ReasonStarting, Message: fmt.Sprintf("the %s hook %s", e.name(), what)})
}

func (e *execution) failure(why string) *result.Result {
	r := result.Failed(result.ReasonFailed, fields.Clip(fmt.Sprintf("the %s hook failed: %s", e.name(), why), 1024))
	if e.stage.phase == hook.After || e.stage.phase == hook.Healthy {
		r.State = result.Degraded // The objects have been applied.
	}
	return r
}

// runsToEnd is true of the kinds that a hook waits for. Any other is done once it exists.
func runsToEnd(key events.Key) bool {
	kind := key.GroupKind()
	return kind == kube.JobKind || kind == "Pod" || kind == "Workflow.argoproj.io"
}

// ending returns how an object of such a kind has ended, or "" while it has not.
func ending(live *kube.Object) (state inventory.RunState, message string) {
	text := func(from any, path ...string) string {
		value, _ := fields.Path(path).In(from).(string)
		return value
	}
	conditions, _ := fields.Path{"status", "conditions"}.In(live.Object).([]any)
	for _, c := range conditions {
		switch kind := text(c, "type"); {
		case live.GetKind() != "Job" || text(c, "status") != "True":
		case kind == "Complete":
			return inventory.Succeeded, ""
		case kind == "Failed":
			return inventory.Failed, cmp.Or(text(c, "message"), text(c, "reason"), "the Job failed")
		}
	}
	switch phase := text(live.Object, "status", "phase"); phase {
	case "Succeeded":
		return inventory.Succeeded, ""
	case "Failed", "Error":
		return inventory.Failed, cmp.Or(text(live.Object, "status", "message"), "its phase is "+phase)
	}
	return "", ""
}

// insist tries a request about a hook until it succeeds, and meanwhile has the outcome show the error.
func (s *sequence) insist(ctx context.Context, m *events.Manifest, request func() error) error {
	began, told := time.Now(), false
	for wait := firstWait; ; wait = min(2*wait, longestRetry) {
		err := request()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && told:
			s.Tell(m, nil)
			return nil
		case err == nil || errors.Is(err, errReplaced):
			return err
		case !result.Transient(err) || time.Since(began) > quiet:
			r := result.FromError(result.ReasonApplyFailed, err, inventory.HoldsSecrets(m))
			r.Message, told = "the hook cannot run: "+r.Message, true
			s.Tell(m, r)
		}
		kube.Sleep(ctx, wait)
	}
}
