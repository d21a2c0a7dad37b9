package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"
)

// reserve is the space that the embedded server's disk must have left. A server
// that finds its disk full stops storing until it is restarted, so writes are
// refused a little earlier.
const reserve = 2 * MaxPayload

// Room returns an error while the embedded server's disk is as good as full.
// An external server refuses writes itself, at its max_file_store.
func (b *Bus) Room() error {
	if b.server == nil {
		return nil
	}
	if free, err := freeSpace(b.options.StoreDir); err == nil && free < reserve {
		return fmt.Errorf("the hub's disk is full: %d MiB are free and writes need %d; they resume when there is room", free>>20, reserve>>20)
	}
	return nil
}

// Failed returns an error once the embedded server has given up on its disk,
// which only a restart mends.
func (b *Bus) Failed() error {
	if b.server != nil && !b.server.JetStreamEnabled() {
		return errors.New("the log's disk ran out of space: free some and start the hub again")
	}
	return nil
}

// AwaitStorage waits a minute for external servers to elect a leader, which they
// lack when they have just started along with the hub.
func (b *Bus) AwaitStorage(ctx context.Context) error {
	js, err := jetstream.New(b.Log)
	if err != nil || b.server != nil {
		return err
	}
	if wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err = js.AccountInfo(ctx)
		return err == nil, nil
	}) != nil {
		return fmt.Errorf("NATS has no leader; most of its servers must be up: %w", err)
	}
	return nil
}

// Storage is how much one NATS server stores, and how much more it can.
type Storage struct {
	Server string `json:"server"`
	Used   uint64 `json:"used"`
	Free   uint64 `json:"free"`
}

// Storage asks each server, and returns the answers and the number of servers.
func (b *Bus) Storage(ctx context.Context) (answers []Storage, servers int, err error) {
	err = askServers(ctx, b, "JSZ", nil, func(info server.ServerInfo, js server.JSInfo) error {
		if js.Disabled {
			return nil
		}
		limit := uint64(max(js.Config.MaxStore, 0))
		s := Storage{Server: info.Name, Used: js.Store, Free: limit - min(limit, js.Store)}
		if b.server != nil {
			if free, err := freeSpace(b.options.StoreDir); err == nil {
				s.Free = min(s.Free, free-min(free, reserve))
			}
		}
		answers = append(answers, s)
		return nil
	})
	slices.SortFunc(answers, func(a, b Storage) int { return strings.Compare(a.Server, b.Server) })
	return answers, b.servers, err
}
