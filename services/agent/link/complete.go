package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// stock holds the verified and opened manifests of one update.
type stock struct {
	ready   map[events.Digest]events.Manifest
	blocked map[events.Digest]string
}

// complete leaves in update only assignments that are whole and verified, with
// the manifests that the member lacks. It returns a refusal for each of the
// others, and whether one of those is worth another try.
func (f *follower) complete(ctx context.Context, update *events.MemberUpdate) (refusals []events.PlacementOutcome, blocked bool, err error) {
	refuseIf := func(reason func(events.Assignment) string) {
		update.Assignments = slices.DeleteFunc(update.Assignments, func(a events.Assignment) bool {
			why := reason(a)
			if why != "" {
				outcome := events.Outcome{Phase: events.PhaseRefused, Message: why}
				refusals = append(refusals, events.PlacementOutcome{Placement: a.Placement, Release: a.Release, Outcome: outcome})
			}
			return why != ""
		})
	}
	refuseIf(f.missingFeature)
	for _, a := range update.Assignments {
		if events.SumRefs(a.Objects) != a.Digest {
			return nil, false, fmt.Errorf("the list of %s's objects does not match its digest", a.Placement)
		}
	}
	have := stock{ready: map[events.Digest]events.Manifest{}, blocked: map[events.Digest]string{}}
	if err := have.add(wire.Fetched{Manifests: update.Manifests, Compressed: update.Compressed}); err != nil {
		return nil, false, err
	}
	if err := f.fetch(ctx, update.Assignments, have); err != nil {
		return nil, false, err
	}
	blocked = len(have.blocked) > 0
	if blocked {
		refuseIf(have.blockage)
	}
	update.Compressed = nil
	update.Manifests, err = have.take(update.Assignments)
	return refusals, blocked, err
}

func (f *follower) missingFeature(a events.Assignment) string {
	for _, feature := range a.Features {
		if !slices.Contains(f.options.Features, feature) {
			return fmt.Sprintf("the release needs the feature %q, which agent %s lacks; upgrade the agent", feature, f.options.Release)
		}
	}
	return ""
}

// fetch gets the manifests that are neither in stock nor with the member.
func (f *follower) fetch(ctx context.Context, assignments []events.Assignment, have stock) error {
	type want struct {
		placement events.PlacementID
		digest    events.Digest
	}
	var lacking []want
	for _, a := range assignments {
		for _, ref := range a.Objects {
			if !have.settled(ref.Digest) && !f.member.Holds(ref.Digest) {
				lacking = append(lacking, want{a.Placement, ref.Digest})
			}
		}
	}
	for len(lacking) > 0 {
		request := wire.Fetch{Wanted: map[events.PlacementID][]events.Digest{}, Compressed: true}
		for _, w := range lacking[:min(len(lacking), wire.MaxAsked)] {
			request.Wanted[w.placement] = append(request.Wanted[w.placement], w.digest)
		}
		fetched, err := ask[wire.Fetched](ctx, f.s, wire.KindFetch, request)
		if err != nil {
			return err
		}
		if err := have.add(fetched); err != nil {
			return err
		}
		before := len(lacking)
		lacking = slices.DeleteFunc(lacking, func(w want) bool { return have.settled(w.digest) })
		if len(lacking) == before {
			return errors.New("the hub sent none of the manifests asked for")
		}
	}
	return nil
}

// add verifies manifests, and keeps those whose secret values are all given.
func (s stock) add(fetched wire.Fetched) error {
	manifests, err := events.Expand(fetched.Manifests, fetched.Compressed)
	if err != nil {
		return err
	}
	maps.Copy(s.blocked, fetched.Blocked)
	for _, manifest := range manifests {
		if events.Sum(manifest.Body) != manifest.Digest {
			return fmt.Errorf("the manifest of %s does not match its digest", manifest.Key)
		}
		var opened bool
		manifest.Body, opened = events.Unseal(manifest.Body, fetched.Secrets)
		if opened {
			s.ready[manifest.Digest] = manifest
		}
	}
	return nil
}

func (s stock) settled(digest events.Digest) bool {
	_, ready := s.ready[digest]
	return ready || s.blocked[digest] != ""
}

func (s stock) blockage(a events.Assignment) string {
	for _, ref := range a.Objects {
		if why := s.blocked[ref.Digest]; why != "" {
			return fmt.Sprintf("%s: %s", ref.Key, why)
		}
	}
	return ""
}

// take returns, once each, the manifests in stock that the assignments name.
func (s stock) take(assignments []events.Assignment) (manifests []events.Manifest, err error) {
	for _, a := range assignments {
		for _, ref := range a.Objects {
			if manifest, ok := s.ready[ref.Digest]; ok {
				if manifest.Key != ref.Key {
					return nil, fmt.Errorf("the manifest for %s is that of %s", ref.Key, manifest.Key)
				}
				manifests = append(manifests, manifest)
				delete(s.ready, ref.Digest)
			}
		}
	}
	return manifests, nil
}
