package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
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
	for _, m := range s.WholeManifests {
		note(m.Body)
	}
	parts, err := json.Marshal(&s.Parts)
	note(parts)
	return needed, err
}

// unneededSubject holds since when each value has been seen without a use. It is
// stored, so that the grace runs on through a restart.
const unneededSubject = subjectPrefix + "unneeded"

// maxUnneeded keeps that record within one message. Further values wait their turn.
const maxUnneeded = 100_000

type unneeded = map[events.SealedRef]time.Time

// Sweep erases the values that have not been needed for Grace. Call it every few minutes.
func (v *Vault) Sweep(ctx context.Context, needed map[events.SealedRef]bool, now time.Time) error {
	stored, err := v.refs(ctx)
	if err != nil {
		return fmt.Errorf("list secret values: %w", err)
	}
	before, err := v.loadUnneeded(ctx)
	if err != nil {
		return fmt.Errorf("read which secret values are unused: %w", err)
	}
	after := unneeded{}
	var due []events.SealedRef
	for _, ref := range stored {
		switch since, seen := before[ref]; {
		case needed[ref]:
		case seen && now.Sub(since) >= Grace:
			due = append(due, ref)
		case seen:
			after[ref] = since
		case len(after) < maxUnneeded:
			after[ref] = now
		}
	}
	if err := each(ctx, due, v.erase); err != nil || maps.EqualFunc(before, after, time.Time.Equal) {
		return err
	}
	if err := v.storeUnneeded(ctx, after); err != nil {
		return fmt.Errorf("record which secret values are unused: %w", err)
	}
	return nil
}

// refs lists the stored values, sorted.
func (v *Vault) refs(ctx context.Context) (refs []events.SealedRef, err error) {
	// Stream.Info caches its answer in the handle, which is not safe to share.
	stream, err := v.js.Stream(ctx, StreamName)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+"*"))
	if err != nil {
		return nil, err
	}
	delete(info.State.Subjects, unneededSubject)
	for _, subject := range state.SortedKeys(info.State.Subjects) {
		refs = append(refs, events.SealedRef(strings.TrimPrefix(subject, subjectPrefix)))
	}
	return refs, nil
}

func (v *Vault) loadUnneeded(ctx context.Context) (since unneeded, err error) {
	message, err := v.stream.GetLastMsgForSubject(ctx, unneededSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(message.Data, &since)
	}
	return since, err
}

func (v *Vault) storeUnneeded(ctx context.Context, since unneeded) error {
	data, err := json.Marshal(since)
	if err == nil {
		_, err = v.js.Publish(ctx, unneededSubject, data)
	}
	if err != nil {
		return err
	}
	return v.stream.Purge(ctx, jetstream.WithPurgeSubject(unneededSubject), jetstream.WithPurgeKeep(1))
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
