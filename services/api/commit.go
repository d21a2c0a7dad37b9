package api

import (
	"bytes"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// What one shared append holds at most.
const (
	groupWrites = 256
	groupBytes  = 8 << 20
)

// committer appends transactions one after another. Single writes that have
// piled up meanwhile share an append, and so a sync of the disk.
type committer struct {
	runner *runner.Runner
	vault  *vault.Vault
	queue  chan *proposal
}

type proposal struct {
	ctx  context.Context
	tx   *transaction
	seq  uint64
	err  error
	done chan struct{}
}

func newCommitter(r *runner.Runner, v *vault.Vault) *committer {
	return &committer{runner: r, vault: v, queue: make(chan *proposal, groupWrites)}
}

// commit returns once the transaction is on disk and folded, with its last
// sequence. If it has no events, that is the sequence at which it was checked.
func (c *committer) commit(ctx context.Context, tx *transaction) (uint64, error) {
	if err := c.vault.Store(ctx, tx.values()); err != nil {
		return 0, apierrors.NewServiceUnavailable(err.Error())
	}
	p := &proposal{ctx: ctx, tx: tx, done: make(chan struct{})}
	select {
	case c.queue <- p:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case <-p.done:
		return p.seq, p.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (c *committer) run(ctx context.Context) error {
	var waiting []*proposal
	for ctx.Err() == nil {
		if len(waiting) == 0 {
			select {
			case p := <-c.queue:
				waiting = append(waiting, p)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for len(c.queue) > 0 && len(waiting) < groupWrites {
			waiting = append(waiting, <-c.queue)
		}
		n := independent(waiting)
		if n < c.runner.Log.BatchFrom() {
			n = 1
		}
		c.append(ctx, waiting[:n])
		clear(waiting[:n])
		waiting = waiting[n:]
	}
	return ctx.Err()
}

// independent counts the leading proposals that can be checked against one
// state: single writes to different objects.
func independent(proposals []*proposal) int {
	keys, size := map[events.Key]bool{}, 0
	for i, p := range proposals {
		if len(p.tx.changes) != 1 || p.tx.request != nil || size > groupBytes {
			return i
		}
		for key, change := range p.tx.changes {
			if keys[key] || change.holder() || change.checkedAgainstOthers() {
				return i
			}
			keys[key] = true
			if change.record != nil {
				size += 2 * len(change.record.Data)
			}
		}
	}
	return len(proposals)
}

// checkedAgainstOthers is true of sequences and of placements with dependencies.
func (c *change) checkedAgainstOthers() bool {
	if _, isPlacement := c.key.Placement(); isPlacement {
		return c.record != nil && bytes.Contains(c.record.Data, []byte(`"dependsOn"`))
	}
	return c.key.Group() == pennant.Group
}

// combine returns the events of the proposals that hold in s, and gives the
// others their error. It sets ends to the number of events up to and including each one's.
func combine(s *state.State, group []*proposal, ends []int) (commit []*events.Event) {
	clusters := 0
	for i, p := range group {
		var own []*events.Event
		if p.tx.clustersAhead, p.err = clusters, p.ctx.Err(); p.err == nil {
			own, p.err = p.tx.events(s)
		}
		p.tx.appended = len(own) > 0
		if p.tx.appended {
			commit, clusters = append(commit, own...), clusters+p.tx.clustersAdded
		}
		ends[i] = len(commit)
	}
	return commit
}

func (c *committer) append(ctx context.Context, group []*proposal) {
	ends := make([]int, len(group))
	var checked uint64
	last, err := c.runner.Writer(runner.API).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		checked = s.Cursor.Seq
		return combine(s, group, ends), nil
	})
	for i, p := range group {
		if p.err == nil && err != nil {
			p.err = apierrors.NewServiceUnavailable(err.Error())
		}
		p.seq = max(last, checked) - uint64(ends[len(ends)-1]-ends[i])
		close(p.done)
	}
}
