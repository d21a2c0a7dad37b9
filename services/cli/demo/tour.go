package demo

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var (
	//go:embed manifests/shop.yaml
	shop string
	//go:embed manifests/stages.yaml
	stages string
)

const (
	rolling = "    rollingUpdate:\n      maxUnavailable: 1\n      minHealthySeconds: 1\n"
	staged  = "    type: External\n    autoRun:\n      strategyName: careful\n"
)

func withImage(tag string) string { return strings.Replace(shop, "shop:1.0", "shop:"+tag, 1) }

func inStages(tag string) string {
	return strings.Replace(withImage(tag), rolling, staged, 1) + "---\n" + stages
}

func (d *demo) place(ctx context.Context) error {
	d.say("Placing an app on every cluster. An override gives the region us another currency.")
	return d.steps(ctx, d.write(shop), d.run(0, "apply -f shop.yaml --wait"), d.showMembers)
}

func (d *demo) change(ctx context.Context) error {
	d.say("Changing the image. A plan shows what would happen; the rollout goes one cluster at a time.")
	return d.steps(ctx, d.write(withImage("1.1")), d.run(1, "plan -f shop.yaml"), d.run(0, "apply -f shop.yaml --wait"), d.showMembers)
}

func (d *demo) drift(ctx context.Context) error {
	victim := d.members[len(d.members)-1]
	d.say("Editing the member " + victim.name + " behind the hub's back. Its agent repairs it, and the hub records it.")
	tamper := func(ctx context.Context) error {
		_, err := victim.client.CoreV1().ConfigMaps("shop").Patch(ctx, "settings", types.MergePatchType,
			[]byte(`{"data":{"currency":"GOLD"}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
		if err != nil {
			return err
		}
		return await(ctx, "the repair", func() (bool, error) {
			episodes, err := drift.Episodes.Ask(ctx, d.queries, drift.Request{Ended: 1})
			return len(episodes) > 0 && !episodes[0].Ended.IsZero(), err
		})
	}
	return d.steps(ctx, tamper, d.run(0, "drift"), d.showMembers)
}

func (d *demo) stage(ctx context.Context) error {
	d.say("Rolling out in stages: the canary first, and the others after an approval.")
	awaitRequest := func(ctx context.Context) error {
		return await(ctx, "the approval request", func() (asked bool, err error) {
			err = d.hub.Runner.View(ctx, func(s *state.State) { asked = len(s.OfKind("ClusterApprovalRequest."+placement.Group)) > 0 })
			return asked, err
		})
	}
	return d.steps(ctx, d.write(inStages("1.2")), d.run(0, "apply -f shop.yaml"), awaitRequest,
		d.run(0, "rollout status shop"), d.run(0, "rollout approve shop"), d.run(0, "rollout status shop --watch"), d.showMembers)
}

func (d *demo) rollBack(ctx context.Context) error {
	d.say("Shipping a broken image. It fails on the canary, which goes back by itself.")
	awaitRecovery := func(ctx context.Context) error {
		return await(ctx, "the rollback", func() (bool, error) {
			web, err := d.members[0].client.AppsV1().Deployments("shop").Get(ctx, "web", metav1.GetOptions{})
			return err == nil && web.Status.AvailableReplicas > 0, err
		})
	}
	return d.steps(ctx, d.write(inStages("broken")), d.run(1, "apply -f shop.yaml --wait"), awaitRecovery, d.showMembers)
}

func (d *demo) replay(ctx context.Context) error {
	d.say("All of this is in the log. Replaying it makes each decision again and compares.")
	return d.steps(ctx, d.run(0, "rollout history shop"), d.run(0, "replay --verify"))
}

type step = func(context.Context) error

func (d *demo) steps(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) manifests() string { return filepath.Join(d.Dir, "shop.yaml") }

func (d *demo) write(manifests string) step {
	return func(context.Context) error { return os.WriteFile(d.manifests(), []byte(manifests), 0o600) }
}

// run shows a command as a user would type it, and expects an exit code of it.
func (d *demo) run(want int, command string) step {
	return func(ctx context.Context) error {
		d.print("\n$ pennant %s\n", command)
		args := strings.Fields(command)
		if i := slices.Index(args, "shop.yaml"); i >= 0 {
			args[i] = d.manifests()
		}
		if code := d.Command(ctx, append(args, "--kubeconfig", d.hub.Kubeconfig)); code != want {
			return fmt.Errorf("pennant %s ended with exit code %d, not %d", command, code, want)
		}
		return nil
	}
}

// showMembers reads the app from each member's own API server.
func (d *demo) showMembers(ctx context.Context) error {
	d.print("\nOn the members:\n")
	for _, m := range d.members {
		web, err := m.client.AppsV1().Deployments("shop").Get(ctx, "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		settings, err := m.client.CoreV1().ConfigMaps("shop").Get(ctx, "settings", metav1.GetOptions{})
		if err != nil {
			return err
		}
		d.show("%-8s %s  %d ready  %s", m.name, web.Spec.Template.Spec.Containers[0].Image, web.Status.ReadyReplicas, settings.Data["currency"])
	}
	return nil
}

func await(ctx context.Context, what string, done func() (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done() })
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

func (d *demo) say(text string) { d.print("\n==> %s\n", strings.ReplaceAll(text, "\n", "\n    ")) }

func (d *demo) show(format string, args ...any) { d.print("    "+format+"\n", args...) }

func (d *demo) print(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Out, format, args...) // a closed pipe ends the process
}
