// Package trial makes the dry runs that a plan asks for. It changes nothing, on
// the member or in the inventory.
package trial

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// workers is how many objects are tried at once.
const workers = 4

// Run tries each manifest with a writer that newWriter makes for it. The client is the agent's own.
func Run(ctx context.Context, client *kube.Client, trial wire.Trial, newWriter func(inventory.Claim) *apply.Writer) (tried wire.Tried) {
	changes := changesIn(trial.Manifests)
	outcomes := make([]outcome, len(trial.Manifests))
	var trying errgroup.Group
	trying.SetLimit(workers)
	for i := range trial.Manifests {
		trying.Go(func() error {
			claim := inventory.NewClaim("", &trial.Manifests[i], &trial.Settings)
			outcomes[i] = changes.try(ctx, client, newWriter(claim), claim)
			return nil
		})
	}
	_ = trying.Wait() // each object has its own outcome
	for i, o := range outcomes {
		key := trial.Manifests[i].Key
		switch {
		case o.refused != "":
			tried.Refused = append(tried.Refused, wire.Remark{Key: key, Message: o.refused})
		case o.skipped != "":
			tried.Skipped = append(tried.Skipped, wire.Remark{Key: key, Message: o.skipped})
		default:
			tried.Accepted++
		}
		for _, warning := range o.warnings {
			tried.Warnings = append(tried.Warnings, wire.Remark{Key: key, Message: warning})
		}
	}
	return tried
}

// outcome is what came of one object. With neither reason set, it was accepted.
type outcome struct {
	refused, skipped string
	warnings         []string
}

// changes notes what the trial itself would change about the member's judgement.
// A dry run stores nothing, so the member still judges by what it has.
type changes struct {
	// kinds holds those whose CRDs are in the trial.
	kinds map[string]bool
	// namespaces holds those whose labels, quotas or default limits are.
	namespaces map[string]bool
}

func changesIn(manifests []events.Manifest) changes {
	c := changes{kinds: map[string]bool{}, namespaces: map[string]bool{}}
	for _, m := range manifests {
		switch m.Key.GroupKind() {
		case kube.NamespaceKind:
			c.namespaces[m.Key.Name()] = true
		case "ResourceQuota", "LimitRange":
			c.namespaces[m.Key.Namespace()] = true
		case kube.CRDKind:
			var crd struct {
				Spec struct {
					Group string
					Names struct{ Kind string }
				}
			}
			_ = json.Unmarshal(m.Body, &crd) // one that cannot be read is refused itself
			c.kinds[crd.Spec.Names.Kind+"."+crd.Spec.Group] = true
		}
	}
	return c
}

func (c changes) try(ctx context.Context, agent *kube.Client, w *apply.Writer, claim inventory.Claim) (o outcome) {
	key := claim.Manifest.Key
	if hook.Of(claim.Manifest).IsHook() {
		return outcome{skipped: "it is a hook"} // It replaces its last object, so a dry run against that proves nothing.
	}
	if c.kinds[key.GroupKind()] {
		return outcome{skipped: "the definition of the kind changes with it"}
	}
	if bound, _ := agent.Bound(ctx, kube.Rights{Namespace: key.Namespace(), Role: claim.Role}); !bound {
		return outcome{skipped: "the tenant gets its rights there with its first release"}
	}
	d, err := w.Desire(ctx, claim)
	if err == nil {
		o.warnings, err = w.Rehearse(ctx, d)
	}
	if err == nil {
		err = rehearsePod(ctx, w.Client, key, d.Object)
	}
	if w.Turn.Secret() {
		o.warnings = nil // They could quote a value that the member has.
	}
	if err == nil {
		return o
	}
	message := result.FromError(result.ReasonApplyFailed, err, w.Turn.Secret()).Message
	_, unserved := errors.AsType[*kube.NotServedError](err)
	switch {
	case errors.Is(err, apply.ErrNoNamespace):
		o.skipped = err.Error()
	case ctx.Err() != nil:
		o.skipped = "there was no time left"
	case apierrors.IsForbidden(err) && c.namespaces[key.Namespace()]:
		o.skipped = "the namespace's rules change with it, and by the present ones: " + message
	case result.Transient(err) && !unserved:
		o.skipped = message
	default:
		o.refused = message
	}
	return o
}

// podPolicies are the words by which the refusals of Pod Security, quotas and limit
// ranges are known. A pod can also be refused for what its placement has yet to
// bring, such as its service account, which says nothing about the change.
var podPolicies = regexp.MustCompile(`violates PodSecurity|(exceeded|failed) quota|(minimum|maximum) \S+ usage per`)

// rehearsePod tries one pod of a workload, since the member takes a workload
// whether or not it will admit its pods.
func rehearsePod(ctx context.Context, client *kube.Client, key events.Key, workload fields.Map) error {
	path := fields.Path{"spec", "template"}
	if key.GroupKind() == "CronJob.batch" {
		path = fields.Path{"spec", "jobTemplate", "spec", "template"}
	}
	template, found := path.In(workload).(fields.Map)
	if !found || key.Group() != "apps" && key.Group() != "batch" || (fields.Path{"spec", "replicas"}).In(workload) == int64(0) {
		return nil
	}
	pod := runtime.DeepCopyJSON(template)
	pod["apiVersion"], pod["kind"] = "v1", "Pod"
	apply.Set(pod, "pennant-dry-run", "metadata", "name")
	apply.Set(pod, key.Namespace(), "metadata", "namespace")
	_, err := client.Create(ctx, kube.Pods, key.Namespace(), pod, kube.Write{DryRun: true})
	if apierrors.IsForbidden(err) && podPolicies.MatchString(err.Error()) {
		return result.Advise(err, "its pods would be refused")
	}
	return nil
}
