package vault

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// resealed is how far the stream is known to hold nothing under an old key.
type resealed struct {
	mu sync.Mutex
	// key is the id of the old key.
	key     string
	through uint64
}

// AwaitStores returns once every value that this process has sealed so far is
// stored or given up. After that it stores none under a key that is no longer in use.
func (v *Vault) AwaitStores() {
	v.storing.Lock()
	defer v.storing.Unlock()
}

// Stale counts the values that are sealed under a key which is no longer in use.
func (v *Vault) Stale(ctx context.Context) (count int, _ error) {
	err := v.eachStale(ctx, func(events.SealedRef, uint64, []byte) error {
		count++
		return nil
	})
	return count, err
}

// Reseal seals those values under the key in use. It can be cut short, and
// several processes can run it at once.
func (v *Vault) Reseal(ctx context.Context) error {
	return v.eachStale(ctx, func(ref events.SealedRef, seq uint64, plain []byte) error {
		release, err := v.Guard.Reserve(len(plain)+storedOverhead, true)
		if err != nil {
			return err
		}
		defer release()
		sealed := encrypt(v.keys.Ring().InUse(pki.Values), ref, plain)
		_, err = v.js.Publish(ctx, subjectPrefix+string(ref), sealed, jetstream.WithExpectLastSequencePerSubject(seq))
		// This refusal means that the value has a later copy, or was erased meanwhile.
		if refusal, ok := errors.AsType[*jetstream.APIError](err); err == nil || ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
			err = v.stream.SecureDeleteMsg(ctx, seq)
		}
		if err == nil {
			return nil
		}
		if _, gone := v.stream.GetMsg(ctx, seq); errors.Is(gone, jetstream.ErrMsgNotFound) {
			return nil // Another process was first.
		}
		return fmt.Errorf("seal a secret value again: %w", err)
	})
}

func (v *Vault) eachStale(ctx context.Context, each func(ref events.SealedRef, seq uint64, plain []byte) error) error {
	keys := v.keys.Ring()
	old := keys.Accepted(pki.Values)[:1]
	if old[0] == keys.InUse(pki.Values) {
		return nil
	}
	clean := true
	return v.scan(ctx, v.resealed.advance(old[0].ID, 0), func(ref events.SealedRef, message *jetstream.RawStreamMsg) error {
		if plain, key := decrypt(old, ref, message.Data); key != nil {
			clean = false
			return each(ref, message.Sequence, plain)
		}
		if clean {
			v.resealed.advance(old[0].ID, message.Sequence)
		}
		return nil
	})
}

// advance notes that nothing up to seq is under an old key, and returns how far that is known.
func (r *resealed) advance(key string, seq uint64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.key != key {
		r.key, r.through = key, 0
	}
	r.through = max(r.through, seq)
	return r.through
}
