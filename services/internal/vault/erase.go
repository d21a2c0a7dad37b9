package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

// Grace is how long a value outlives its last use. It far exceeds the time
// between storing a value and appending the event that refers to it.
const Grace = time.Hour

// Needed returns the references that a state holds anywhere.
func Needed(s *state.State) (map[events.SealedRef]bool, error) {
	needed := map[events.SealedRef]bool{}
	note := func(doc []byte) {
		for _, ref := range events.SealedRefs(doc) {
			needed[ref] = true
		}
	}
	for _, o := range s.Objects {
		note(o.JSON)
	}
	for _, m := range s.Manifests {
		note(m.Body)
	}
	parts, err := json.Marshal(&s.Parts)
	note(parts)
	return needed, err
}

// Eraser erases the values that have not been needed for Grace.
type Eraser struct {
	Vault *Vault
	// unneeded holds since when each value has been seen without a use.
	unneeded map[events.SealedRef]time.Time
}

// Sweep compares the vault with what is needed now. Call it every few minutes.
func (e *Eraser) Sweep(ctx context.Context, needed map[events.SealedRef]bool, now time.Time) error {
	// Stream.Info caches its answer in the handle, which is not safe to share.
	stream, err := e.Vault.js.Stream(ctx, StreamName)
	if err != nil {
		return fmt.Errorf("list secret values: %w", err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+"*"))
	if err != nil {
		return fmt.Errorf("list secret values: %w", err)
	}
	unneeded := map[events.SealedRef]time.Time{}
	var due []events.SealedRef
	for subject := range info.State.Subjects {
		ref := events.SealedRef(strings.TrimPrefix(subject, subjectPrefix))
		if needed[ref] {
			continue
		}
		since, seen := e.unneeded[ref]
		if !seen {
			since = now
		}
		if unneeded[ref] = since; now.Sub(since) >= Grace {
			due = append(due, ref)
		}
	}
	e.unneeded = unneeded
	return each(ctx, due, e.Vault.erase)
}

func (v *Vault) erase(ctx context.Context, ref events.SealedRef) error {
	v.mu.Lock()
	delete(v.cache, ref)
	v.mu.Unlock()
	message, err := v.stream.GetLastMsgForSubject(ctx, subjectPrefix+string(ref))
	if err == nil {
		err = v.stream.SecureDeleteMsg(ctx, message.Sequence)
	}
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return fmt.Errorf("erase a secret value: %w", err)
	}
	return nil
}
