// Package hook reads the annotations by which Helm and Argo CD mark hooks and sync waves.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

// The annotations of Helm and Argo CD.
const (
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
	helmPolicy = "helm.sh/hook-delete-policy"
	argoHook   = "argocd.argoproj.io/hook"
	argoWave   = "argocd.argoproj.io/sync-wave"
	argoPolicy = "argocd.argoproj.io/hook-delete-policy"
)

// The annotations that the hub gives the hooks of a release that Helm has written to it.
const (
	// ReleaseAnnotation holds the release as NAMESPACE/NAME.
	ReleaseAnnotation = "pennant.dev/helm-release"
	// RevisionAnnotation holds Helm's number of the release, so that each helm upgrade runs its hooks.
	RevisionAnnotation = "pennant.dev/helm-revision"
	// RollbackAnnotation is set if helm rollback has made the release.
	RollbackAnnotation = "pennant.dev/helm-rollback"
)

// BundleAnnotation names the bundle that a hook came in, so that two bundles in one placement are installed and removed apart.
const BundleAnnotation = "pennant.dev/hook-of"

// Event is what is happening to a set of objects on one cluster.
type Event string

// The events. The first four are spelt as in Helm's annotation.
const (
	Install  Event = "install"
	Upgrade  Event = "upgrade"
	Rollback Event = "rollback"
	Delete   Event = "delete"
	// None runs no hook.
	None Event = "none"
)

// Phase is a moment of an event at which hooks run.
type Phase string

// The phases.
const (
	// Before is before any object is written, or in a deletion removed.
	Before Phase = "pre"
	// During is within a sync wave.
	During Phase = "sync"
	// After is once all objects are written, or in a deletion removed.
	After Phase = "post"
	// Healthy is once all objects are available.
	Healthy Phase = "healthy"
	// Failure is after another hook has failed.
	Failure Phase = "failure"
)

// Policy says when a hook's object is deleted.
type Policy int

// The policies.
const (
	BeforeCreation Policy = iota
	OnSuccess
	OnFailure
)

var (
	argoPhases       = map[Phase]string{Before: "PreSync", During: "Sync", After: "", Healthy: "PostSync", Failure: "SyncFail"}
	argoDeletePhases = map[Phase]string{Before: "PreDelete", After: "PostDelete"}
	policyNames      = map[Policy][]string{
		BeforeCreation: {"before-hook-creation", "BeforeHookCreation"},
		OnSuccess:      {"hook-succeeded", "HookSucceeded"},
		OnFailure:      {"hook-failed", "HookFailed"},
	}
)

// Annotations are those of one object.
type Annotations map[string]string

// Metadata is the part of a manifest that this package's users read.
type Metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations Annotations       `json:"annotations"`
}

// MetadataOf reads a manifest's labels and annotations. It leaves out any that is not text.
func MetadataOf(m *events.Manifest) Metadata {
	var obj struct {
		Metadata Metadata `json:"metadata"`
	}
	_ = json.Unmarshal(m.Body, &obj) // The member reports what is wrong with a manifest.
	return obj.Metadata
}

// Of returns a manifest's annotations if any may be about hooks or waves. That costs little for the many without.
func Of(m *events.Manifest) Annotations {
	if !bytes.Contains(m.Body, []byte(`"`+helmHook+`"`)) && !bytes.Contains(m.Body, []byte(`"argocd.argoproj.io/`)) {
		return nil
	}
	return MetadataOf(m).Annotations
}

func (a Annotations) list(name string) []string {
	return strings.FieldsFunc(a[name], func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

// helmEvents leaves out crd-install, by which charts for Helm 2 mark an ordinary CRD.
func (a Annotations) helmEvents() []string {
	names := Annotations{helmHook: strings.ToLower(a[helmHook])}.list(helmHook)
	return slices.DeleteFunc(names, func(name string) bool { return name == "crd-install" })
}

// IsHook reports whether the object is a hook, even one that never runs.
func (a Annotations) IsHook() bool { return len(a.list(argoHook))+len(a.helmEvents()) > 0 }

// Name returns what the hook's annotation calls a phase of an event. Argo CD's annotation wins over Helm's.
func (a Annotations) Name(event Event, phase Phase) string {
	switch {
	case len(a.list(argoHook)) == 0:
		return string(phase) + "-" + string(event)
	case event == Delete:
		return argoDeletePhases[phase]
	}
	return argoPhases[phase]
}

// RunsIn reports whether the hook runs in a phase of an event.
func (a Annotations) RunsIn(event Event, phase Phase) bool {
	return event != None && slices.Contains(append(a.list(argoHook), a.helmEvents()...), a.Name(event, phase))
}

// EverRuns is false of a test hook, of one marked Skip, and of one whose annotation is misspelt.
func (a Annotations) EverRuns() bool {
	for _, event := range []Event{Install, Upgrade, Rollback, Delete} {
		for phase := range argoPhases {
			if a.RunsIn(event, phase) {
				return true
			}
		}
	}
	return false
}

// Wave returns an object's sync wave. Like Argo CD, it takes 0 for one that is no number.
func (a Annotations) Wave() int { return number(a[argoWave]) }

// Weight orders the hooks of a phase.
func (a Annotations) Weight() int {
	if len(a.list(argoHook)) > 0 {
		return number(cmp.Or(a[argoWave], a[helmWeight]))
	}
	return number(cmp.Or(a[helmWeight], a[argoWave]))
}

func number(text string) int {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}

// Deletes reports whether the hook has a policy. One that names none is deleted before it is created again.
func (a Annotations) Deletes(policy Policy) bool {
	named := append(a.list(helmPolicy), a.list(argoPolicy)...)
	return len(named) == 0 && policy == BeforeCreation ||
		slices.ContainsFunc(named, func(name string) bool { return slices.Contains(policyNames[policy], name) })
}

// Warnings says what an author may not expect of the annotations.
func (a Annotations) Warnings() (warnings []string) {
	if a.IsHook() && !a.EverRuns() {
		warnings = append(warnings, "it is neither placed nor run, as its hook annotation names no step of an install, upgrade, rollback or deletion")
	}
	for _, name := range []string{helmWeight, argoWave} {
		if _, err := strconv.ParseInt(strings.TrimSpace(a[name]), 10, 32); err != nil && a[name] != "" {
			warnings = append(warnings, name+" is not a whole number, and counts as 0")
		}
	}
	return warnings
}

// Release returns the Helm release that an object or a hook belongs to, as NAMESPACE/NAME, or "".
func (a Annotations) Release() string {
	if name := a["meta.helm.sh/release-name"]; name != "" && !a.IsHook() {
		return a["meta.helm.sh/release-namespace"] + "/" + name
	}
	return a[ReleaseAnnotation]
}
