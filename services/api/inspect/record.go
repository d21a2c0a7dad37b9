package inspect

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// A user's reads of the same thing make one entry in the log in each period.
	period = time.Hour
	// The reads of one command are gathered into one event, and commits keep a distance.
	gather, commitDistance = time.Second, 10 * time.Second
	// maxSubjects bounds the pairs of resource and namespace that one user adds to the log
	// in a period. Further reads are recorded as if they were of all namespaces.
	maxSubjects = 500
	// lastWrite is how long a hub that is stopping tries to record what is left.
	lastWrite = 3 * time.Second
)

// subject is what a read is of, on any cluster.
type subject struct{ resource, namespace string }

// uses holds, by user and subject, a set of clusters.
type uses map[string]map[subject]map[string]bool

func (u uses) add(user string, of subject, cluster string) {
	if u[user] == nil {
		u[user] = map[subject]map[string]bool{}
	}
	if u[user][of] == nil {
		u[user][of] = map[string]bool{}
	}
	u[user][of][cluster] = true
}

// events returns an event for each user.
func (u uses) events() (commit []*events.Event) {
	for _, user := range state.SortedKeys(u) {
		data := new(events.MembersRead)
		for of, clusters := range u[user] {
			data.Reads = append(data.Reads, events.MemberRead{Resource: of.resource, Namespace: of.namespace, Clusters: slices.Sorted(maps.Keys(clusters))})
		}
		slices.SortFunc(data.Reads, func(a, b events.MemberRead) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource, b.Resource))
		})
		commit = append(commit, &events.Event{Author: user, Data: data})
	}
	return commit
}

// recorder writes to the log who read what.
type recorder struct {
	runner rpc.Hub
	news   wake.Signal

	mu sync.Mutex
	// seen holds the reads since the period began, and unwritten those that the log lacks.
	began           time.Time
	seen, unwritten uses
}

func newRecorder(r rpc.Hub) *recorder {
	return &recorder{runner: r, news: wake.New(), unwritten: uses{}}
}

// note takes a read that a member has answered.
func (r *recorder) note(user string, read access.MemberRead, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.began) >= period {
		r.began, r.seen = now, uses{}
	}
	of := subject{read.Resource, read.Namespace}
	if r.seen[user][of] == nil && len(r.seen[user]) >= maxSubjects {
		of.namespace = ""
	}
	if !r.seen[user][of][read.Cluster] {
		r.seen.add(user, of, read.Cluster)
		r.unwritten.add(user, of, read.Cluster)
		r.news.Send()
	}
}

func (r *recorder) run(ctx context.Context) error {
	// Writes outlast ctx, since one that is cut off may be in the log, and would be made again.
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastWrite, cancel) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !r.news.Wait(ctx) {
			return
		}
		select {
		case <-time.After(gather):
			r.write(writing)
		case <-ctx.Done():
		}
	}, commitDistance)
	r.write(writing)
	return ctx.Err()
}

// write appends what the log lacks, and keeps it for another try if that fails.
func (r *recorder) write(ctx context.Context) {
	r.mu.Lock()
	taken := r.unwritten
	r.unwritten = uses{}
	r.mu.Unlock()
	if len(taken) == 0 {
		return
	}
	seq, err := r.runner.Submit(ctx, func(s *state.State) ([]*events.Event, error) {
		commit := taken.events()
		// A log at level 1 has no such event. The hub's own output is the record then.
		if s.Features.Admit(commit) != nil {
			return nil, nil
		}
		return commit, nil
	})
	if err == nil || seq != 0 {
		return
	}
	slog.Warn("cannot record users' reads of members in the log yet", "err", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	for user, subjects := range taken {
		for of, clusters := range subjects {
			for cluster := range clusters {
				r.unwritten.add(user, of, cluster)
			}
		}
	}
	r.news.Send()
}
