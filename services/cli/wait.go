package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

const (
	// keysPerQuery keeps a query within the size that a hub reads.
	keysPerQuery = 1000
	// listedWaits is the most placements whose progress is shown one by one.
	listedWaits = 10
)

// waiter follows placements until their members have what was published.
type waiter struct {
	app *App
	hub query.Source
	// namespace is set if the user may see no more than that.
	namespace string
	// deleting is set if the objects were deleted, and so may be missed.
	deleting bool
	pending  []events.PlacementID
	total    int
	// shown holds each pending placement's last line; the empty id has the count's.
	shown map[events.PlacementID]string
}

func (a *App) awaitObjects(ctx context.Context, keys []events.Key, namespace string, timeout time.Duration, deleting bool) error {
	hub, err := a.Hub()
	if err != nil {
		return err
	}
	w := &waiter{app: a, hub: hub, deleting: deleting, shown: map[events.PlacementID]string{}}
	if err = w.find(ctx, keys); apierrors.IsForbidden(err) {
		if i := slices.IndexFunc(keys, func(key events.Key) bool { return key.Namespace() != "" }); i >= 0 {
			namespace = keys[i].Namespace()
		}
		a.Progress("you may not list all placements, so this waits only for those in %s", namespace)
		w.namespace = namespace
		err = w.find(ctx, keys)
	}
	if err != nil {
		return fmt.Errorf("the change is stored, but cannot be waited for: %w", err)
	}
	if w.total == 0 && !deleting {
		return errors.New("the objects are stored, but no placement carries any of them, so no cluster will get them")
	}
	if w.total == 0 {
		a.Progress("no placement carries these objects, so there is nothing to wait for")
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	return w.run(ctx)
}

func (w *waiter) find(ctx context.Context, keys []events.Key) error {
	for some := range slices.Chunk(keys, keysPerQuery) {
		ids, err := queries.Concerned.Ask(ctx, w.hub, queries.ConcernedRequest{Namespace: w.namespace, Keys: some})
		if err != nil {
			return err
		}
		w.pending = append(w.pending, ids...)
	}
	slices.Sort(w.pending)
	w.pending = slices.Compact(w.pending)
	w.total = len(w.pending)
	return nil
}

// hopeless is the error of a wait that only another change could end.
type hopeless struct{ why string }

func (h hopeless) Error() string { return h.why }

func (w *waiter) run(ctx context.Context) error {
	for start := time.Now(); ; {
		err := w.poll(ctx)
		switch {
		case len(w.pending) == 0 || errors.As(err, new(hopeless)) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return err
		case err != nil && ctx.Err() == nil:
			w.show("", "waiting for the hub: "+err.Error())
		}
		// The pause grows with the wait, so it adds a tenth at most.
		select {
		case <-ctx.Done():
			return w.giveUp(context.Cause(ctx))
		case <-time.After(min(5*time.Millisecond+time.Since(start)/10, time.Second)):
		}
	}
}

func (w *waiter) poll(ctx context.Context) error {
	var pending []events.PlacementID
	for some := range slices.Chunk(w.pending, query.PlacementsPerPage) {
		summaries, err := queries.Summaries.Ask(ctx, w.hub, queries.SummariesRequest{Namespace: w.namespace, Placements: some})
		if err != nil {
			return err
		}
		for _, id := range some {
			i := slices.IndexFunc(summaries, func(sum status.Summary) bool { return sum.Placement == id })
			switch {
			case i < 0 && !w.deleting:
				return hopeless{string(id) + " was deleted during the wait"}
			case i < 0:
				w.show(id, string(id)+": removed")
				continue
			case summaries[i].Health == status.Kept:
				w.show(id, fmt.Sprintf("%s: removed, but for %s; see pennant kept %[1]s", id, prose.Count(summaries[i].Kept, "kept object")))
				continue
			case summaries[i].RolledBack:
				return hopeless{"the newest revision was rolled back: " + describeSummary(summaries[i])}
			case summaries[i].Blocked != "":
				return hopeless{fmt.Sprintf("the change is stored, but %s cannot ship it: %s", id, summaries[i].Blocked)}
			case len(summaries[i].Absent) > 0 && !w.deleting:
				return hopeless{fmt.Sprintf("the change is stored, but %s names an object that the hub lacks: %s", id, strings.Join(summaries[i].Absent, "; "))}
			case !summaries[i].Available() || summaries[i].RemovalHeld:
				pending = append(pending, id)
			}
			w.show(id, describeSummary(summaries[i]))
		}
	}
	w.pending = pending
	if w.total > listedWaits {
		w.show("", fmt.Sprintf("%d of %d placements are done", w.total-len(pending), w.total))
	}
	return nil
}

// show prints a line if it is news.
func (w *waiter) show(id events.PlacementID, line string) {
	if w.shown[id] != line && (id == "" || w.total <= listedWaits) {
		w.app.Progress("%s", line)
	}
	w.shown[id] = line
}

func (w *waiter) giveUp(cause error) error {
	var lines strings.Builder
	for _, id := range w.pending[:min(len(w.pending), listedWaits)] {
		lines.WriteString("\n" + cmp.Or(w.shown[id], string(id)))
	}
	return fmt.Errorf("%w with %s not done; the change is stored, and goes on without this command%s", cause, prose.Count(len(w.pending), "placement"), lines.String())
}
