package link

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// ErrNotJoined means that the agent has neither an identity nor a join file.
var ErrNotJoined = errors.New("this cluster has not joined a hub; give the agent the file from `pennant join`")

// identity is a key and the hub that knows it, or is about to.
type identity struct {
	Cluster string   `json:"cluster"`
	URLs    []string `json:"urls"`
	CA      string   `json:"ca"`
	Seed    []byte   `json:"seed"`
	// Token is the sum of the join token that the key was made for.
	Token       events.Digest `json:"token"`
	Certificate []byte        `json:"certificate,omitempty"`
	// RenewAt is by the agent's own clock, which may differ from the hub's.
	RenewAt time.Time `json:"renewAt,omitzero"`
}

// keyring is what the [IdentityStore] holds. Joining takes the place of
// Current only once a hub has accepted it, so a bad join file costs nothing.
type keyring struct {
	Current *identity `json:"current,omitempty"`
	Joining *identity `json:"joining,omitempty"`

	store IdentityStore
	file  *wire.JoinFile
}

func openKeyring(ctx context.Context, store IdentityStore, join []byte) (k *keyring, err error) {
	k = &keyring{store: store}
	if join != nil {
		if k.file, err = wire.ParseJoinFile(join); err != nil {
			return nil, err
		}
	}
	if err := k.load(ctx); err != nil {
		return nil, err
	}
	switch {
	case k.file == nil && k.Current == nil:
		return nil, ErrNotJoined
	case k.file == nil:
		k.Joining = nil
	case k.Current != nil && k.Current.Token == wire.TokenSum(k.file.Token):
		// The file is spent, but an edit of its addresses counts.
		k.Current.URLs, k.Joining = k.file.URLs, nil
	case k.Joining != nil && k.Joining.Token == wire.TokenSum(k.file.Token):
		k.Joining.URLs = k.file.URLs
	default:
		// The key is saved before the token is spent on it, so a retry succeeds.
		k.Joining = &identity{
			Cluster: k.file.Cluster, URLs: k.file.URLs, CA: k.file.CA,
			Seed: make([]byte, ed25519.SeedSize), Token: wire.TokenSum(k.file.Token),
		}
		_, _ = rand.Read(k.Joining.Seed) // It never fails.
		return k, k.save(ctx)
	}
	return k, nil
}

func (k *keyring) load(ctx context.Context) error {
	data, err := k.store.LoadIdentity(ctx)
	if err != nil {
		return fmt.Errorf("load the agent's identity: %w", err)
	}
	if len(data) > 0 {
		err = json.Unmarshal(data, k)
	}
	for _, id := range []*identity{k.Current, k.Joining} {
		if err == nil && id != nil && (len(id.Seed) != ed25519.SeedSize || len(id.URLs) == 0) {
			err = errors.New("it lacks a key or an address")
		}
	}
	if err != nil {
		return fmt.Errorf("the agent's stored identity is damaged; delete it and join again: %w", err)
	}
	return nil
}

func (k *keyring) save(ctx context.Context) error {
	data, err := json.Marshal(k)
	if err == nil {
		err = k.store.SaveIdentity(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("save the agent's identity: %w", err)
	}
	return nil
}

// candidates lists the identities to try, best first.
func (k *keyring) candidates() []*identity {
	switch {
	case k.Joining == nil:
		return []*identity{k.Current}
	case k.Current == nil:
		return []*identity{k.Joining}
	case k.Current.sharesCA(k.Joining) && k.Current.Cluster != k.Joining.Cluster:
		// Most likely another cluster's join file, given to this one by mistake.
		// It counts only once the hub has let go of the present name.
		return []*identity{k.Current, k.Joining}
	}
	return []*identity{k.Joining, k.Current}
}

// pass returns what id shows to the hub.
func (k *keyring) pass(id *identity) wire.Pass {
	if id == k.Joining {
		return wire.Pass{Cluster: id.Cluster, Token: k.file.Token}
	}
	return wire.Pass{Certificate: id.Certificate}
}

// certify stores id's new certificate, and returns the identity that has it.
func (k *keyring) certify(ctx context.Context, id *identity, enrolled wire.Enrolled) (*identity, error) {
	next, certified := *k, *id
	certified.Certificate, certified.RenewAt = enrolled.Certificate, time.Now().Round(0).Add(enrolled.Lifetime*2/3)
	certified.CA = cmp.Or(enrolled.CA, id.CA)
	next.Current = &certified
	if id == k.Joining {
		next.Joining = nil
	}
	if err := next.save(ctx); err != nil {
		return nil, err
	}
	*k = next
	return k.Current, nil
}

// refusal says what the hub's bare "no" to id most likely means.
func (k *keyring) refusal(id *identity) error {
	why := "the cluster was removed, or another agent has joined under its name"
	if id == k.Joining {
		why = "the join token was used by another agent, replaced or withdrawn"
		if time.Now().After(k.file.Expires) {
			why = "the join token expired at " + k.file.Expires.Format(time.RFC3339)
		}
	}
	return fmt.Errorf("%w: %s; run `pennant join %s` for a new join file", errRefused, why, id.Cluster)
}
