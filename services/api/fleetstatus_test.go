package api_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	webKey        = "Deployment.apps/shop/web"
	webDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {%s}}`
	shopPlacement = `{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], policy: {%s}, strategy: {rollingUpdate: {maxUnavailable: 100%%}, %s}}}`
)

// watchSeconds must cover a whole test, since one watch serves all its waits.
const watchSeconds = 600

// liveFleet is a whole hub with two members, which say nothing until the test makes them.
type liveFleet struct {
	*hub
	t       *testing.T
	members map[string]*simulated.Member
	leave   map[string]context.CancelFunc
}

func startLiveFleet(t *testing.T, outcome events.Outcome) liveFleet {
	whole := hubtest.Start(t)
	f := liveFleet{t: t, members: map[string]*simulated.Member{}, leave: map[string]context.CancelFunc{}, hub: &hub{
		Clientset: kubernetes.NewForConfigOrDie(whole.Config), dynamic: dynamic.NewForConfigOrDie(whole.Config), runner: whole.Runner, bus: whole.Bus,
	}}
	for _, name := range []string{"east", "west"} {
		f.write(`{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: %s}, spec: {identity: {kind: User, name: a}, heartbeatPeriodSeconds: 1}}`, name)
		ctx, leave := context.WithCancel(t.Context())
		f.members[name], f.leave[name] = simulated.New(simulated.Options{
			APIs:    events.APIs{"v1": {"Namespace"}, "apps/v1": {"Deployment"}, "example.com/v1": {"Widget"}},
			Outcome: func(events.Assignment) events.Outcome { return outcome },
		}), leave
		check(t, f.members[name].Start(ctx, whole.Config, name, nil))
		eventually(t, name+" join", func() (joined bool) {
			f.runner.Read(func(s *state.State) { joined = s.Clusters[name] != nil && s.Clusters[name].Reachable() })
			return joined
		})
	}
	f.write("%s", namespace("shop"))
	return f
}

func (f liveFleet) write(manifest string, args ...any) {
	f.t.Helper()
	must(f.apply(f.t, fmt.Sprintf(manifest, args...)))(f.t)
}

// tell has a member report on an object, once it has been sent a revision.
func (f liveFleet) tell(cluster string, revision int, key events.Key, status wire.Status) {
	f.t.Helper()
	m := f.members[cluster]
	eventually(f.t, "the release", func() bool {
		a := m.Assignments()["shop"]
		i := slices.IndexFunc(a.Objects, func(ref events.ManifestRef) bool { return ref.Key == key })
		if i >= 0 && a.Revision == revision {
			m.Hub().Report(events.MemberReport{Outcomes: []events.PlacementOutcome{{Placement: "shop", Release: a.Release, Outcome: events.Outcome{Phase: events.PhaseApplied}}}})
			m.Hub().SetCopy(key, &wire.Copy{Origin: wire.Origin{Placement: "shop", Digest: a.Objects[i].Digest}, Status: status})
		}
		return i >= 0 && a.Revision == revision
	})
}

func podsReady(ready, wanted int32) wire.Status {
	status := wire.Status{Pods: wire.Pods{Wanted: wanted, All: wanted, Updated: wanted, Ready: ready, Available: ready}}
	if ready < wanted {
		status.Health = wire.HealthStarting
	}
	return status
}

func (h *hub) web(t *testing.T) *appsv1.Deployment {
	return must(h.AppsV1().Deployments("shop").Get(t.Context(), "web", metav1.GetOptions{}))(t)
}

func brief(d *appsv1.Deployment) string {
	return fmt.Sprintf("generation %d of %d, %d ready, %s: %s", d.Status.ObservedGeneration, d.Generation, d.Status.ReadyReplicas, d.Status.Conditions[0].Status, d.Status.Conditions[0].Message)
}

// follower returns a function that waits until a watch of the Deployment shows a text.
func (h *hub) follower(t *testing.T) func(text string) {
	from := must(h.AppsV1().Deployments("shop").List(t.Context(), metav1.ListOptions{}))(t).ResourceVersion
	w := must(h.AppsV1().Deployments("shop").Watch(t.Context(), metav1.ListOptions{ResourceVersion: from, TimeoutSeconds: new(int64(watchSeconds))}))(t)
	t.Cleanup(w.Stop)
	version := must(strconv.ParseUint(from, 10, 64))(t)
	return func(text string) {
		t.Helper()
		var seen []string
		for e := range w.ResultChan() {
			d := e.Object.(*appsv1.Deployment)
			before := version
			version = must(strconv.ParseUint(d.ResourceVersion, 10, 64))(t)
			if version <= before {
				t.Fatalf("the version %d follows %d", version, before)
			}
			seen = append(seen, brief(d))
			if strings.Contains(brief(d), text) {
				return
			}
		}
		t.Fatalf("the watch showed %q and never %q", seen, text)
	}
}

func TestAWorkloadShowsItsStateAcrossTheFleet(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), startLiveFleet(t, events.Outcome{})
	deployments, sees := f.AppsV1().Deployments("shop"), f.follower(t)
	f.write(webDeployment, "replicas: 3")
	sees("generation 0 of 1, 0 ready, False: no placement")
	f.write(shopPlacement, "", "")
	f.tell("east", 0, webKey, podsReady(3, 3))
	sees("generation 0 of 1, 0 ready, False: ready on 1 of 2 clusters; west: it does not have this version yet")
	f.tell("west", 0, webKey, podsReady(2, 3))
	sees("generation 1 of 1, 2 ready, False")

	// A change of status is no event, and no conflict.
	read, scale, seq := f.web(t), must(deployments.GetScale(ctx, "web", metav1.GetOptions{}))(t), f.seq()
	f.tell("west", 0, webKey, podsReady(3, 3))
	sees("generation 1 of 1, 3 ready, True: ready on 2 of 2 clusters")
	must(deployments.Update(ctx, read, metav1.UpdateOptions{}))(t)
	must(deployments.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{}))(t)
	if logged := f.logged(t, seq); len(logged) > 0 {
		t.Errorf("the log has gained %+v", logged[0].Data)
	}

	// A replica that starts later asks the agents. It cannot go on with the other's watch.
	second := startReplica(t, f.bus, must(pki.Open(t.TempDir()))(t))
	eventually(t, "the same status on both replicas", func() bool { return brief(second.web(t)) == brief(f.web(t)) })
	foreign := must(second.AppsV1().Deployments("shop").Watch(ctx, metav1.ListOptions{ResourceVersion: f.web(t).ResourceVersion}))(t)
	if e := <-foreign.ResultChan(); e.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(e.Object)) {
		t.Errorf("a watch from the other replica's version began with %+v", e)
	}

	read.Spec.MinReadySeconds = 1
	if got := brief(must(second.AppsV1().Deployments("shop").Update(ctx, read, metav1.UpdateOptions{}))(t)); !strings.HasPrefix(got, "generation 1 of 2, 3 ready, False") {
		t.Errorf("an edit is answered with %s", got)
	}
	if _, err := deployments.Update(ctx, read, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("an update from before the edit gave %v", err)
	}
	f.tell("east", 1, webKey, podsReady(3, 3))
	sees("generation 1 of 2, 3 ready, False: ready on 1 of 2")

	// When the versions run out, one event brings more.
	seesToo := second.follower(t)
	second.service.UseUpVersions()
	f.tell("east", 1, webKey, podsReady(1, 3))
	seesToo("1 ready")
	f.tell("east", 1, webKey, podsReady(3, 3))

	f.leave["west"]()
	sees("generation 2 of 2, 3 ready, True: ready on 1 of 2 clusters; not reachable: west")
	check(t, f.dynamic.Resource(crps).Delete(ctx, "shop", metav1.DeleteOptions{}))
	sees("generation 0 of 2, 0 ready, False: no placement")
}

func TestAnEditThatIsTakenBackDoesNotBringOldHealthBack(t *testing.T) {
	t.Parallel()
	f := startLiveFleet(t, events.Outcome{})
	sees := f.follower(t)
	f.write(webDeployment, "replicas: 1")
	f.write(shopPlacement, "placementType: PickFixed, clusterNames: [east]", "")
	f.tell("east", 0, webKey, podsReady(1, 1))
	sees("True")
	for revision, spec := range []string{"replicas: 2", "replicas: 1"} {
		f.write(webDeployment, spec)
		eventually(t, "the release", func() bool { return f.members["east"].Assignments()["shop"].Revision == revision+1 })
	}
	// The copy is still that of the first revision, whose manifest is the same.
	f.members["east"].Hub().Report(events.MemberReport{Outcomes: []events.PlacementOutcome{{
		Placement: "shop", Release: f.members["east"].Assignments()["shop"].Release,
		Outcome: events.Outcome{Phase: events.PhaseApplied, Problems: []events.Problem{{Key: webKey, Applied: true, Message: "starting again"}}},
	}}})
	eventually(t, "the report", func() bool {
		shown := brief(f.web(t))
		if strings.Contains(shown, "True") {
			t.Fatal(shown)
		}
		return strings.Contains(shown, "east: starting again")
	})
}

func TestADividedWorkloadShowsSums(t *testing.T) {
	t.Parallel()
	f := startLiveFleet(t, events.Outcome{})
	sees := f.follower(t)
	f.write(webDeployment, "replicas: 6")
	f.write(shopPlacement, "replicas: {division: Weighted}", "")
	f.tell("east", 0, webKey, podsReady(3, 3))
	f.tell("west", 0, webKey, podsReady(1, 3))
	sees("generation 1 of 1, 4 ready, False")
	f.tell("west", 0, webKey, podsReady(3, 3))
	sees("generation 1 of 1, 6 ready, True")
}

func TestACustomResourceShowsItsLeastHealthyCopy(t *testing.T) {
	t.Parallel()
	const key = "Widget.example.com/shop/top"
	f := startLiveFleet(t, events.Outcome{})
	f.write(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
 spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
 subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	widget := must(f.apply(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: top, namespace: shop}, spec: {size: 1}}`))(t)
	shows := func(text string) {
		t.Helper()
		eventually(t, text, func() bool {
			widget = must(f.client(widget).Get(t.Context(), "top", metav1.GetOptions{}))(t)
			return strings.Contains(fmt.Sprint(widget.Object["status"]), text)
		})
	}
	shows("reason:NotPlaced")
	f.write(shopPlacement, "", "")
	f.tell("east", 0, key, wire.Status{JSON: `{"observedGeneration":7,"note":"fine"}`, Generation: 7})
	f.tell("west", 0, key, wire.Status{JSON: `{"observedGeneration":4,"note":"slow"}`, Generation: 4, Health: wire.HealthStarting})
	shows("type:Reconciling]] note:slow observedGeneration:1]")
	seq := f.seq()
	must(f.client(widget).Update(t.Context(), widget, metav1.UpdateOptions{}))(t)
	if f.seq() != seq {
		t.Error("writing the status back made an event")
	}

	// Another placement's object of the same name is not this one.
	f.members["west"].Hub().SetCopy(key, &wire.Copy{
		Origin: wire.Origin{Placement: "other", Digest: "other"}, Status: wire.Status{JSON: `{"note":"private"}`, Health: wire.HealthFailed},
	})
	shows("west: it does not have this version yet")
}

func TestMirroredStatusesStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	f := startLiveFleet(t, events.Outcome{Phase: events.PhaseAvailable, Statuses: []events.ObjectStatus{{Key: webKey, Status: []byte(`{"readyReplicas":3}`)}}})
	f.write(webDeployment, "")
	f.write(shopPlacement, "placementType: PickFixed, clusterNames: [east]", "reportBackStrategy: {type: Mirror, destination: WorkAPI}")
	bindings := schema.GroupVersionResource{Group: crps.Group, Version: "v1beta1", Resource: "clusterresourcebindings"}
	w := must(f.dynamic.Resource(bindings).Watch(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(watchSeconds))}))(t)
	defer w.Stop()
	sees := func(text string) {
		t.Helper()
		for e := range w.ResultChan() {
			if strings.Contains(fmt.Sprint(e.Object), text) {
				return
			}
		}
		t.Fatal("no binding showed", text)
	}
	sees("readyReplicas:3")
	f.tell("east", 0, webKey, wire.Status{JSON: `{"readyReplicas":2}`})
	sees("readyReplicas:2")
	f.tell("east", 0, webKey, wire.Status{JSON: `{"readyReplicas":1}`}) // This time no event comes with it.
	sees("readyReplicas:1")
	for _, e := range f.logged(t, 0) {
		if progress, ok := e.Data.(*events.Progressed); ok && len(progress.Entries[0].Outcome.Statuses) > 0 {
			t.Errorf("event %d holds a status", e.Seq)
		}
	}
}

func TestDefaultsAreShownAndNotStored(t *testing.T) {
	t.Parallel()
	ctx, h := t.Context(), startHub(t)
	must(h.apply(t, namespace("shop")))(t)
	deployments := h.AppsV1().Deployments("shop")
	patch := func(style types.PatchType, body string) func() error {
		return func() error {
			_, err := deployments.Patch(ctx, "web", style, []byte(body), metav1.PatchOptions{FieldManager: "test"})
			return err
		}
	}
	update := func(change func(*appsv1.Deployment)) func() error {
		return func() error {
			d := h.web(t)
			change(d)
			_, err := deployments.Update(ctx, d, metav1.UpdateOptions{})
			return err
		}
	}
	const bare = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"paused":true%s}}`
	for name, test := range map[string]struct {
		write func() error
		// placed is what the spec gains. With nothing, the log must gain nothing either.
		placed string
	}{
		"an update with what was read": {update(func(*appsv1.Deployment) {}), ""},
		"an update without defaults":   {update(func(d *appsv1.Deployment) { d.Spec = appsv1.DeploymentSpec{Paused: true} }), ""},
		"the same apply":               {patch(types.ApplyPatchType, fmt.Sprintf(bare, "")), ""},
		"an edit":                      {update(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) }), `"replicas":2,`},
		"another strategy":             {patch(types.StrategicMergePatchType, `{"spec":{"strategy":{"type":"Recreate"}}}`), `"strategy":{"type":"Recreate"},`},
		"one field of the strategy": {patch(types.JSONPatchType, `[{"op":"replace","path":"/spec/strategy/rollingUpdate/maxSurge","value":2}]`),
			`"strategy":{"rollingUpdate":{"maxSurge":2}},`},
		"a default that is patched in": {patch(types.MergePatchType, `{"spec":{"replicas":1}}`), `"replicas":1,`},
		"a default that is applied":    {patch(types.ApplyPatchType, fmt.Sprintf(bare, `,"replicas":1`)), `"replicas":1,`},
		"scaling to the default": {func() error {
			_, err := deployments.UpdateScale(ctx, "web", &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: 1}}, metav1.UpdateOptions{})
			return err
		}, `"replicas":1,`},
	} {
		check(t, patch(types.ApplyPatchType, fmt.Sprintf(bare, ""))())
		if spec := h.web(t).Spec; *spec.Replicas != 1 || spec.Strategy.RollingUpdate.MaxSurge.String() != "25%" {
			t.Fatalf("a read shows %+v", spec)
		}
		seq := h.seq()
		check(t, test.write())
		_, spec, _ := strings.Cut(h.placed(webKey), `"spec":{"paused":true`)
		if want := strings.TrimSuffix(","+test.placed, ",") + "}}"; spec != want || test.placed == "" && h.seq() != seq {
			t.Errorf("%s made %d events, and members get %s", name, h.seq()-seq, h.placed(webKey))
		}
		check(t, deployments.Delete(ctx, "web", metav1.DeleteOptions{}))
	}
}
