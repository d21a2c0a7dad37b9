package members

import (
	"cmp"
	"context"
	"maps"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
)

// maxFetched is the size at which an answer to a fetch is full.
const maxFetched = 4 << 20

// fetch gives an agent manifests that are released to its cluster, and no
// others, with their secret values.
func (m *Service) fetch(ctx context.Context, p *peer, _ wire.Request, fetch *wire.Fetch) (*wire.Fetched, error) {
	var manifests []splice.Manifest
	err := m.confirm(ctx, func(s *state.State) (err error) {
		if err = mayWork(s, p.agent); err == nil {
			manifests, err = released(s, p.agent.Cluster, fetch.Wanted)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	fetched := &wire.Fetched{Secrets: map[events.SealedRef]string{}, Blocked: map[events.Digest]string{}}
	for size := 0; len(manifests) > 0 && size < maxFetched; manifests = manifests[1:] {
		manifest := manifests[0]
		// A manifest with sealed values is always stored whole.
		if refs := events.SealedRefs(manifest.Whole.Body); len(refs) > 0 && manifest.Splices == nil {
			values, err := m.options.Vault.Open(ctx, refs)
			if err != nil {
				return nil, err
			}
			if _, opened := events.Unseal(manifest.Whole.Body, values); !opened {
				fetched.Blocked[manifest.Digest] = "the hub cannot open one of its secret values; write the value to the hub again"
				continue
			}
			for _, value := range values {
				size += len(value)
			}
			maps.Copy(fetched.Secrets, values)
		}
		size += manifest.Size()
		if fetch.Compressed {
			fetched.Compressed = append(fetched.Compressed, m.publisher.compressor.Compress(manifest))
		} else {
			fetched.Manifests = append(fetched.Manifests, *manifest.Manifest())
		}
	}
	return fetched, nil
}

func released(s *state.State, cluster string, wanted map[events.PlacementID][]events.Digest) (manifests []splice.Manifest, err error) {
	for id, digests := range wanted {
		allowed := map[events.Digest]bool{}
		if target := s.ReleasedTo(id, cluster); target != nil {
			for _, ref := range s.Placements[id].SentVariant(target).Objects() {
				allowed[ref.Digest] = true
			}
		}
		for _, digest := range digests {
			if !allowed[digest] {
				return nil, failure(wire.CodeStale, "a manifest asked for is not released to this cluster")
			}
			manifests = append(manifests, s.Stored(digest))
			if len(manifests) > wire.MaxAsked {
				return nil, failure(wire.CodeInvalid, "a fetch names at most %d manifests", wire.MaxAsked)
			}
		}
	}
	return manifests, nil
}

// claims answers on a state that has caught up, since the answer permits a deletion.
func (m *Service) claims(ctx context.Context, p *peer, _ wire.Request, asked *wire.Claims) (*wire.Claims, error) {
	if len(asked.Keys) > wire.MaxAsked {
		return nil, failure(wire.CodeInvalid, "a question names at most %d objects", wire.MaxAsked)
	}
	answer := &wire.Claims{Placement: asked.Placement}
	var refusal error
	err := m.options.Runner.View(ctx, func(s *state.State) {
		refusal = mayWork(s, p.agent)
		if refusal != nil {
			return
		}
		if asked.Rival != "" {
			answer.Agreed, refusal = agreed(s, p.agent.Cluster, asked)
			return
		}
		for _, key := range asked.Keys {
			if claimed(s, asked.Placement, p.agent.Cluster, key) {
				answer.Keys = append(answer.Keys, key)
			}
		}
	})
	return answer, cmp.Or(err, refusal)
}

func agreed(s *state.State, cluster string, asked *wire.Claims) (map[events.Key]events.Digest, error) {
	for _, id := range []events.PlacementID{asked.Placement, asked.Rival} {
		if s.ReleasedTo(id, cluster) == nil {
			return nil, nil
		}
		if s.Placements[id].Pending() {
			return nil, failure(wire.CodeUnavailable, "placement %s is still being decided", id)
		}
	}
	digests := map[events.Key]events.Digest{}
	for _, key := range asked.Keys {
		if digest := rolloutfacts.SharedManifest(s, asked.Placement, asked.Rival, cluster, key); digest != "" {
			digests[key] = digest
		}
	}
	return digests, nil
}

// mayWork checks that what a welcome found still holds.
func mayWork(s *state.State, agent wire.Agent) error {
	if err := speaksFor(s, agent); err != nil {
		return err
	}
	if c := s.Clusters[agent.Cluster]; c.Held || c.Concerns[events.ConcernSkew] != "" {
		return failure(wire.CodeStale, "the cluster gets no work at present")
	}
	return nil
}
