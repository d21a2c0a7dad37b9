// Package vault keeps secret values out of the log. [Seal] swaps each value in
// an object for a token with a random reference, and a [Vault] stores the values,
// encrypted, in a stream of their own from which they can be erased.
package vault

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

const (
	// StreamName is the JetStream stream that holds the encrypted values.
	StreamName = "PENNANT_VAULT"

	subjectPrefix = "vault."
	cacheBytes    = 16 << 20
	inFlight      = 16
	// storedOverhead is more than encryption and NATS add to a value.
	storedOverhead = 256
)

// Values maps references to secret values, escaped as in a JSON string.
type Values = map[events.SealedRef]string

// Vault stores secret values. It is safe for concurrent use.
type Vault struct {
	// Guard, if set, can refuse to store values before that is tried.
	Guard streams.Guard

	js     jetstream.JetStream
	stream jetstream.Stream
	keys   *pki.Keys
	// storing is held for reading from when a value is sealed until it is stored.
	storing  sync.RWMutex
	resealed resealed

	mu     sync.Mutex
	cache  Values
	cached int
}

// New opens the vault, creating its stream if need be. It follows a rotation of the keys.
func New(ctx context.Context, conn *nats.Conn, replicas int, keys *pki.Keys) (v *Vault, err error) {
	v = &Vault{cache: Values{}, keys: keys}
	if v.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	v.stream, err = streams.Open(ctx, v.js, jetstream.StreamConfig{
		Name: StreamName, Subjects: []string{subjectPrefix + "*"}, Replicas: replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return nil, fmt.Errorf("open the vault: %w", err)
	}
	return v, nil
}

// NewRef returns a reference that says nothing about its value.
func NewRef() events.SealedRef {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return events.SealedRef(hex.EncodeToString(id[:]))
}

// Store returns once every value is on disk.
func (v *Vault) Store(ctx context.Context, values Values) error {
	if len(values) == 0 {
		return nil
	}
	size := 0
	for _, value := range values {
		size += len(value) + storedOverhead
	}
	release, err := v.Guard.Reserve(size, true)
	if err != nil {
		return err
	}
	defer release()
	v.storing.RLock()
	defer v.storing.RUnlock()
	key := v.keys.Ring().InUse(pki.Values)
	return each(ctx, slices.Collect(maps.Keys(values)), func(ctx context.Context, ref events.SealedRef) error {
		if err := v.put(ctx, ref, encrypt(key, ref, []byte(values[ref]))); err != nil {
			return err
		}
		v.remember(ref, values[ref])
		return nil
	})
}

// put stores a sealed value. The message's id keeps a repeated try from storing it twice.
func (v *Vault) put(ctx context.Context, ref events.SealedRef, sealed []byte) error {
	id := jetstream.WithMsgID(rand.Text())
	err := streams.Retry(ctx, func(ctx context.Context) error {
		_, err := v.js.Publish(ctx, subjectPrefix+events.SubjectToken(string(ref)), sealed, id)
		return err
	})
	if err != nil {
		return fmt.Errorf("store a secret value: %w", err)
	}
	return nil
}

// Open returns the values of the references. One that was erased or cannot be
// decrypted is left out; an error means that the vault could not be asked.
func (v *Vault) Open(ctx context.Context, refs []events.SealedRef) (Values, error) {
	values := make(Values, len(refs))
	var missing []events.SealedRef
	v.mu.Lock()
	for _, ref := range refs {
		if value, ok := v.cache[ref]; ok {
			values[ref] = value
		} else {
			missing = append(missing, ref)
		}
	}
	v.mu.Unlock()

	var mu sync.Mutex
	err := each(ctx, missing, func(ctx context.Context, ref events.SealedRef) error {
		value, found, err := v.fetch(ctx, ref)
		if found {
			mu.Lock()
			defer mu.Unlock()
			values[ref] = value
		}
		return err
	})
	return values, err
}

func (v *Vault) fetch(ctx context.Context, ref events.SealedRef) (value string, found bool, err error) {
	if _, err := hex.DecodeString(string(ref)); err != nil || ref == "" {
		return "", false, nil // it must not become a wildcard in the subject
	}
	var message *jetstream.RawStreamMsg
	err = streams.Retry(ctx, func(ctx context.Context) (err error) {
		message, err = v.stream.GetLastMsgForSubject(ctx, subjectPrefix+string(ref))
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("read a secret value: %w", err)
	}
	if len(message.Data) == 0 {
		return "", false, nil // It was lost, and has been written off.
	}
	plain, key := decrypt(v.accepted(), ref, message.Data)
	if key == nil {
		slog.Error("cannot decrypt a secret value: the keys are not those it was sealed with, or it is damaged", "ref", ref)
		return "", false, nil
	}
	v.remember(ref, string(plain))
	return string(plain), true, nil
}

// remember caches a value, which never changes. A full cache starts afresh.
func (v *Vault) remember(ref events.SealedRef, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	size := len(value) + 2*len(ref)
	v.cached += size
	if v.cached > cacheBytes {
		v.cache, v.cached = Values{}, size
	}
	v.cache[ref] = value
}

func each(ctx context.Context, refs []events.SealedRef, do func(context.Context, events.SealedRef) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, ref := range refs {
		group.Go(func() error { return do(ctx, ref) })
	}
	return group.Wait()
}
