package bus

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// surveyInterval is how often the hub asks external servers how they are.
const surveyInterval = 3 * time.Second

// errEnough ends askServers early, once the answers so far settle the question.
var errEnough = errors.New("enough servers have answered")

// ConfirmLeader returns nil if most servers still follow the leader that has
// just described a stream. No other leader can then have acknowledged a write
// before that description was asked for. NATS makes no such check: a leader
// that is cut off from the others goes on answering for up to 20 s.
func (b *Bus) ConfirmLeader(ctx context.Context, stream *jetstream.ClusterInfo) error {
	if stream.LeaderSince == nil {
		return errors.New("it has no leader")
	}
	request, err := json.Marshal(server.RaftzOptions{AccountFilter: hubAccount, GroupFilter: stream.RaftGroup})
	if err != nil {
		return err
	}
	// The server's own type for this has a field that cannot be decoded.
	type node struct {
		Term        uint64    `json:"term"`
		Quorum      int       `json:"quorum_needed"`
		LeaderSince time.Time `json:"leader_since"`
	}
	var leader *node
	inTerm := map[uint64]int{}
	err = askServers(ctx, b, "RAFTZ", request, func(info server.ServerInfo, groups map[string]map[string]node) error {
		n, member := groups[hubAccount][stream.RaftGroup]
		if !member {
			return nil
		}
		inTerm[n.Term]++
		// The same start means that the server has not lost and regained the lead since.
		if info.Name == stream.Leader && n.LeaderSince.Equal(*stream.LeaderSince) {
			leader = &n
		}
		if leader != nil && inTerm[leader.Term] >= leader.Quorum {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	if errors.Is(err, nats.ErrConnectionClosed) {
		return err
	}
	return errors.New("its leader has lost touch with the other servers")
}

// watchServers keeps track of the room on external servers until the bus closes.
// It also moves each connection off a server that is cut off from the others,
// which the client would never leave by itself, since the server still answers.
func (b *Bus) watchServers() {
	strikes := map[*nats.Conn]int{}
	for {
		answers, err := b.askStorage(context.Background())
		majority := len(answers) > b.servers/2
		if majority {
			b.room.surveyed(answers, b.servers)
		}
		for _, conn := range []*nats.Conn{b.system, b.Log, b.Fleet} {
			// Only the system connection asks, so without a majority it is the one to move.
			astray := !majority && conn == b.system ||
				majority && !slices.ContainsFunc(answers, func(s Storage) bool { return s.Server == conn.ConnectedServerName() })
			if !astray || err != nil || !conn.IsConnected() {
				strikes[conn] = 0
				continue
			}
			// One missed answer may come from a server that is only busy.
			strikes[conn]++
			if strikes[conn] > 1 {
				strikes[conn] = 0
				_ = conn.ForceReconnect() // It fails only if the connection is closed.
			}
		}
		select {
		case <-b.closed:
			return
		case <-time.After(surveyInterval):
		}
	}
}
