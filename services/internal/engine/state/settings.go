package state

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// WantedSettings returns the settings that the spec and the Tenants ask for.
func (p *Placement) WantedSettings() events.Settings {
	settings := events.Settings{Tenancy: p.Tenancy}
	if apply := p.Spec.Strategy.ApplyStrategy; apply != nil {
		settings.Apply = *apply
	}
	if report := p.Spec.Strategy.ReportBackStrategy; report != nil {
		settings.Mirror = report.Type == placement.Mirror
	}
	return settings
}

// SettingsPending reports whether the rollout service has yet to act on the spec's settings.
func (p *Placement) SettingsPending() bool {
	return p.Settings != nil && !SameSettings(*p.Settings, p.WantedSettings())
}

// SettingsOf returns the settings of a target that has had a release. Targets
// share them, and they never change.
func (p *Placement) SettingsOf(t *Target) *events.Settings {
	if t.Interim != nil {
		return t.Interim
	}
	return p.Settings
}

// SameSettings compares as JSON does, where an empty list equals none.
func SameSettings(a, b events.Settings) bool {
	// The first is several times as quick, and nearly always enough.
	return reflect.DeepEqual(&a, &b) || equality.Semantic.DeepEqual(a, b)
}

// AdoptsDiffering reports whether settings have an agent overwrite an object
// that exists on the member and differs.
func AdoptsDiffering(settings events.Settings) bool {
	apply := settings.Apply
	return apply.Type != placement.ReportDiff && (apply.WhenToTakeOver == "" || apply.WhenToTakeOver == placement.TakeOverAlways)
}

// AwaitsAdoption reports whether the member has found existing objects that
// differ, which its release does not let it overwrite yet.
func (t *Target) AwaitsAdoption() bool {
	return t.NoOverwrite && t.Phase() == events.PhaseApplyFailed && len(t.Outcome.Diffs) > 0
}

// sentSettings returns a target's settings as its agent gets them.
func (p *Placement) sentSettings(t *Target) events.Settings {
	settings := *p.SettingsOf(t)
	if t.NoOverwrite && AdoptsDiffering(settings) {
		settings.Apply.WhenToTakeOver = placement.TakeOverIfNoDiff
	}
	return settings
}

// interimSettings indexes those of a release by cluster.
func interimSettings(d *events.Released) map[string]*events.Settings {
	interim := map[string]*events.Settings{}
	for _, group := range d.Interim {
		for _, name := range group.Clusters {
			interim[name] = &group.Settings
		}
	}
	return interim
}

// changeSettings gives a placement new settings, and repeats the release of each
// cluster whose own settings change with them.
func (s *Folding) changeSettings(p *Placement, settings *events.Settings, interim map[string]*events.Settings) {
	for _, name := range SortedKeys(p.Targets) {
		t := *p.Targets[name]
		if !t.Released() {
			continue
		}
		if gets := cmp.Or(interim[name], settings); !SameSettings(*p.SettingsOf(&t), *gets) {
			t = s.released(p, name, t.Variant)
			t.NoOverwrite = t.NoOverwrite && AdoptsDiffering(*gets)
		}
		t.Interim = interim[name]
		s.setTarget(p, name, t)
	}
}
