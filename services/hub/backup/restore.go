package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// marker is a stream that exists from the start of a restore to its end.
const marker = "PENNANT_RESTORING"

// File is a backup that has passed its checks.
type File struct {
	Summary
	path string
}

// Open checks the backup in a file.
func Open(path string) (*File, error) {
	f := &File{path: path}
	return f, gzfile.Read(path, func(r *bufio.Reader) (err error) {
		f.Summary, err = Check(r)
		return err
	})
}

// CheckKeys refuses keys that lack one of those that the backup needs.
func (f *File) CheckKeys(keys *pki.Keys) error {
	_, err := f.sealedUnder(keys)
	return err
}

func (f *File) sealedUnder(keys *pki.Keys) (needed []*pki.Key, _ error) {
	for _, id := range f.Keys {
		key, err := keys.ValuesKey(id)
		if err != nil {
			return nil, fmt.Errorf("these are not the keys of the hub that the backup is of, as it was then: %w", err)
		}
		needed = append(needed, key)
	}
	return needed, nil
}

// Restore writes the backup to a bus that holds no log, or an unfinished restore.
// It seals the secret values under the key that is now in use.
func (f *File) Restore(ctx context.Context, b *bus.Bus, keys *pki.Keys) error {
	under, err := f.sealedUnder(keys)
	if err != nil {
		return err
	}
	if err := b.AwaitStorage(ctx); err != nil {
		return err
	}
	js, err := jetstream.New(b.Log)
	if err != nil {
		return err
	}
	if err := begin(ctx, js, b.Replicas); err != nil {
		return err
	}
	values, err := vault.New(ctx, b.Log, b.Replicas, keys)
	if err != nil {
		return err
	}
	if err := f.copyTo(ctx, b, values, under); err != nil {
		return err
	}
	return js.DeleteStream(ctx, marker)
}

func (f *File) copyTo(ctx context.Context, b *bus.Bus, values *vault.Vault, under []*pki.Key) error {
	log := new(eventlog.Importer)
	start := func(s *state.State) (err error) {
		if s.Cursor.Seq == 0 {
			log.Log, err = eventlog.Open(ctx, b.Log, b.Replicas)
		} else if log, err = eventlog.ImportAfter(ctx, b.Log, b.Replicas, checkpoint.StartOf(s)); err != nil {
			return err
		}
		log.Pack = f.level >= 2
		return err
	}
	err := gzfile.Read(f.path, func(r *bufio.Reader) error {
		h, err := walk(r, start, func(e *events.Event) error { return log.Add(ctx, e) },
			func(ref events.SealedRef, sealed []byte) error { return values.Import(ctx, ref, sealed, under...) })
		if err == nil && h.Cursor != f.header.Cursor {
			return errors.New("the file has changed since it was checked")
		}
		return err
	})
	if err != nil {
		return err
	}
	restored := []*events.Event{{Data: &events.LogRestored{Taken: f.Taken}}}
	if err := decide.Stamp(restored, runner.API, f.header.Cursor.Position, time.Now().UTC()); err != nil {
		return err
	}
	if err := log.Add(ctx, restored[0]); err != nil {
		return err
	}
	return log.Flush(ctx)
}

// begin sets the marker, and clears what an earlier try left.
func begin(ctx context.Context, js jetstream.JetStream, replicas int) error {
	unfinished, err := exists(ctx, js, marker)
	if err != nil {
		return err
	}
	if unfinished {
		if err := js.DeleteStream(ctx, vault.StreamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return eventlog.Erase(ctx, js)
	}
	for _, name := range []string{eventlog.StreamName, vault.StreamName} {
		if taken, err := exists(ctx, js, name); err != nil {
			return err
		} else if taken {
			return errors.New("a log is there already, and a restore overwrites nothing: use a new data folder, or NATS on empty storage")
		}
	}
	_, err = streams.Open(ctx, js, jetstream.StreamConfig{Name: marker, Replicas: replicas})
	return err
}

// Finished returns an error if a restore is under way or was cut short. A hub
// must not start on part of a log.
func Finished(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	unfinished, err := exists(ctx, js, marker)
	if unfinished {
		return errors.New("a restore of this hub has not finished: wait for `pennant restore`, or run it again")
	}
	return err
}

func exists(ctx context.Context, js jetstream.JetStream, stream string) (bool, error) {
	switch _, err := js.Stream(ctx, stream); {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("ask NATS for its streams: %w", err)
	}
	return true, nil
}
