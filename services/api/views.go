package api

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func isView(kind schema.GroupKind) bool {
	_, view := display.ViewSource(kind.Group, kind.Kind)
	return view
}

func (b *backend) DerivedFrom(kind schema.GroupKind) (schema.GroupKind, bool) {
	source, view := display.ViewSource(kind.Group, kind.Kind)
	return schema.GroupKind{Group: kind.Group, Kind: source}, view
}

// viewRecords lists bindings, snapshots and the like without rendering them.
// An empty namespace or name stands for all.
func viewRecords(s *state.State, of kubeapi.Ref) []*kubeapi.Record {
	views := display.Views(s, of.Kind.Kind, of.Namespace, of.Name)
	records := make([]*kubeapi.Record, len(views))
	for i, v := range views {
		records[i] = &kubeapi.Record{Ref: kubeapi.Ref{Kind: of.Kind, Namespace: v.Namespace, Name: v.Name}, Version: v.Version, Labels: v.Labels}
	}
	return records
}

func (b *backend) renderView(r *kubeapi.Record) (doc []byte, err error) {
	err = kubeapi.ErrVanished
	b.runner.Read(func(s *state.State) {
		if views := display.Views(s, r.Kind.Kind, r.Namespace, r.Name); len(views) > 0 {
			doc, err = views[0].JSON()
		}
	})
	return doc, err
}
