package bus

import (
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// WatchHeartbeats returns a function that says when a cluster's agent was last
// heard since this call, or gives the zero time. Heartbeats are not in the log,
// so a process that shows them listens for itself.
func (b *Bus) WatchHeartbeats() (lastHeard func(cluster string) time.Time, err error) {
	var mu sync.Mutex
	heard := map[string]time.Time{}
	for _, kind := range []wire.Kind{wire.KindHello, wire.KindHeartbeat} {
		_, err := b.Fleet.Subscribe(wire.RequestsOf(kind), func(msg *nats.Msg) {
			if request, ok := wire.ParseRequest(msg.Subject); ok {
				mu.Lock()
				defer mu.Unlock()
				heard[request.Cluster] = time.Now()
			}
		})
		if err != nil {
			return nil, fmt.Errorf("listen to heartbeats: %w", err)
		}
	}
	return func(cluster string) time.Time {
		mu.Lock()
		defer mu.Unlock()
		return heard[cluster]
	}, nil
}
