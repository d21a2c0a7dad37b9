package selector

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func init() {
	display.RegisterTwinViews(placement.KindResourceSnapshot, placement.KindResourcePlacement, resourceSnapshots)
}

// SnapshotName returns the name of the read-only object that shows a revision.
func SnapshotName(p *state.Placement, index int) string {
	return fmt.Sprintf("%s-%d-snapshot", p.ID.Name(), index)
}

func resourceSnapshots(s *state.State, source *state.Object, _ string) (views []display.View) {
	p := display.PlacementOf(s, source)
	for _, revision := range p.Revisions {
		views = append(views, display.View{
			Name: SnapshotName(p, revision.Index), Created: revision.Time,
			Labels: display.SnapshotLabels(placement.LabelPlacement, p.ID.Name(), placement.LabelResourceIndex, revision.Index, revision == p.Newest()),
			Build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				manifests := make([]runtime.RawExtension, len(revision.Objects))
				for i, ref := range revision.Objects {
					manifests[i].Raw = s.Manifest(ref.Digest).Body
				}
				return placement.ResourceSnapshot{TypeMeta: kind, ObjectMeta: meta, Spec: placement.ResourceSnapshotSpec{SelectedResources: manifests}}
			},
		})
	}
	return views
}
