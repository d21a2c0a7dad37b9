// Package demo runs a hub, three members and a tour of Pennant in one process.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/console"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/members/join"
)

// Options adjust the demo.
type Options struct {
	// Dir is an empty or missing folder that stays afterwards. By default the
	// demo uses a temporary one.
	Dir string
	// Exit ends the demo after the tour.
	Exit bool
	Out  io.Writer
	// Command runs the pennant command with arguments, and returns its exit code.
	Command func(ctx context.Context, args []string) int
}

type member struct {
	name   string
	labels map[string]string
	client kubernetes.Interface
}

type demo struct {
	Options
	hub     *hub.Hub
	config  *rest.Config
	queries *rpc.Client
	members []*member

	// running is the hub, the members and the agents; fail stops them all.
	running sync.WaitGroup
	fail    context.CancelCauseFunc
}

// Run gives the tour and then serves until the context ends.
func Run(ctx context.Context, o Options) (err error) {
	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "pennant-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(o.Dir)) }()
	} else if entries, _ := os.ReadDir(o.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and the demo starts from nothing", o.Dir)
	}
	d := &demo{Options: o, members: []*member{
		{name: "canary", labels: map[string]string{"env": "canary", "region": "eu"}},
		{name: "eu", labels: map[string]string{"env": "prod", "region": "eu"}},
		{name: "us", labels: map[string]string{"env": "prod", "region": "us"}},
	}}
	running, fail := context.WithCancelCause(ctx)
	d.fail = fail
	for _, step := range []func(context.Context) error{d.start, d.place, d.change, d.drift, d.stage, d.rollBack, d.replay, d.stay} {
		if err = step(running); err != nil {
			break
		}
	}
	fail(err)
	d.running.Wait()
	if err = context.Cause(running); errors.Is(err, context.Canceled) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (d *demo) spawn(task func() error) {
	d.running.Go(func() {
		if err := task(); err != nil {
			d.fail(err)
		}
	})
}

func (d *demo) start(ctx context.Context) (err error) {
	d.say("Starting a hub and three members. Each member is an embedded API server with a stand-in\n" +
		"for the workload controllers, so no container runs. The hub and the agents are the real ones.")
	const anyPort = "127.0.0.1:0"
	if d.hub, err = hub.Start(ctx, hub.Options{Data: filepath.Join(d.Dir, "hub"), Listen: anyPort, BusListen: anyPort}); err != nil {
		return err
	}
	d.spawn(d.hub.Wait)
	if d.config, err = clientcmd.BuildConfigFromFlags("", d.hub.Kubeconfig); err != nil {
		return err
	}
	d.config.QPS = -1
	if d.queries, err = rpc.NewClient(d.config); err != nil {
		return err
	}
	for _, m := range d.members {
		if err := d.startMember(ctx, m); err != nil {
			return fmt.Errorf("start the member %s: %w", m.name, err)
		}
	}
	return nil
}

func (d *demo) kubeconfigOf(m *member) string { return filepath.Join(d.Dir, m.name+".kubeconfig") }

func (d *demo) startMember(ctx context.Context, m *member) error {
	// The member outlasts its agent, which saves its state as it ends.
	cluster, err := kubeapi.StartMember(context.WithoutCancel(ctx), kubeapi.MemberOptions{})
	if err != nil {
		return err
	}
	m.client = kubernetes.NewForConfigOrDie(cluster.Config)
	file, err := join.Register(ctx, d.config, join.Options{Name: m.name, Labels: m.labels})
	if err = errors.Join(err, cluster.WriteKubeconfig(d.kubeconfigOf(m)), pretendWorkloads(ctx, m.client)); err != nil {
		return errors.Join(err, cluster.Stop())
	}
	d.spawn(func() error {
		err := daemon.Run(ctx, daemon.Options{Join: file.Encode(), Config: cluster.Config, Log: slog.With("member", m.name)})
		return errors.Join(err, cluster.Stop())
	})
	err = await(ctx, m.name+" to join", func() (joined bool, err error) {
		err = d.hub.Runner.View(ctx, func(s *state.State) { joined = s.Clusters[m.name].Reachable() })
		return joined, err
	})
	if err == nil {
		d.show("%s joined, with the labels %s", m.name, labels.Set(m.labels))
	}
	return err
}

func (d *demo) stay(ctx context.Context) error {
	if d.Exit {
		d.say("That is the end of the demo.")
		return nil
	}
	server, err := console.Start(ctx, d.config, console.Options{})
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	d.say("The fleet stays up until you press Ctrl-C. Open the console (the link works once):")
	d.show("%s", server.Link)
	d.say("Or, in another terminal:")
	d.show("export KUBECONFIG=%s", d.hub.Kubeconfig)
	d.show("kubectl get crp,memberclusters")
	d.show("%s explain shop", program)
	for _, m := range d.members {
		d.show("kubectl --kubeconfig %s -n shop get deployments,configmaps", d.kubeconfigOf(m))
	}
	<-ctx.Done()
	return nil
}
