package skew

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// An edition leaves the pods alone, so that no rollout waits for them to stay up.
const app = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {edition: "%[1]s"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, annotations: {edition: "%[1]s"}}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  strategy: {rollingUpdate: {maxUnavailable: 1}}
`

// TestUpgrade builds the current commit as two minors after the baseline, which
// is the widest skew that is promised.
func TestUpgrade(t *testing.T) {
	eachBaseline(t, func(t *testing.T, source string) {
		root := rig.Must(rig.Root())(t)
		archiveAtOnce(t, source)
		old := compile(t, source, "...", "")
		current := compile(t, root, "...", minorsAfter(old.release, 2))
		hub, agents := (*fleet).upgradeHub, (*fleet).upgradeAgents
		both := func(f *fleet, b build) {
			for _, m := range f.members {
				m.agent.Stop()
			}
			f.upgradeHub(b)
			f.upgradeAgents(b)
		}
		t.Run("HubFirst", func(t *testing.T) { upgradeMidway(t, whole, old, current, hub, agents) })
		t.Run("AgentsFirst", func(t *testing.T) { upgradeMidway(t, whole, old, current, agents, hub) })
		t.Run("Both", func(t *testing.T) { upgradeMidway(t, whole, old, current, both, func(*fleet, build) {}) })
		t.Run("DecidersFirst", func(t *testing.T) { upgradeMidway(t, split, old, current, (*fleet).upgradeDeciders, both) })
		t.Run("ThereAndBack", func(t *testing.T) { thereAndBack(t, old, current) })
		t.Run("Tenant", func(t *testing.T) { tenantThroughUpgrade(t, old, current) })
		t.Run("Backup", func(t *testing.T) { restoreOldBackup(t, old, current) })
		t.Run("OutsideTheWindow", func(t *testing.T) {
			outsideTheWindow(t, old, compile(t, root, "pennant-agent", minorsAfter(old.release, 3)), current)
		})
	})
}

// upgradeMidway takes the first step while one of two clusters has the new
// edition, and the second while the other is still starting it.
func upgradeMidway(t *testing.T, shape layout, old, current build, first, second func(*fleet, build)) {
	f := startFleet(t, shape, old, "east", "west")
	before := f.identities()
	f.apply("two")
	ahead, behind := f.firstWith("two")
	first(f, current)
	if err := behind.has(t.Context(), "one"); err != nil {
		t.Fatalf("the rollout did not wait for %s: %v", ahead.Name, err)
	}
	f.finish(ahead, "two")
	rig.Eventually(t, func() error { return behind.has(t.Context(), "two") })
	second(f, current)
	f.finish(behind, "two")
	f.expect("revision 1 available on 2 of 2", "status", "shop")

	t.Setenv("PENNANT_BIN", current.dir)
	rig.Eventually(t, func() error {
		if out := f.pennant("version"); strings.Contains(out, old.release) {
			return fmt.Errorf("the old release is still listed:\n%s", out)
		}
		return nil
	})
	f.expect("nothing would move", "replay", "--verify")
	f.expect("Secret/shop/login", "log", "--type", "object")
	if after := f.identities(); !maps.Equal(before, after) {
		t.Errorf("objects were recreated:\nbefore %v\nafter  %v", before, after)
	}
}

func outsideTheWindow(t *testing.T, old, tooNew, current build) {
	f := startFleet(t, whole, old, "east")
	east, before := f.members[0], f.identities()
	f.upgradeAgents(tooNew)
	f.expect("upgrade the hub", "status")
	f.apply("two")

	// The agent still repairs, and what it restores is the edition that it has.
	patch := []byte(`{"stringData": {"edition": "edited"}}`)
	rig.Must(east.Client.CoreV1().Secrets("shop").Patch(t.Context(), "login", types.MergePatchType, patch, metav1.PatchOptions{}))(t)
	rig.Eventually(t, func() error { return east.has(t.Context(), "one") })

	f.upgradeAgents(current)
	f.finish(east, "two")
	f.expect("revision 1 available on 1 of 1", "status", "shop")
	if after := f.identities(); !maps.Equal(before, after) {
		t.Errorf("objects were recreated:\nbefore %v\nafter  %v", before, after)
	}
}

type fleet struct {
	t   *testing.T
	rig *rig.Rig
	hub *rig.Hub
	// deciders is their process, if the hub is split.
	deciders *rig.Process
	members  []*member
}

// layout is how a hub runs: in one process, or in two on an external NATS.
type layout int

const (
	whole layout = iota
	split
)

// member runs no controllers, so a Deployment is available when the test says so.
type member struct {
	*rig.Cluster
	agent *rig.Process
}

// startFleet returns a fleet of one build on which the edition "one" is available.
func startFleet(t *testing.T, shape layout, b build, clusters ...string) *fleet {
	t.Setenv("PENNANT_BIN", b.dir)
	r := rig.ForTest(t)
	f := &fleet{t: t, rig: r}
	var flags []string
	if shape == split {
		flags = rig.Must(r.NATS(t.Context()))(t)
		f.deciders = rig.Must(r.Start("deciders", b.hub(), append([]string{
			"hub", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--services", "selector,scheduler,override,rollout,drift,upgrade",
		}, flags...)...))(t)
		flags = append(flags, "--services", "api,members")
	}
	f.hub = rig.Must(r.Hub(t.Context(), flags...))(t)
	for _, name := range clusters {
		c := rig.Must(r.Cluster(t.Context(), name, rig.ClusterOptions{}))(t)
		f.members = append(f.members, &member{c, rig.Must(f.hub.Join(t.Context(), c))(t)})
	}
	f.apply("one")
	for _, m := range f.members {
		f.finish(m, "one")
	}
	f.expect("shop: Available", "status", "shop")
	return f
}

func (f *fleet) apply(edition string) {
	rig.Must(f.hub.PennantWithInput(f.t.Context(), fmt.Sprintf(app, edition), "apply", "-f", "-"))(f.t)
}

// firstWith waits until one of two members has an edition.
func (f *fleet) firstWith(edition string) (ahead, behind *member) {
	rig.Eventually(f.t, func() error {
		ahead, behind = f.members[0], f.members[1]
		if ahead.has(f.t.Context(), edition) != nil {
			ahead, behind = behind, ahead
		}
		return ahead.has(f.t.Context(), edition)
	})
	return ahead, behind
}

func (f *fleet) pennant(args ...string) string {
	return rig.Must(f.hub.Pennant(f.t.Context(), args...))(f.t)
}

// expect waits until a command prints a text.
func (f *fleet) expect(text string, args ...string) {
	f.t.Helper()
	rig.Eventually(f.t, func() error {
		if out := f.pennant(args...); !strings.Contains(out, text) {
			return fmt.Errorf("pennant %v does not say %q:\n%s", args, text, out)
		}
		return nil
	})
}

func (f *fleet) upgradeHub(b build) {
	if err := f.hub.Replace(f.t.Context(), b.hub()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) upgradeDeciders(b build) { f.deciders = rig.Must(f.deciders.Replace(b.hub()))(f.t) }

func (f *fleet) upgradeAgents(b build) {
	for _, m := range f.members {
		m.agent = rig.Must(m.agent.Replace(b.agent()))(f.t)
	}
}

// finish waits for an edition to reach a member, and reports it available.
func (f *fleet) finish(m *member, edition string) {
	f.t.Helper()
	ctx, deployments := f.t.Context(), m.Client.AppsV1().Deployments("shop")
	rig.Eventually(f.t, func() error { return m.has(ctx, edition) })
	rig.Eventually(f.t, func() error {
		d := rig.Must(deployments.Get(ctx, "web", metav1.GetOptions{}))(f.t)
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: "True"},
				{Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable"},
			},
		}
		_, err := deployments.UpdateStatus(ctx, d, metav1.UpdateOptions{})
		return err
	})
}

// identities maps each placed object on each member to its UID.
func (f *fleet) identities() map[string]string {
	uids := map[string]string{}
	for _, m := range f.members {
		for _, object := range []string{"namespace/shop", "secret/login", "deployment/web"} {
			uids[m.Name+" "+object] = rig.Must(m.Kubectl(f.t.Context(), "get", "-n", "shop", object, "-o", "jsonpath={.metadata.uid}"))(f.t)
		}
	}
	return uids
}

// has checks the Secret too, whose value one release seals and another opens.
func (m *member) has(ctx context.Context, edition string) error {
	secret, err := m.Client.CoreV1().Secrets("shop").Get(ctx, "login", metav1.GetOptions{})
	if err != nil {
		return err
	}
	d, err := m.Client.AppsV1().Deployments("shop").Get(ctx, "web", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if value, marked := string(secret.Data["edition"]), d.Annotations["edition"]; value != edition || marked != edition {
		return fmt.Errorf("%s has the secret %q and the Deployment %q, not %q", m.Name, value, marked, edition)
	}
	return nil
}
