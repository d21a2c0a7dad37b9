package vault

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Export passes on every value as it is stored: encrypted.
func (v *Vault) Export(ctx context.Context, each func(ref events.SealedRef, sealed []byte) error) error {
	return v.scan(ctx, 0, func(ref events.SealedRef, message *jetstream.RawStreamMsg) error { return each(ref, message.Data) })
}

// scan passes on the values that are stored after a sequence.
func (v *Vault) scan(ctx context.Context, after uint64, each func(events.SealedRef, *jetstream.RawStreamMsg) error) error {
	for {
		var message *jetstream.RawStreamMsg
		err := streams.Retry(ctx, func(ctx context.Context) (err error) {
			message, err = v.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subjectPrefix+"*"))
			return err
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a secret value: %w", err)
		}
		after = message.Sequence
		if message.Subject == unneededSubject {
			continue
		}
		if err := each(events.SealedRef(strings.TrimPrefix(message.Subject, subjectPrefix)), message); err != nil {
			return err
		}
	}
}

// Import stores a value that Export gave. If it is sealed under one of the
// given keys, it is sealed again under the one in use.
func (v *Vault) Import(ctx context.Context, ref events.SealedRef, sealed []byte, under ...*pki.Key) error {
	inUse := v.keys.Ring().InUse(pki.Values)
	if plain, key := decrypt(under, ref, sealed); key != nil && key.ID != inUse.ID {
		sealed = encrypt(inUse, ref, plain)
	}
	return v.put(ctx, ref, sealed)
}
