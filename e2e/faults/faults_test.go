package faults

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

var (
	faultCount = flag.Int("faults", 12, "the number of faults")
	faultSeed  = flag.Uint64("seed", 1, "the seed that picks them")
)

var deciderProcesses = []string{"placing-1", "placing-2", "rollout-1", "rollout-2"}

type fleet struct {
	*deployment
	members []*member
	witness *witness
	load    *load
}

func startFleet(t *testing.T) *fleet {
	r := rig.ForTest(t)
	f := &fleet{deployment: deploy(t, r.Dir), witness: &witness{t: t, down: map[string]int64{}}}
	f.load = &load{apis: f.apis}
	t.Cleanup(func() {
		if t.Failed() {
			f.describe(t)
		}
	})
	for _, name := range []string{"east", "north", "west"} {
		m := join(t, r, f.deployment, rig.Must(r.Cluster(t.Context(), name, rig.ClusterOptions{}))(t))
		f.members = append(f.members, m)
		f.witness.watch(m)
	}
	rig.Must(f.apis[0].Apply(t.Context(), app))(t)
	f.converge(t)
	return f
}

func TestFleetSurvivesFaults(t *testing.T) {
	f := startFleet(t)
	f.takeOver(t)
	f.loseQuorum(t)

	began := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() { f.load.run(ctx) })
	counts := f.inflict(t, *faultCount, *faultSeed)
	stop()
	writing.Wait()
	lasted := time.Since(began)
	f.load.checkReads(t)

	ended := time.Now()
	f.rollOut(t)
	settled := time.Since(ended)
	for i, api := range f.apis {
		if lost := rig.Must(f.load.missing(t.Context(), api))(t); len(lost) > 0 {
			t.Errorf("api-%d lacks %d acknowledged writes: %v", i+1, len(lost), lost)
		}
	}
	t.Log(rig.Must(pennant(t.Context(), f.apis[0], "replay", "--verify"))(t))
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%4d times %s", counts[kind], kind)
	}
	t.Logf("%d faults with seed %d in %s: %d writes acknowledged and %d not, the longest gap %s; %d versions, %d updates on members; converged in %s",
		*faultCount, *faultSeed, lasted.Round(time.Second), len(f.load.acknowledged), f.load.failed, f.load.stall.Round(100*time.Millisecond),
		f.load.version, f.witness.seen(), settled.Round(100*time.Millisecond))
}

// rollOut releases one more version and waits for the whole fleet to have it.
func (f *fleet) rollOut(t *testing.T) {
	t.Helper()
	rig.Eventually(t, func() error { return f.load.release(t.Context(), f.apis[0]) })
	f.converge(t)
}

func (f *fleet) converge(t *testing.T) {
	t.Helper()
	ctx := t.Context()
	for _, m := range f.members {
		rig.Eventually(t, func() error { return m.runs(ctx, f.load.version) })
		secret := rig.Must(m.Client.CoreV1().Secrets(appNamespace).Get(ctx, appName, metav1.GetOptions{}))(t)
		if got := string(secret.Data["password"]); got != "swordfish" {
			t.Errorf("%s has the password %q", m.Name, got)
		}
	}
	for _, api := range f.apis {
		rig.Eventually(t, func() error {
			_, err := api.Kubectl(ctx, "wait", "--for=condition=ClusterResourcePlacementAvailable", "--timeout=10s", "clusterresourceplacement/shop")
			return err
		})
	}
}

// describe shows the hub's side of a failure.
func (f *fleet) describe(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for _, command := range []string{"status shop", "log --tail 40"} {
		out, err := pennant(ctx, f.apis[0], strings.Fields(command)...)
		t.Logf("pennant %s: %v\n%s", command, err, out)
	}
}

// takeOver pauses each deciding process in turn for a whole rollout. One of each
// pair leads, so its standby must take over, and it must write nothing stale when
// it wakes: that would show on the members, and in the replay.
func (f *fleet) takeOver(t *testing.T) {
	for _, name := range deciderProcesses {
		rig.Check(t, f.boxes[name].pause(t.Context()))
		f.rollOut(t)
		rig.Check(t, f.boxes[name].unpause(t.Context()))
	}
	slowest := max(f.longestDecision(t, "selector"), f.longestDecision(t, "rollout"))
	t.Logf("the slowest takeover took %s", slowest.Round(100*time.Millisecond))
}

// longestDecision returns the longest time from an event to a service's answer right after it.
func (f *fleet) longestDecision(t *testing.T, service string) (longest time.Duration) {
	type event struct {
		Source string
		Time   time.Time
	}
	var previous event
	for line := range strings.Lines(rig.Must(pennant(t.Context(), f.apis[0], "log", "-o", "json"))(t)) {
		var e event
		rig.Check(t, json.Unmarshal([]byte(line), &e))
		if e.Source == service {
			longest = max(longest, e.Time.Sub(previous.Time))
		}
		previous = e
	}
	return longest
}

// loseQuorum checks that writes are refused with the reason, and resume unaided.
func (f *fleet) loseQuorum(t *testing.T) {
	outage := killing("", f.boxes["nats-1"], f.boxes["nats-2"])
	rig.Check(t, outage.do(t.Context()))
	began := time.Now()
	err := f.load.write(t.Context(), f.apis[0], "without-quorum", 55*time.Second)
	if !apierrors.IsServiceUnavailable(err) || !strings.Contains(fmt.Sprint(err), "NATS") {
		t.Errorf("a write without a quorum gave %v; want 503 with the reason", err)
	}
	t.Logf("without a quorum, a write is refused after %s: %v", time.Since(began).Round(100*time.Millisecond), err)
	rig.Check(t, outage.undo(t.Context()))
	f.rollOut(t)
}
