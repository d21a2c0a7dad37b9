package readiness

import (
	"cmp"
	"slices"
	"strings"
)

// The conditions by which operators say how an object is.
var (
	// summaries each speak for the whole object. Only the first one present counts.
	summaries = []string{"Ready", "Available", "AllReplicasReady", "Succeeded", "Healthy", "Programmed"}
	// prerequisites must not be False. While they are, a summary describes an earlier spec.
	prerequisites = []string{"Synced", "Reconciled", "ReconcileSuccess", "Accepted", "ResolvedRefs", "Installed"}
	// busy and broken must not be True.
	busy   = []string{"Reconciling", "NotReady", "Degraded"}
	broken = []string{"Stalled", "Failed", "InvalidSpec"}
)

// phases holds the words with which operators sum an object up, in lower case.
var phases = map[string]State{
	"ready": Available, "running": Available, "healthy": Available, "available": Available, "active": Available,
	"succeeded": Available, "completed": Available, "bound": Available, "established": Available,

	"pending": Starting, "progressing": Starting, "creating": Starting, "provisioning": Starting, "initializing": Starting,
	"installing": Starting, "updating": Starting, "upgrading": Starting, "applyingchanges": Starting, "migratingdata": Starting,
	"notready": Starting, "missing": Starting, "red": Starting,

	"failed": Failed, "failure": Failed, "error": Failed, "degraded": Failed, "invalid": Failed, "stalled": Failed,
}

// judgeCustom judges a kind that Kubernetes does not define, or that has no judge of its own.
func judgeCustom(obj object, kind string) Verdict {
	if idle(obj, kind) {
		return Verdict{State: Untracked}
	}
	dated := obj.evidence()
	if dated == stale {
		return obj.unseen()
	}
	verdict := byStatus(obj, kind)
	if verdict.State == Available && dated == undated {
		return Verdict{State: Untracked}
	}
	return verdict
}

// idle reports whether an object's controller is not going to write a status for it.
func idle(obj object, kind string) bool {
	return obj.flag("spec", "suspend") || obj.flag("spec", "paused") || obj.GetAnnotations()["crossplane.io/paused"] == "true" ||
		kind == "HelmRepository.source.toolkit.fluxcd.io" && obj.text("spec", "type") == "oci"
}

// byStatus lets any sign of trouble outweigh the signs of health.
func byStatus(obj object, kind string) Verdict {
	if kind == "Rollout.argoproj.io" && obj.text("status", "phase") == "Paused" {
		return Verdict{Starting, Sentence("it is paused before its last step", obj.text("status", "message"))}
	}
	signs := []Verdict{byConditions(obj), byPhase(obj), byReplicas(obj)}
	if worst := slices.MaxFunc(signs, func(a, b Verdict) int { return cmp.Compare(a.State, b.State) }); worst.State >= Starting {
		return worst
	}
	if slices.Contains(signs, Verdict{}) {
		return Verdict{}
	}
	// A controller that only ever says which generation it has seen has nothing more to tell.
	if _, seen := obj.generation("status", "observedGeneration"); seen && len(obj.allConditions()) == 0 && phaseOf(obj) == "" {
		return Verdict{}
	}
	return Verdict{State: Untracked}
}

func byConditions(obj object) Verdict {
	verdict := Verdict{State: Untracked}
	// A condition about an earlier generation proves nothing, either way.
	conditions := slices.DeleteFunc(obj.allConditions(), func(c condition) bool { return c.Generation != 0 && c.Generation < obj.GetGeneration() })
	summary := slices.IndexFunc(summaries, func(name string) bool { return obj.condition(name).Status != "" })
	for _, c := range conditions {
		sums, required := summary >= 0 && c.Type == summaries[summary], slices.Contains(prerequisites, c.Type)
		switch {
		case c.holds() && slices.Contains(broken, c.Type), c.Type == "Succeeded" && c.Status == "False":
			return Verdict{Failed, c.String()}
		case verdict.State == Starting:
		case c.holds() && slices.Contains(busy, c.Type), sums && !c.holds(), required && c.Status == "False":
			verdict = Verdict{Starting, c.String()}
		case sums, required && c.holds() && summary < 0:
			verdict = Verdict{}
		}
	}
	return verdict
}

func phaseOf(obj object) string {
	if obj.text("status", "health") == "red" {
		return "red"
	}
	return cmp.Or(obj.text("status", "health", "status"), obj.text("status", "phase"), obj.text("status", "state"))
}

func byPhase(obj object) Verdict {
	phase := phaseOf(obj)
	switch state, known := phases[strings.ToLower(phase)]; {
	case !known:
		return Verdict{State: Untracked}
	case state == Available:
		return Verdict{}
	default:
		return Verdict{state, Sentence("it is "+phase, cmp.Or(obj.text("status", "health", "message"), obj.text("status", "message")))}
	}
}

// byReplicas judges kinds that count pods as a Deployment does. The count of ready
// pods is often left out while it is 0, so a pod template marks such a kind too.
func byReplicas(obj object) Verdict {
	wanted, scaled := field[int64](obj.Object, "spec", "replicas")
	ready, counted := field[int64](obj.Object, "status", "readyReplicas")
	_, started := field[int64](obj.Object, "status", "replicas")
	if scaled && ready < wanted && (counted || started && len(obj.list("spec", "template", "spec", "containers")) > 0) {
		return notReady
	}
	return Verdict{State: Untracked}
}
