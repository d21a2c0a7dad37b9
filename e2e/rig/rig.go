// Package rig runs the real parts that end-to-end tests and benchmarks need, all
// on loopback: etcd, kube-apiservers, controller managers, the hub and agents.
// A PodCluster also has a kubelet, and runs pods.
//
// Functions return errors, so that a program can use them. A test wraps them:
//
//	r := rig.ForTest(t)
//	east := rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{}))(t)
//	hub := rig.Must(r.Hub(ctx))(t)
//	rig.Must(hub.Join(ctx, east, "env=prod"))(t)
//	rig.Must(hub.Apply(ctx, manifests))(t)
package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/internal/porttest"
)

// Patience bounds every wait. It is long because test machines are often busy.
const Patience = 3 * time.Minute

// A Rig owns a folder and the processes started in it. It is safe for concurrent use.
type Rig struct {
	// Dir holds data, kubeconfigs and each process's output.
	Dir string
	// Durable makes etcd sync its writes, as a benchmark wants. Set it before the first cluster.
	Durable bool

	etcdOnce    sync.Once
	etcdURL     string
	etcdErr     error
	etcdProcess *Process

	mu        sync.Mutex
	processes []*Process
	closers   []func() error
}

// New returns a rig in a new temporary folder. Nothing runs until it is asked for.
func New() (*Rig, error) {
	dir, err := os.MkdirTemp("", "pennant-rig-")
	if err != nil {
		return nil, err
	}
	return &Rig{Dir: dir}, nil
}

// Close kills the rig's processes, newest first, ends its clusters and removes its folder.
func (r *Rig) Close() error {
	for _, p := range slices.Backward(r.started()) {
		p.Kill()
	}
	r.mu.Lock()
	closers := r.closers
	r.closers = nil
	r.mu.Unlock()
	var err error
	for _, closer := range slices.Backward(closers) {
		err = errors.Join(err, closer())
	}
	return errors.Join(err, os.RemoveAll(r.Dir))
}

func (r *Rig) onClose(closer func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closers = append(r.closers, closer)
}

func (r *Rig) started() []*Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.processes)
}

// etcd starts the one etcd that the rig's clusters share.
func (r *Rig) etcd(ctx context.Context) (string, error) {
	r.etcdOnce.Do(func() { r.etcdURL, r.etcdErr = r.startEtcd(ctx) })
	return r.etcdURL, r.etcdErr
}

func (r *Rig) startEtcd(ctx context.Context) (string, error) {
	binary, err := Tool("etcd")
	if err != nil {
		return "", err
	}
	addresses, err := porttest.Reserve(2)
	if err != nil {
		return "", err
	}
	client, peer := "http://"+addresses[0], "http://"+addresses[1]
	p, err := r.Start("etcd", binary,
		"--data-dir", filepath.Join(r.Dir, "etcd"), "--log-level", "warn",
		"--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		"--initial-cluster", "default="+peer,
		"--unsafe-no-fsync="+strconv.FormatBool(!r.Durable))
	if err != nil {
		return "", err
	}
	r.etcdProcess = p
	return client, p.Await(ctx, func() error {
		conn, err := net.Dial("tcp", addresses[0])
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Poll calls check until it returns nil. After Patience it gives up with the last error.
func Poll(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", err)
		case <-time.After(pause):
		}
	}
}
