package bus

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

const (
	// A NATS server that finds its disk full stops storing until it is restarted,
	// so every write leaves this much free. It covers a block that NATS rewrites.
	floor = 8 << 20
	// reserve is what a user's write leaves free. The hub's own services may use
	// the difference, to finish rollouts and to record the members' health.
	reserve = 32 << 20
)

// ErrFull marks a write that was refused for lack of space.
var ErrFull = errors.New("the hub's disk is full")

// room accounts for the writes that the free space does not show yet.
type room struct {
	mu sync.Mutex
	// inFlight is the size of the writes that have been admitted and have not ended.
	inFlight uint64
	// external is what most external servers had free when they were last asked,
	// less what has been written since. It is nil until they have answered.
	external *uint64
}

func (r *room) surveyed(answers []Storage, servers int) {
	var free []uint64
	for _, s := range answers {
		free = append(free, s.Free)
	}
	slices.Sort(free)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.external = &free[len(free)-1-servers/2]
}

// Reserve refuses a write that would take size bytes too many. Otherwise it sets
// that space aside until release is called.
func (b *Bus) Reserve(size int, forUser bool) (release func(), err error) {
	taken, keep := uint64(size), uint64(floor)
	if forUser {
		keep = reserve
	}
	b.room.mu.Lock()
	defer b.room.mu.Unlock()
	need := keep + taken + b.room.inFlight
	if free, remedy, known := b.free(); known && free < need {
		return nil, fmt.Errorf("%w: %d MiB are free and the write needs %d; %s", ErrFull, free>>20, (need+1<<20-1)>>20, remedy)
	}
	b.room.inFlight += taken
	return func() {
		b.room.mu.Lock()
		defer b.room.mu.Unlock()
		b.room.inFlight -= taken
		if free := b.room.external; free != nil {
			*free -= min(*free, taken)
		}
	}, nil
}

func (b *Bus) free() (free uint64, remedy string, known bool) {
	if b.server != nil {
		free, err := FreeSpace(b.options.StoreDir)
		return free, "writes resume when there is room", err == nil
	}
	if b.room.external == nil {
		return 0, "", false
	}
	return *b.room.external, "give the NATS servers more room, and restart them one at a time so that they use it", true
}

// Room returns an error while there is no room for even a small write of a user's.
func (b *Bus) Room() error {
	release, err := b.Reserve(0, true)
	if err == nil {
		release()
	}
	return err
}

// HasRoom reports whether a hub could take writes on the disk that holds dir.
func HasRoom(dir string) bool {
	free, err := FreeSpace(dir)
	return err != nil || free >= reserve
}
