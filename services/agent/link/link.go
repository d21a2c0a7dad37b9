package link

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/relay"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const (
	// The hub is tried eagerly at first, since most outages are restarts.
	eagerFor   = 15 * time.Second
	eagerPause = 100 * time.Millisecond
	calmPause  = 1500 * time.Millisecond
	minSpread  = 300 * time.Millisecond
	// unknownSpread stands in until a hub has said how large its fleet is.
	unknownSpread = 20 * time.Second
)

// Options set up a [Link].
type Options struct {
	// Join is the content of a join file. It may be nil once Store holds an identity.
	Join  []byte
	Store IdentityStore
	// Log defaults to slog.Default.
	Log *slog.Logger
	// Release and Features default to this binary's.
	Release  string
	Features []events.Feature
	// Try makes the dry runs that plans ask for. Without it, the agent answers none.
	Try func(context.Context, wire.Trial) wire.Tried
	// Read answers users' reads of the member. Without it, the agent answers none.
	Read relay.Handler
}

// Link is an agent's connection to its hub. It implements [Hub].
type Link struct {
	options Options
	keys    *keyring
	outbox  *outbox
	copies  *copies
	// id tells this run of the agent from any other with the same key.
	id string

	joined   atomic.Bool
	session  atomic.Pointer[session]
	claiming sync.Mutex

	// These belong to Run.
	spread time.Duration
	// whole is set while the member has had all that the stream has brought.
	whole     bool
	complaint string
}

// New reads the join file and the stored identity. It needs no hub.
func New(ctx context.Context, o Options) (*Link, error) {
	if o.Log == nil {
		o.Log = slog.Default()
	}
	if o.Release == "" {
		o.Release = version.Release
	}
	if o.Features == nil {
		o.Features = events.Features()
	}
	keys, err := openKeyring(ctx, o.Store, o.Join)
	if err != nil {
		return nil, err
	}
	l := &Link{options: o, keys: keys, outbox: newOutbox(), copies: newCopies(), id: rand.Text()[:12]}
	l.joined.Store(keys.Current != nil)
	return l, nil
}

// Joined reports whether a hub has ever accepted this agent, in this run or an earlier one.
func (l *Link) Joined() bool { return l.joined.Load() }

// Run keeps member up to date until ctx ends. It outlasts every fault of the
// hub and the network, and logs each new one once. It fails only if the agent
// has never joined and the hub refuses its token.
func (l *Link) Run(ctx context.Context, member Member) error {
	down, refused := time.Now(), false
	for busy := 0; ; {
		s, err := l.connect(ctx)
		if err == nil {
			err = l.serve(s, member)
			down, busy = time.Now(), 0
		} else if errors.Is(err, errBusy) {
			busy++
		}
		if ctx.Err() != nil {
			return nil
		}
		// A server that is shutting down refuses too, so once is not enough.
		if refused && errors.Is(err, errRefused) && l.keys.Current == nil {
			return err
		}
		refused = errors.Is(err, errRefused)
		l.complain(err)
		pause := eagerPause
		if time.Since(down) > eagerFor || refused {
			pause = calmPause
		}
		if !sleep(ctx, pause+mathrand.N(l.window(busy))) {
			return nil
		}
	}
}

// window returns the time over which to spread the next try. It grows each
// time that the hub was too busy, as far as the fleet's size calls for.
func (l *Link) window(busy int) time.Duration {
	if l.spread == 0 {
		return min(minSpread<<min(2*busy, 8), unknownSpread)
	}
	// A few agents fail once in any rush, and the whole fleet is back only when they are.
	return max(l.spread<<min(max(busy-1, 0), 2), minSpread)
}

// serve runs one connection, and returns why it ended.
func (l *Link) serve(s *session, member Member) error {
	f, err := newFollower(l, s, member)
	if err == nil {
		err = l.serveTrials(s)
	}
	if err == nil && l.options.Read != nil {
		err = relay.Serve(s.ctx, s.conn, s.agent, l.options.Read)
	}
	if err != nil {
		s.close(err)
		return err
	}
	l.session.Store(s)
	var workers sync.WaitGroup
	workers.Go(func() { l.sendReports(s) })
	workers.Go(func() { l.sendCopies(s) })
	workers.Go(f.sendHeartbeats)
	s.close(f.run())
	workers.Wait()
	return context.Cause(s.ctx)
}

// complain logs a trouble unless it is the one before. nil says that it is over.
func (l *Link) complain(err error) {
	switch {
	case err == nil && l.complaint != "":
		l.complaint = ""
		l.options.Log.Info("following the hub again")
	case err != nil && !errors.Is(err, errRenewalDue) && err.Error() != l.complaint:
		l.complaint = err.Error()
		l.options.Log.Warn("not following the hub; what is placed stays", "why", err)
	}
}

// Report implements [Hub].
func (l *Link) Report(report events.MemberReport) { l.outbox.add(report) }

// Claimed implements [Hub]. It fails while the hub is away or holds the cluster.
func (l *Link) Claimed(ctx context.Context, placement events.PlacementID, keys []events.Key) ([]events.Key, error) {
	answer, err := l.askClaims(ctx, wire.Claims{Placement: placement, Keys: keys})
	return answer.Keys, err
}

// Agreed implements [Hub]. It also fails while the hub is deciding on either placement.
func (l *Link) Agreed(ctx context.Context, owner, rival events.PlacementID, keys []events.Key) (map[events.Key]events.Digest, error) {
	answer, err := l.askClaims(ctx, wire.Claims{Placement: owner, Rival: rival, Keys: keys})
	return answer.Agreed, err
}

func (l *Link) askClaims(ctx context.Context, question wire.Claims) (wire.Claims, error) {
	l.claiming.Lock()
	defer l.claiming.Unlock()
	s := l.session.Load()
	if s == nil {
		return wire.Claims{}, errors.New("not connected to the hub")
	}
	all := wire.Claims{Agreed: map[events.Key]events.Digest{}}
	for some := range slices.Chunk(question.Keys, wire.MaxAsked) {
		question.Keys = some
		answer, err := ask[wire.Claims](ctx, s, wire.KindClaims, question)
		if err != nil {
			return wire.Claims{}, err
		}
		all.Keys = append(all.Keys, answer.Keys...)
		maps.Copy(all.Agreed, answer.Agreed)
	}
	return all, nil
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
