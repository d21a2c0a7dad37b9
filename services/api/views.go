package api

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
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

// listViews lists bindings, snapshots and the like without rendering them. There may be a
// million, so it lets the fold go on after each source. A watch from the version of the list
// repeats the changes that came meanwhile.
func (b *backend) listViews(ctx context.Context, kind schema.GroupKind, namespace string) (records []*kubeapi.Record, version uint64, err error) {
	var sources []events.Key
	err = b.view(ctx, func(s *state.State) {
		version, sources = b.versionAt(s, kind), display.ViewSources(s, kind.Kind, namespace, "")
	})
	for _, source := range sources {
		b.read(func(s *state.State) {
			records = append(records, b.viewRecords(kind, display.ViewsOf(s, source, kind.Kind, namespace, ""))...)
		})
	}
	return records, version, err
}

func (b *backend) viewRecords(kind schema.GroupKind, views []display.View) []*kubeapi.Record {
	records := make([]*kubeapi.Record, len(views))
	for i, v := range views {
		version := max(v.Version, b.spare.byKey[v.Source()])
		records[i] = &kubeapi.Record{Ref: kubeapi.Ref{Kind: kind, Namespace: v.Namespace, Name: v.Name}, Version: version, Labels: v.Labels}
	}
	return records
}

func (b *backend) renderView(r *kubeapi.Record) (doc []byte, err error) {
	err = kubeapi.ErrVanished
	b.runner.Read(func(s *state.State) {
		if views := display.Views(s, r.Kind.Kind, r.Namespace, r.Name); len(views) > 0 {
			b.addMirrored(s, &views[0])
			doc, err = views[0].JSON()
		}
	})
	return doc, err
}
