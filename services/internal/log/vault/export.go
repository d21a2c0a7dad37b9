package vault

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
)

// Export passes on every value as it is stored: encrypted.
func (v *Vault) Export(ctx context.Context, each func(ref events.SealedRef, sealed []byte) error) error {
	for seq := uint64(1); ; {
		message, err := v.stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(subjectPrefix+"*"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a secret value: %w", err)
		}
		seq = message.Sequence + 1
		if message.Subject == unneededSubject {
			continue
		}
		if err := each(events.SealedRef(strings.TrimPrefix(message.Subject, subjectPrefix)), message.Data); err != nil {
			return err
		}
	}
}

// Import stores a value that Export gave.
func (v *Vault) Import(ctx context.Context, ref events.SealedRef, sealed []byte) error {
	if _, err := v.js.Publish(ctx, subjectPrefix+events.SubjectToken(string(ref)), sealed); err != nil {
		return fmt.Errorf("store a secret value: %w", err)
	}
	return nil
}
