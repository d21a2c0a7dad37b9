package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// partitionTime is long enough for the other two servers to elect a leader and
// take writes, and short enough for the old leader not to notice by itself.
const partitionTime = 12 * time.Second

func routeName(server string) string { return server + "-route" }

// routeApart has the servers reach each other by names that only the network for
// routes has. One that is taken off that network still serves its clients.
func routeApart(natsConfig composeService) composeService {
	var routes []string
	for _, server := range natsServers {
		routes = append(routes, routeName(server)+":6222")
	}
	natsConfig.Command = slices.DeleteFunc(natsConfig.Command, func(arg string) bool { return strings.HasPrefix(arg, "--route=") })
	natsConfig.Command = append(natsConfig.Command, "--route="+strings.Join(routes, ","), "--host="+strings.Join(natsServers, ","))
	return natsConfig
}

func (d *deployment) partitioning(server *box) fault {
	id := server.GetContainerID()
	return fault{
		kind: "partition the NATS servers", target: " " + server.name, least: partitionTime,
		do: func(ctx context.Context) error {
			_, err := server.docker.NetworkDisconnect(ctx, d.routes, client.NetworkDisconnectOptions{Container: id})
			return err
		},
		undo: func(ctx context.Context) error {
			settings := &network.EndpointSettings{Aliases: []string{routeName(server.name)}}
			_, err := server.docker.NetworkConnect(ctx, d.routes, client.NetworkConnectOptions{Container: id, EndpointConfig: settings})
			return err
		},
	}
}

// readBack keeps asking an api process for the write that was acknowledged last,
// by whichever process. It may fail, but must never say that there is none.
func (l *load) readBack(ctx context.Context, api rig.API) {
	var reading sync.WaitGroup
	defer reading.Wait()
	for sleep(ctx, 200*time.Millisecond) {
		l.mu.Lock()
		acknowledged := l.acknowledged
		l.mu.Unlock()
		if len(acknowledged) == 0 {
			continue
		}
		// A read that hangs must not keep the next from being tried.
		reading.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			name := acknowledged[len(acknowledged)-1]
			_, err := api.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
			l.mu.Lock()
			defer l.mu.Unlock()
			if err == nil {
				l.reads++
			} else if apierrors.IsNotFound(err) {
				l.stale = append(l.stale, fmt.Sprint(name, " at ", time.Now().Format(time.StampMilli)))
			}
		})
	}
}

func (l *load) checkReads(t *testing.T) {
	if len(l.stale) > 0 || l.reads == 0 {
		t.Errorf("%d reads found the last acknowledged write, and these did not: %v", l.reads, l.stale)
	}
	t.Logf("%d reads found the last acknowledged write", l.reads)
}
