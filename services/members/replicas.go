package members

import (
	"crypto/rand"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// Beacons travel in the hub's own account, outside the log.
	aliveSubject = "members.alive"
	goneSubject  = "members.gone"
	// missedBeacons is how many ticks a replica may be silent before its
	// clusters go to the others.
	missedBeacons = 3
)

// replicas knows the running members services, and shares clusters among them
// by rendezvous hashing, which moves few when one comes or goes.
type replicas struct {
	conn *nats.Conn
	self string
	// changed says that clusters may have moved.
	changed wake.Signal

	mu sync.Mutex
	// others counts the ticks since each other replica was heard.
	others map[string]int
}

func newReplicas(conn *nats.Conn) *replicas {
	return &replicas{conn: conn, self: rand.Text(), changed: wake.New(), others: map[string]int{}}
}

func (r *replicas) join() (leave func(), err error) {
	beacons, err := r.conn.Subscribe("members.*", r.hear)
	if err != nil {
		return nil, err
	}
	r.send(aliveSubject)
	return func() {
		_ = beacons.Unsubscribe()
		r.send(goneSubject)
	}, nil
}

// send may fail while NATS is away, and then the others should go on without us.
func (r *replicas) send(subject string) { _ = r.conn.Publish(subject, []byte(r.self)) }

func (r *replicas) hear(msg *nats.Msg) {
	id := string(msg.Data)
	if id == r.self {
		return
	}
	r.mu.Lock()
	_, known := r.others[id]
	r.others[id] = 0
	if msg.Subject == goneSubject {
		delete(r.others, id)
	}
	r.mu.Unlock()
	if !known {
		r.send(aliveSubject)
	}
	if !known || msg.Subject == goneSubject {
		r.changed.Send()
	}
}

func (r *replicas) tick() {
	r.send(aliveSubject)
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.others {
		r.others[id]++
		if r.others[id] > missedBeacons {
			delete(r.others, id)
			r.changed.Send()
		}
	}
}

// serves reports whether a cluster is this replica's.
func (r *replicas) serves(cluster string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := xxhash.Sum64String(r.self + cluster)
	for id := range r.others {
		if xxhash.Sum64String(id+cluster) > own {
			return false
		}
	}
	return true
}
