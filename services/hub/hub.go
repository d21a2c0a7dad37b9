// Package hub runs one process of a hub: any set of services on one fold.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/services/api"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/users"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/hub/damage"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/doctor"
	"github.com/pennant-fleet/pennant/services/hub/rotation"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/gates/prober"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/source"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

// Hub is a running process of a hub.
type Hub struct {
	// URL is where the process listens, and Kubeconfig the administrator's file
	// if it runs the api service.
	URL, Kubeconfig string
	Bus             *bus.Bus
	Runner          *runner.Runner
	Scrubber        *damage.Scrubber

	options Options
	// name tells the process from the hub's others.
	name     string
	keys     *pki.Keys
	rotation *rotation.Follower
	gate     *users.Gate
	// kubeconfigCAs are those that Kubeconfig was last written with.
	kubeconfigCAs []byte
	vault         *vault.Vault
	policy        *access.Policy
	source        *source.Service
	listener      net.Listener
	// api and members are nil if the process does not run that service.
	api     *api.Service
	members *members.Service

	checkpoints *checkpoint.Store
	monitor     *doctor.Monitor
	integrity   integrity

	tasks *errgroup.Group
	stop  context.CancelFunc
	// closers run in reverse once the tasks have ended.
	closers []func()
}

// Start returns a hub that serves until the context ends or a service fails.
// The caller must call Wait.
func Start(caller context.Context, options Options) (*Hub, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	h := &Hub{options: options}
	// The hub outlives the caller's context for as long as it takes to drain.
	ctx, stop := context.WithCancel(context.WithoutCancel(caller))
	h.stop = stop
	h.tasks, ctx = errgroup.WithContext(ctx)
	started := context.AfterFunc(caller, stop)
	defer started()
	steps := []func(context.Context) error{
		h.claim, h.checkFiles, h.connect, h.fold, h.prepareKeys, h.startUpkeep, h.startGrowthControl, h.announce, h.startMembers, h.followKeys, h.startDeciders, h.startSource, h.serve, h.openBus,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			h.stop()
			// A task's failure is why the step was cut short.
			return nil, cmp.Or(h.Wait(), options.advise(err))
		}
	}
	go h.drainWhenAsked(caller, ctx)
	return h, nil
}

// Wait returns when the hub has stopped, with the failure that stopped it.
func (h *Hub) Wait() error {
	err := h.tasks.Wait()
	h.stop()
	for _, closer := range slices.Backward(h.closers) {
		closer()
	}
	return h.options.advise(err)
}

// spawn runs a task for as long as the hub runs. Its failure stops the hub.
func (h *Hub) spawn(ctx context.Context, name string, task func(context.Context) error) {
	h.tasks.Go(func() error {
		if err := task(ctx); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// claim takes the data folder and the API's port before anything is written.
func (h *Hub) claim(context.Context) error {
	o := &h.options
	unlock, err := Lock(o.Data)
	if err != nil {
		return err
	}
	h.closers = append(h.closers, unlock)
	if o.Keep > 0 && o.Archive != "" {
		if err := CheckWritable("the archive", o.Archive); err != nil {
			return err
		}
	}
	if o.Listen, err = o.apiPort().apply("api", o.Listen); err != nil {
		return err
	}
	if o.BusListen, err = o.busPort().apply("bus", o.BusListen); err != nil {
		return err
	}
	if h.listener, err = net.Listen("tcp", o.Listen); err != nil {
		var failed *net.OpError
		if errors.As(err, &failed) {
			err = failed.Err
		}
		return fmt.Errorf("the API cannot listen on %s (%w): choose another address with --listen", o.Listen, err)
	}
	h.closers = append(h.closers, func() { _ = h.listener.Close() }) // a server that ran has closed it
	if err := o.apiPort().keep(o.Listen, h.listener.Addr()); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(o.Listen)
	_, port, _ := net.SplitHostPort(h.listener.Addr().String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	h.URL, o.Hosts = "https://"+net.JoinHostPort(host, port), append(slices.Clone(o.Hosts), host)
	if h.name, err = o.processName(); err != nil {
		return err
	}
	h.keys, err = openKeys(o)
	return err
}

func (h *Hub) connect(ctx context.Context) (err error) {
	o := &h.options
	h.Bus, err = bus.Open(ctx, bus.Options{
		Keys: h.keys, URL: o.NATS, StoreDir: filepath.Join(o.Data, StoreFolder),
		Listen: o.BusListen, WebSocketListen: o.BusWebSocketListen, Hosts: o.Hosts, Advertise: o.BusURLs,
	})
	if err != nil {
		return err
	}
	h.closers = append(h.closers, h.Bus.Close)
	if err := h.Bus.AwaitStorage(ctx); err != nil {
		return err
	}
	if err := backup.Finished(ctx, h.Bus.Log); err != nil {
		return err
	}
	if err := h.checkLogExists(ctx); err != nil {
		return err
	}
	if o.runs(runner.API) || o.runs(members.Name) || o.runs(source.Name) {
		if h.vault, err = vault.New(ctx, h.Bus.Log, h.Bus.Replicas, h.keys); err != nil {
			return err
		}
		h.vault.Guard = h.Bus.Reserve
	}
	return nil
}

func (h *Hub) fold(ctx context.Context) error {
	log, err := eventlog.Open(ctx, h.Bus.Log, h.Bus.Replicas)
	if err != nil {
		return err
	}
	log.Guard, log.ConfirmLeader, log.ArchiveDir = h.Bus.Reserve, h.Bus.ConfirmLeader, h.options.Archive
	if err := log.CheckRetention(h.options.Keep); err != nil {
		return err
	}
	h.checkpoints = &checkpoint.Store{Dir: filepath.Join(h.options.Data, checkpointsFolder), Log: log}
	h.Runner = runner.New(log, h.startingState(ctx, log))
	// The fold outlasts the other tasks, which may write as they end.
	folding, stop := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	var fold sync.WaitGroup
	fold.Go(func() { ended <- h.Runner.Run(folding) })
	h.closers = append(h.closers, fold.Wait, stop)
	h.spawn(ctx, "fold the log", func(ctx context.Context) error {
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return h.catchUp(ctx)
}

func (h *Hub) startUpkeep(ctx context.Context) error {
	h.Scrubber = &damage.Scrubber{Runner: h.Runner, Checkpoints: h.checkpoints, Vault: h.vault, Store: h.options.store()}
	h.monitor = doctor.New(h.Runner, h.Bus, h.rotation, h.Scrubber, Services())
	h.spawn(ctx, "check the stored data", h.Scrubber.Run)
	h.spawn(ctx, "save checkpoints", func(ctx context.Context) error { return h.checkpoints.Keep(ctx, h.Runner) })
	h.spawn(ctx, "trim the log", func(ctx context.Context) error { return h.Runner.Log.Retain(ctx, h.options.Keep) })
	return h.monitor.Answer(h.options.Services)
}

// announce puts the process and its release on record.
func (h *Hub) announce(ctx context.Context) error {
	h.spawn(ctx, "announce", func(ctx context.Context) error {
		return h.Runner.Announce(ctx, h.name, h.options.Services, h.options.NATS == "")
	})
	return nil
}

func (h *Hub) startMembers(ctx context.Context) error {
	if !h.options.runs(members.Name) {
		if h.options.runs(runner.API) {
			return h.Bus.Admit(nil, h.gate.Admit)
		}
		return nil
	}
	service := members.New(members.Options{Bus: h.Bus, Runner: h.Runner, Keys: h.keys, Vault: h.vault})
	if err := service.Start(ctx); err != nil {
		return err
	}
	h.members = service
	h.spawn(ctx, members.Name, service.Run)
	return h.Bus.Admit(service.Admit, h.gate.Admit)
}

func (h *Hub) openBus(context.Context) error {
	if h.options.NATS != "" {
		return nil
	}
	bound, err := h.Bus.Listen()
	if err != nil {
		return err
	}
	return h.options.busPort().keep(h.options.BusListen, bound)
}

func (h *Hub) startDeciders(ctx context.Context) error {
	servers, err := prober.NewServers(h.options.MetricsServers)
	if err != nil {
		return err
	}
	if h.options.runs(rollout.Decider.Name) {
		probes := &prober.Prober{Runner: h.Runner, Servers: servers, Sources: []prober.Source{rollout.Probes, upgrade.Probes}}
		h.spawn(ctx, prober.Name, probes.Run)
		h.spawn(ctx, window.Recorder.Name, func(ctx context.Context) error { return h.Runner.Host(ctx, window.Recorder) })
	}
	for _, d := range deciders.All() {
		if h.options.runs(d.Name) {
			h.spawn(ctx, d.Name, func(ctx context.Context) error { return h.Runner.Host(ctx, d) })
		}
	}
	return nil
}
