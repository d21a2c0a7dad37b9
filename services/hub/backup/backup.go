// Package backup copies a running hub to a file, and that file to a new hub.
//
// A backup is lines of JSON: a header, the checkpoint with which history starts
// if it was compacted, every event as a structured CloudEvent, the encrypted
// secret values, and an end. It holds none of the hub's keys.
package backup

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const (
	// plainFormat is that of a log at feature level 1, which v0.1.0 can restore.
	plainFormat = "pennant-backup/1"
	// format may begin with a checkpoint, and has its large events packed.
	format = "pennant-backup/2"
)

// Header is a backup's first line.
type Header struct {
	Format  string    `json:"format"`
	Release string    `json:"release"`
	Taken   time.Time `json:"taken"`
	// Cursor is where the backup's events end.
	Cursor events.Cursor `json:"cursor"`
	// Keys is the id of the key for secret values that was in use.
	Keys string `json:"keys"`
	// Damage, if set, is why the backup holds the hub's state and none of its history.
	Damage string `json:"damage,omitempty"`

	// further holds the keys that the end names, once the backup has been read.
	further []string
}

// record is a line that is neither the header nor an event.
type record struct {
	Ref    events.SealedRef `json:"ref,omitempty"`
	Sealed []byte           `json:"sealed,omitempty"`
	End    bool             `json:"end,omitempty"`
	// Keys, at the end, has the ids of further keys that some values are sealed under.
	Keys []string `json:"keys,omitempty"`
	// Error is why the hub could not finish.
	Error string `json:"error,omitempty"`
}

// Download asks a hub for a backup, which starts with its Header.
var Download = rpc.Endpoint[struct{}, Header]{
	Path: "/pennant/backup", Params: rpc.NoParams,
	Needs: func(struct{}) []query.Permission {
		need := query.OnLog("get", "")
		need.Subresource = "backup"
		return []query.Permission{need}
	},
}

// Damage is what keeps a hub from being backed up in the usual way.
type Damage struct {
	// History is why some events cannot be read. The state in memory is then all there is.
	History error
	// Values, if set, reads the secret values that are left, in the vault's stead.
	Values func(each func(events.SealedRef, []byte) error) error
}

// Route serves [Download].
func Route(r *runner.Runner, v *vault.Vault, keys *pki.Keys, inspect func(context.Context) Damage) rpc.Route {
	return Download.Stream(func(ctx context.Context, _ struct{}, w http.ResponseWriter) error {
		if err := r.Sync(ctx); err != nil {
			return apierrors.NewServiceUnavailable(err.Error())
		}
		w.Header().Set("Content-Type", "application/jsonl")
		// Only a client that has gone makes these writes fail.
		out := bufio.NewWriterSize(w, 64<<10)
		if err := write(ctx, out, r, v, keys, inspect(ctx)); err != nil {
			_ = json.NewEncoder(out).Encode(record{Error: err.Error()})
		}
		_ = out.Flush()
		return nil
	})
}

func write(ctx context.Context, w io.Writer, r *runner.Runner, v *vault.Vault, keys *pki.Keys, damage Damage) (err error) {
	// A value is stored before any event refers to it, so none is missed.
	c := Contents{Keys: keys, Values: func(each func(events.SealedRef, []byte) error) error { return v.Export(ctx, each) }}
	if damage.Values != nil {
		c.Values = damage.Values
	}
	if damage.History != nil {
		c.Damage = damage.History.Error()
		c.takeState(r)
	} else {
		err = c.takeHistory(ctx, r)
	}
	if err != nil {
		return err
	}
	return Write(w, c)
}

func (c *Contents) takeHistory(ctx context.Context, r *runner.Runner) error {
	start, err := r.Log.Base(ctx)
	if err != nil {
		return err
	}
	// After this the fold is not behind the start of history.
	if err := r.Sync(ctx); err != nil {
		return err
	}
	c.Cursor, c.Pack = r.Cursor(), r.Packs()
	c.Events = r.Log.Read(ctx, 1, c.Cursor.Seq)
	if start != nil {
		c.Base, err = checkpoint.OfBase(ctx, start)
		c.Events = r.Log.Read(ctx, start.Seq+1, c.Cursor.Seq)
	}
	return err
}

func (c *Contents) takeState(r *runner.Runner) {
	c.Base = r.Copy()
	c.Cursor, c.Events = c.Base.Cursor, func(func(*events.Event, error) bool) {}
}

// Contents is what a backup is made of.
type Contents struct {
	Keys *pki.Keys
	// Base is the state with which history starts, or nil if it starts with event 1.
	Base *state.State
	// Events are those after Base, if any, and Cursor is where they end.
	Events iter.Seq2[*events.Event, error]
	Cursor events.Cursor
	// Values passes on each secret value as it is stored.
	Values func(each func(events.SealedRef, []byte) error) error
	// Pack makes a smaller backup, which v0.1.0 cannot read. A Base implies it.
	Pack bool
	// Damage goes into the header.
	Damage string
}

// Write writes a backup, without the compression of its file.
func Write(w io.Writer, c Contents) error {
	keys := c.Keys.Ring()
	h := Header{Format: plainFormat, Release: version.Release, Taken: time.Now().UTC(), Cursor: c.Cursor, Keys: keys.InUse(pki.Values).ID, Damage: c.Damage}
	appendLine := packed.AppendLine
	if c.Pack || c.Base != nil {
		h.Format, appendLine = format, new(packed.Series).AppendLine
	}
	encoder := json.NewEncoder(w)
	if err := encoder.Encode(h); err != nil {
		return err
	}
	if c.Base != nil {
		start := checkpoint.StartOf(c.Base)
		if err := checkpoint.Export(w, start.Origin, start.Checkpoint); err != nil {
			return err
		}
	}
	var line []byte
	for e, err := range c.Events {
		if err == nil {
			line = appendLine(line[:0], e)
			_, err = w.Write(line)
		}
		if err != nil {
			return err
		}
	}
	end := record{End: true}
	if err := c.Values(func(ref events.SealedRef, sealed []byte) error {
		// A rotation may take a step while the backup is being written.
		key := vault.SealedUnder(slices.Concat(keys.Accepted(pki.Values), c.Keys.Ring().Accepted(pki.Values)), ref, sealed)
		if key != nil && key.ID != h.Keys && !slices.Contains(end.Keys, key.ID) {
			end.Keys = append(end.Keys, key.ID)
		}
		return encoder.Encode(record{Ref: ref, Sealed: sealed})
	}); err != nil {
		return err
	}
	return encoder.Encode(end)
}
