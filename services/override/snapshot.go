package override

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override/facts"
)

func init() {
	display.RegisterTwinViews(placement.KindResourceOverrideSnapshot, placement.KindResourceOverride, overrideSnapshots)
}

func overrideSnapshots(s *state.State, source *state.Object, _ string) (views []display.View) {
	name, versions := source.Key.Name(), (*facts.Of(s))[source.Key]
	for i, version := range versions {
		views = append(views, display.View{
			Name: facts.SnapshotName(events.OverrideRef{Key: source.Key, Index: version.Index}), Created: version.Time,
			Labels: display.SnapshotLabels(placement.LabelOverride, name, placement.LabelOverrideIndex, int(version.Index), i == len(versions)-1),
			Build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				return placement.ResourceOverrideSnapshot{TypeMeta: kind, ObjectMeta: meta, Spec: placement.OverrideSnapshotSpec{
					OverrideSpec: runtime.RawExtension{Raw: version.Spec}, OverrideHash: []byte(events.Sum(version.Spec)),
				}}
			},
		})
	}
	return views
}
