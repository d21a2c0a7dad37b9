// Package spine drives the main job with kubectl: from the hub, through the
// log, to real member clusters.
package spine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const (
	example       = "../../docs/examples/first-placement.yaml"
	waitAvailable = "wait --for=condition=ClusterResourcePlacementAvailable --timeout=120s crp/hello"
)

func kubectl(t *testing.T, api rig.API, command string) string {
	t.Helper()
	return rig.Must(api.Kubectl(t.Context(), strings.Fields(command)...))(t)
}

func expect(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Fatalf("want %q in:\n%s", want, got)
		}
	}
}

type fleet struct {
	hub     *rig.Hub
	members []*rig.Cluster
	agents  []*rig.Process
}

func TestTheMainJob(t *testing.T) {
	r := rig.ForTest(t)
	f := &fleet{hub: rig.Must(r.Hub(t.Context()))(t)}
	for _, name := range []string{"east", "west"} {
		member := rig.Must(r.Cluster(t.Context(), name, rig.ClusterOptions{Controllers: "namespace"}))(t)
		f.members = append(f.members, member)
		f.agents = append(f.agents, rig.Must(f.hub.Join(t.Context(), member, "env=prod", "region="+name))(t))
	}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"objects appear", f.place},
		{"a wait never returns on the revision before", f.edit},
		{"an invalid manifest appends nothing", f.refuse},
		{"drift is repaired and recorded", f.drift},
		{"restarts write to no placed object", f.restart},
		{"a deleted object is pruned", f.prune},
		{"deleting the placement removes what it made", f.remove},
		{"a ResourcePlacement recovers when its namespace arrives", f.namespaceLast},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (f *fleet) place(t *testing.T) {
	expect(t, kubectl(t, f.hub.API, "get memberclusters"), "NAME JOINED", "east True", "west True")
	kubectl(t, f.hub.API, "apply -f "+example)
	kubectl(t, f.hub.API, waitAvailable)
	expect(t, kubectl(t, f.hub.API, "get crp"), "NAME GEN SCHEDULED SCHEDULED-GEN AVAILABLE AVAILABLE-GEN AGE", "hello 1 True 1 True 1")
	for _, member := range f.members {
		expect(t, kubectl(t, member.API, "-n hello get configmap greeting -o jsonpath={.data.text}"), "hello from "+member.Name)
	}
	expect(t, rig.Must(f.hub.Pennant(t.Context(), "status", "hello"))(t), "east Available", "west Available")
	expect(t, rig.Must(f.hub.Pennant(t.Context(), "log"))(t), "admin", "revision cut", "picked", "rendered", "released to", "Available on")
}

func (f *fleet) edit(t *testing.T) {
	for i := range 5 {
		kubectl(t, f.hub.API, fmt.Sprintf(`-n hello patch configmap greeting -p {"data":{"round":"r%d"}}`, i))
		kubectl(t, f.hub.API, waitAvailable)
		for _, member := range f.members {
			expect(t, kubectl(t, member.API, "-n hello get configmap greeting -o jsonpath={.data.round}"), fmt.Sprint("r", i))
		}
	}
	// With one member stopped, its health of the revision before must not count.
	f.agents[1].Kill()
	kubectl(t, f.hub.API, `-n hello patch configmap greeting -p {"data":{"round":"last"}}`)
	if out, err := f.hub.Kubectl(t.Context(), append(strings.Fields(waitAvailable), "--timeout=1s")...); err == nil {
		t.Fatalf("the wait returned while west had the revision before: %s", out)
	}
	f.agents[1] = rig.Must(f.agents[1].Again())(t)
	kubectl(t, f.hub.API, waitAvailable)
	expect(t, kubectl(t, f.members[1].API, "-n hello get configmap greeting -o jsonpath={.data.round}"), "last")
}

func (f *fleet) refuse(t *testing.T) {
	manifests := string(rig.Must(os.ReadFile(example))(t))
	writes := func() string { return rig.Must(f.hub.Pennant(t.Context(), "log", "--author", "admin"))(t) }
	before := writes()
	_, err := f.hub.Apply(t.Context(), strings.Replace(manifests[strings.LastIndex(manifests, "---"):], "PickAll", "PickSome", 1))
	expect(t, fmt.Sprint(err), "spec.policy.placementType", `Unsupported value: "PickSome"`)
	if after := writes(); after != before {
		t.Errorf("the log grew by:\n%s", strings.TrimPrefix(after, before))
	}
}

func (f *fleet) drift(t *testing.T) {
	east := f.members[0]
	kubectl(t, east.API, `-n hello patch configmap greeting -p {"data":{"text":"tampered"}}`)
	rig.Eventually(t, func() error {
		if text := kubectl(t, east.API, "-n hello get configmap greeting -o jsonpath={.data.text}"); text != "hello from east" {
			return fmt.Errorf("the text is %q", text)
		}
		if log := rig.Must(f.hub.Pennant(t.Context(), "log", "--cluster", "east"))(t); !strings.Contains(log, "drift") {
			return fmt.Errorf("no drift in the log:\n%s", log)
		}
		return nil
	})
}

// writes returns the members' own counts of writes to the kinds placed here.
func (f *fleet) writes(t *testing.T) (counts string) {
	for _, member := range f.members {
		for line := range strings.Lines(kubectl(t, member.API, "get --raw /metrics")) {
			placed := strings.Contains(line, `resource="serviceaccounts"`) || strings.Contains(line, `resource="namespaces"`)
			read := strings.Contains(line, `verb="GET"`) || strings.Contains(line, `verb="LIST"`) || strings.Contains(line, `verb="WATCH"`)
			if strings.HasPrefix(line, "apiserver_request_total") && placed && !read && !strings.Contains(line, `dry_run="All"`) {
				counts += line
			}
		}
		counts += kubectl(t, member.API, "-n hello get configmap greeting -o jsonpath={.metadata.resourceVersion}") + "\n"
	}
	return counts
}

func (f *fleet) restart(t *testing.T) {
	before := f.writes(t)
	rig.Check(t, f.hub.Restart(t.Context()))
	for i, agent := range f.agents {
		f.agents[i] = rig.Must(agent.Again())(t)
	}
	// Once a new object has arrived, the agents have been through all the rest.
	kubectl(t, f.hub.API, "-n hello create configmap extra")
	kubectl(t, f.hub.API, waitAvailable)
	if after := f.writes(t); after != before {
		t.Errorf("writes before:\n%s\nand after:\n%s", before, after)
	}
}

func (f *fleet) prune(t *testing.T) {
	kubectl(t, f.hub.API, "-n hello delete configmap extra")
	f.awaitGone(t, "-n hello get configmap extra")
	for _, member := range f.members {
		kubectl(t, member.API, "-n hello get configmap greeting")
	}
}

func (f *fleet) remove(t *testing.T) {
	kubectl(t, f.hub.API, "delete crp hello")
	f.awaitGone(t, "get namespace hello")
	kubectl(t, f.hub.API, "-n hello get configmap greeting")
}

func (f *fleet) namespaceLast(t *testing.T) {
	kubectl(t, f.hub.API, "create namespace late")
	kubectl(t, f.hub.API, "-n late create configmap app")
	rig.Must(f.hub.Apply(t.Context(), `{"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ResourcePlacement",
		"metadata": {"name": "app", "namespace": "late"},
		"spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "ConfigMap"}]}}`))(t)
	kubectl(t, f.hub.API, "-n late wait --for=condition=ResourcePlacementApplied=False --timeout=120s rp/app")
	rig.Must(f.hub.Apply(t.Context(), `{"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ClusterResourcePlacement",
		"metadata": {"name": "late"},
		"spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "late", "selectionScope": "NamespaceOnly"}]}}`))(t)
	kubectl(t, f.hub.API, "-n late wait --for=condition=ResourcePlacementAvailable --timeout=120s rp/app")
}

func (f *fleet) awaitGone(t *testing.T, get string) {
	t.Helper()
	for _, member := range f.members {
		rig.Eventually(t, func() error {
			if found := kubectl(t, member.API, get+" --ignore-not-found"); found != "" {
				return fmt.Errorf("%s still has:\n%s", member.Name, found)
			}
			return nil
		})
	}
}
