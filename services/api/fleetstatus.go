package api

import (
	"context"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/fleetstatus"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Definition implements fleetstatus.Host.
func (b *backend) Definition(kind schema.GroupKind) *kubeapi.CRD { return b.userDefinition(kind) }

// Step implements fleetstatus.Host.
func (b *backend) Step(ctx context.Context, work func(*state.State) []*state.Object) error {
	for !b.tryStep(work) {
		// Over a hundred thousand changes have passed without any event. One that says nothing brings new versions.
		if err := insist(ctx, "make room for resourceVersions", func(ctx context.Context) error {
			_, err := b.runner.Submit(ctx, func(*state.State) ([]*events.Event, error) {
				return []*events.Event{{Data: &events.ClustersObserved{Clusters: []events.Observation{}}}}, nil
			})
			return err
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *backend) tryStep(work func(*state.State) []*state.Object) (done bool) {
	b.runner.Read(func(s *state.State) {
		b.spare.mu.Lock()
		defer b.spare.mu.Unlock()
		done = b.spare.next(s)+spareStride*fleetstatus.Step < versionOf(s)
		if !done {
			return
		}
		for _, o := range work(s) {
			old, version := b.current(s, o.Key), b.spare.give(s, o.Key)
			b.history.Append(kubeapi.Change{Version: version, Old: old, New: recordOf(o, version)})
		}
	})
	return done
}

// followFleet keeps the objects' statuses up with the members until ctx ends.
func (s *Service) followFleet(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return s.backend.fleet.Listen(ctx, s.config.Bus.Fleet, s.config.Runner) })
	tasks.Go(func() error {
		select {
		case <-s.server.Started(): // The board needs the users' CRDs.
			return s.backend.fleet.Run(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return tasks.Wait()
}

// addMirrored adds to a binding the statuses that its cluster has reported past the log.
func (b *backend) addMirrored(s *state.State, view *display.View) {
	build := view.Build
	view.Build = func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
		built := build(kind, meta)
		binding, isBinding := built.(placement.ResourceBinding)
		id, _ := view.Source().Placement()
		p := s.Placements[id]
		if !isBinding || !p.MirrorsTo(placement.WorkAPI) {
			return built
		}
		if reported := b.fleet.Mirrored(p, binding.Spec.TargetCluster); reported != nil {
			binding.Status.MirroredStatuses = status.MirroredStatuses(s, p, p.Targets[binding.Spec.TargetCluster], reported)
		}
		return binding
	}
}
