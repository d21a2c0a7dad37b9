// Package backup copies a running hub to a file, and that file to a new hub.
//
// A backup is lines of JSON: a header, every event of the log as a structured
// CloudEvent, the encrypted secret values, and an end. It holds none of the
// hub's keys.
package backup

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const format = "pennant-backup/1"

// Header is a backup's first line.
type Header struct {
	Format  string    `json:"format"`
	Release string    `json:"release"`
	Taken   time.Time `json:"taken"`
	// Cursor is where the backup's events end.
	Cursor events.Cursor `json:"cursor"`
	// Keys identifies the keys that the hub needs, and gives away nothing of them.
	Keys string `json:"keys"`
}

// record is a line that is neither the header nor an event.
type record struct {
	Ref    events.SealedRef `json:"ref,omitempty"`
	Sealed []byte           `json:"sealed,omitempty"`
	End    bool             `json:"end,omitempty"`
	// Error is why the hub could not finish.
	Error string `json:"error,omitempty"`
}

func fingerprint(keys *pki.Keys) string {
	return hex.EncodeToString(keys.Secret("backup fingerprint")[:8])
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

// Route serves [Download].
func Route(r *runner.Runner, v *vault.Vault, keys *pki.Keys) rpc.Route {
	return Download.Stream(func(ctx context.Context, _ struct{}, w http.ResponseWriter) error {
		if err := r.Sync(ctx); err != nil {
			return apierrors.NewServiceUnavailable(err.Error())
		}
		w.Header().Set("Content-Type", "application/jsonl")
		// Only a client that has gone makes these writes fail.
		out := bufio.NewWriterSize(w, 64<<10)
		if err := write(ctx, out, r, v, keys); err != nil {
			_ = json.NewEncoder(out).Encode(record{Error: err.Error()})
		}
		_ = out.Flush()
		return nil
	})
}

func write(ctx context.Context, w io.Writer, r *runner.Runner, v *vault.Vault, keys *pki.Keys) error {
	encoder := json.NewEncoder(w)
	h := Header{Format: format, Release: version.Release, Taken: time.Now().UTC(), Cursor: r.Cursor(), Keys: fingerprint(keys)}
	if err := encoder.Encode(h); err != nil {
		return err
	}
	if err := r.Log.Export(ctx, w, 1, h.Cursor.Seq); err != nil {
		return err
	}
	// A value is stored before any event refers to it, so none is missed.
	if err := v.Export(ctx, func(ref events.SealedRef, sealed []byte) error {
		return encoder.Encode(record{Ref: ref, Sealed: sealed})
	}); err != nil {
		return err
	}
	return encoder.Encode(record{End: true})
}
