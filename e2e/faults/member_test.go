package faults

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// member is a cluster whose agent reaches the bus through a link of the test's.
type member struct {
	*rig.Cluster
	agent *rig.Process
	link  link
}

func join(t *testing.T, r *rig.Rig, d *deployment, cluster *rig.Cluster) *member {
	m := &member{Cluster: cluster}
	var urls []string
	for _, server := range natsServers {
		urls = append(urls, "tls://"+m.link.forward(t, d.addresses[server]))
	}
	file := filepath.Join(r.Dir, cluster.Name+".join")
	rig.Eventually(t, func() error {
		_, err := pennant(t.Context(), d.apis[0], "join", cluster.Name, "--bus-url", strings.Join(urls, ","), "--out", file)
		return err
	})
	m.agent = rig.Must(cluster.Agent("--join", file))(t)
	return m
}

// link carries TCP connections until it is cut.
type link struct {
	mu   sync.Mutex
	down bool
	open map[net.Conn]bool
}

// forward returns an address that leads to target.
func (l *link) forward(t *testing.T, target string) string {
	listener := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { rig.Check(t, listener.Close()) })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(conn, target)
		}
	}()
	return listener.Addr().String()
}

func (l *link) carry(near net.Conn, target string) {
	defer l.drop(near)
	if !l.admit(near) {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near) // either end may go at any time
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (l *link) admit(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = map[net.Conn]bool{}
	}
	l.open[conn] = true
	return !l.down
}

func (l *link) drop(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, conn)
	_ = conn.Close() // cut may have closed it
}

func (l *link) cut(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = true
	for conn := range l.open {
		_ = conn.Close() // carry then ends
	}
	return nil
}

func (l *link) mend(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
	return nil
}
