package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	firstAnswerWait = 30 * time.Second
	// nextAnswerWait is how long a server that may be down is waited for.
	nextAnswerWait = 3 * time.Second
)

// askServers sends a monitoring request to every server, and passes on the
// answers until b.servers have given one or the rest stay silent.
func askServers[T any](ctx context.Context, b *Bus, endpoint string, request []byte, each func(server.ServerInfo, T) error) error {
	sub, err := b.system.SubscribeSync(nats.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := b.system.PublishRequest("$SYS.REQ.SERVER.PING."+endpoint, sub.Subject, request); err != nil {
		return err
	}
	for answers, wait := 0, firstAnswerWait; answers < b.servers; answers, wait = answers+1, nextAnswerWait {
		next, cancel := context.WithTimeout(ctx, wait)
		msg, err := sub.NextMsgWithContext(next)
		cancel()
		if answers > 0 && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("ask NATS for %s: %w", endpoint, err)
		}
		var answer struct {
			Server server.ServerInfo `json:"server"`
			Data   T                 `json:"data"`
			Error  *server.ApiError  `json:"error"`
		}
		if err := json.Unmarshal(msg.Data, &answer); err != nil {
			return fmt.Errorf("read NATS's %s: %w", endpoint, err)
		} else if answer.Error != nil {
			return fmt.Errorf("ask NATS for %s: %w", endpoint, answer.Error)
		}
		if err := each(answer.Server, answer.Data); err != nil {
			return err
		}
	}
	return nil
}

// checkServers refuses external servers with unsafe settings, and learns how
// many there are.
func (b *Bus) checkServers(ctx context.Context) error {
	seen := 0
	err := askServers(ctx, b, "VARZ", nil, func(info server.ServerInfo, v server.Varz) error {
		seen++
		if v.JetStream.Meta != nil {
			b.servers = max(b.servers, v.JetStream.Meta.Size)
		}
		if v.Cluster.Name != "" {
			b.Replicas = 3
			b.servers = max(b.servers, b.Replicas)
		}
		if err := checkSettings(v); err != nil {
			return fmt.Errorf("NATS server %q: %w", info.Name, err)
		}
		return nil
	})
	if err == nil && seen < b.servers {
		b.options.Logger.Warn("some NATS servers did not answer, so their settings are unchecked", "answered", seen, "of", b.servers)
	}
	return err
}

func checkSettings(v server.Varz) error {
	js := v.JetStream
	switch {
	case js.Config == nil:
		return errors.New("JetStream is off; add a jetstream block")
	case !js.Config.SyncAlways:
		return errors.New("a power cut would lose acknowledged writes; set jetstream.sync_interval to always")
	case v.MaxPayload < MaxPayload:
		return fmt.Errorf("max_payload is %d; set it to %d or more", v.MaxPayload, MaxPayload)
	case js.Limits == nil || js.Limits.MaxBatchSize < MaxBatch:
		return fmt.Errorf("atomic batches are too small; set jetstream.limits.batch.max_msgs to %d or more", MaxBatch)
	}
	return nil
}

// Disconnect closes, on every server, each connection of an agent or a user
// whose [Grant] has a name that unwanted picks. NATS checks credentials only
// when a client connects, so this is how a revocation takes effect.
func (b *Bus) Disconnect(ctx context.Context, unwanted func(name string) bool) error {
	type connections struct {
		Connections []struct {
			ID   uint64 `json:"cid"`
			Name string `json:"authorized_user"`
		} `json:"connections"`
	}
	request, err := json.Marshal(server.ConnzOptions{Account: fleetAccount, Username: true, Limit: server.DEFAULT_MAX_CONNECTIONS})
	if err != nil {
		return err
	}
	return askServers(ctx, b, "CONNZ", request, func(info server.ServerInfo, list connections) error {
		for _, c := range list.Connections {
			if !unwanted(c.Name) {
				continue
			}
			kick := fmt.Appendf(nil, `{"cid":%d}`, c.ID)
			if _, err := b.system.Request("$SYS.REQ.SERVER."+info.ID+".KICK", kick, firstAnswerWait); err != nil {
				return fmt.Errorf("disconnect %s: %w", c.Name, err)
			}
		}
		return nil
	})
}

// KeepOut calls [Bus.Disconnect] whenever revoked is sent, until ctx ends. It also
// looks at the start, for a revocation that no process lived to carry out, and
// again a while after each, for a connection that was being admitted just then.
func (b *Bus) KeepOut(ctx context.Context, revoked wake.Signal, unwanted func(name string) bool) {
	again := []time.Duration{0}
	for {
		var due <-chan time.Time
		if len(again) > 0 {
			due = time.After(again[0])
		}
		select {
		case <-ctx.Done():
			return
		case <-revoked:
			again = []time.Duration{2 * time.Second, AdmitTimeout}
		case <-due:
			again = again[1:]
		}
		if err := b.Disconnect(ctx, unwanted); err != nil && ctx.Err() == nil {
			b.options.Logger.Warn("cannot close revoked connections to the bus yet", "err", err)
			again = []time.Duration{2 * time.Second}
		}
	}
}
