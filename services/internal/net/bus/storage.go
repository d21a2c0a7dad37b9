package bus

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"
)

// ErrStoreFailed means that the embedded server has stopped storing after a
// failed write, which only a restart of the server mends.
var ErrStoreFailed = errors.New("the log's disk ran out of space or failed")

// Failed returns ErrStoreFailed once the embedded server has given up on its disk.
func (b *Bus) Failed() error {
	if b.server != nil && (b.server.logger.writeFailed.Load() || !b.server.JetStreamEnabled()) {
		return ErrStoreFailed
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
// Free is what is left for users' writes.
func (b *Bus) Storage(ctx context.Context) (answers []Storage, servers int, err error) {
	answers, err = b.askStorage(ctx)
	for i, s := range answers {
		answers[i].Free -= min(s.Free, reserve)
	}
	return answers, b.servers, err
}

func (b *Bus) askStorage(ctx context.Context) (answers []Storage, err error) {
	err = askServers(ctx, b, "JSZ", nil, func(info server.ServerInfo, js server.JSInfo) error {
		if js.Disabled {
			return nil
		}
		limit := uint64(max(js.Config.MaxStore, 0))
		s := Storage{Server: info.Name, Used: js.Store, Free: limit - min(limit, js.Store)}
		if b.server != nil {
			if free, err := FreeSpace(b.options.StoreDir); err == nil {
				s.Free = free
			}
		}
		answers = append(answers, s)
		return nil
	})
	slices.SortFunc(answers, func(a, b Storage) int { return strings.Compare(a.Server, b.Server) })
	return answers, err
}

// StreamsDir returns the folder, within a server's store, that holds a folder
// for each of the hub's streams.
func StreamsDir(storeDir string) string {
	return filepath.Join(storeDir, server.JetStreamStoreDir, hubAccount, "streams")
}
