package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

var natsServers = []string{"nats-1", "nats-2", "nats-3"}

// fault breaks something, and later mends it.
type fault struct {
	kind, target string
	do, undo     func(context.Context) error
	// least is how long the fault lasts at least.
	least time.Duration
}

func killing(kind string, boxes ...*box) fault {
	f := fault{kind: kind}
	for _, b := range boxes {
		f.target += " " + b.name
	}
	each := func(act func(*box, context.Context) error) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			for _, b := range boxes {
				err = errors.Join(err, act(b, ctx))
			}
			return err
		}
	}
	f.do, f.undo = each((*box).kill), each((*box).start)
	return f
}

func pausing(kind string, b *box) fault {
	return fault{kind: kind, target: " " + b.name, do: b.pause, undo: b.unpause}
}

// A lane is a list of kinds of fault, each of which picks its target. A lane has
// one fault at a time, and the lanes run side by side.
type lane []func(*rand.Rand) fault

func (f *fleet) lanes() []lane {
	services := slices.Concat([]string{"api-1", "api-2", "members-1", "members-2"}, deciderProcesses)
	service := func(r *rand.Rand) *box { return f.boxes[services[r.IntN(len(services))]] }
	server := func(i int) *box { return f.boxes[natsServers[i%len(natsServers)]] }
	return []lane{{
		func(r *rand.Rand) fault { return killing("kill a service", service(r)) },
		func(r *rand.Rand) fault { return pausing("pause a service", service(r)) },
	}, {
		func(r *rand.Rand) fault { return f.partitioning(server(r.IntN(3))) },
		func(r *rand.Rand) fault { return killing("kill a NATS server", server(r.IntN(3))) },
		func(r *rand.Rand) fault { return pausing("pause a NATS server", server(r.IntN(3))) },
		func(r *rand.Rand) fault {
			i := r.IntN(3)
			return killing("kill two NATS servers", server(i), server(i+1))
		},
	}, {
		func(r *rand.Rand) fault {
			m := f.members[r.IntN(len(f.members))]
			return fault{kind: "cut an agent off", target: " " + m.Name, do: m.link.cut, undo: m.link.mend}
		},
		func(r *rand.Rand) fault {
			m := f.members[r.IntN(len(f.members))]
			return fault{kind: "kill an agent", target: " " + m.Name,
				do:   func(context.Context) error { m.agent.Kill(); return nil },
				undo: func(context.Context) (err error) { m.agent, err = m.agent.Again(); return err }}
		},
	}}
}

// inflict does a number of faults, and counts them by kind. The seed fixes each
// lane's faults and their lengths, but not how the lanes fall against each other.
func (f *fleet) inflict(t *testing.T, total int, seed uint64) map[string]int {
	var mu sync.Mutex
	counts := map[string]int{}
	var running sync.WaitGroup
	lanes := f.lanes()
	for i, kinds := range lanes {
		running.Go(func() {
			r := rand.New(rand.NewPCG(seed, uint64(i)))
			for n := 0; n*len(lanes)+i < total && !t.Failed(); n++ {
				next := kinds[n%len(kinds)](r)
				length := next.least + 500*time.Millisecond + time.Duration(r.Int64N(int64(4*time.Second)))
				t.Logf("%s %s for %s:%s", time.Now().Format(time.StampMilli), next.kind, length.Round(100*time.Millisecond), next.target)
				if err := f.suffer(t.Context(), next, length); err != nil {
					t.Errorf("%s (%s): %v", next.kind, next.target, err)
				}
				mu.Lock()
				counts[next.kind]++
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return counts
}

// suffer does one fault, and waits until a rollout has moved since, so that the
// next fault too meets a fleet at work.
func (f *fleet) suffer(ctx context.Context, next fault, length time.Duration) error {
	if err := next.do(ctx); err != nil {
		return err
	}
	sleep(ctx, length)
	if err := next.undo(ctx); err != nil {
		return err
	}
	before := f.witness.seen()
	return rig.Poll(ctx, func() error {
		if f.witness.seen() == before {
			return errors.New("no member has been updated since the fault ended")
		}
		return nil
	})
}
