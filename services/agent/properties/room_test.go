package properties

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

func newCollector() *collector { return &collector{nodes: map[events.Key]node{}, usage: newUsage()} }

func (c *collector) addNode(name, labels, spec, allocatable string) {
	c.setNode(kube.Item{Key: events.NewKey("", "Node", "", name), JSON: fmt.Appendf(nil,
		`{"metadata": {"labels": {"kubernetes.io/hostname": "h-%s", "csi/node": %[1]q %s}}, "spec": {%s}, "status": {"allocatable": {%s}}}`, name, labels, spec, allocatable)})
}

func (c *collector) addPod(name, node, spec string) {
	c.usage.set(kube.Item{Key: events.NewKey("", "Pod", "shop", name), JSON: fmt.Appendf(nil, `{"spec": {"nodeName": %q, %s}}`, node, spec)})
}

func TestRoomIsCountedNodeByNode(t *testing.T) {
	c := newCollector()
	const size = `"cpu": "8", "memory": "16Gi", "pods": "20", "hugepages-2Mi": "0"`
	for _, name := range []string{"a", "b", "c", "d"} {
		c.addNode(name, `, "pool": "web"`, `"taints": [{"key": "soft", "effect": "PreferNoSchedule"}]`, size)
	}
	c.addNode("cordoned", "", `"unschedulable": true`, size)
	c.addNode("gpu", "", `"taints": [{"key": "gpu", "effect": "NoSchedule"}]`, size+`, "example.com/gpu": "2"`)
	cpu := func(n string) string { return `"resources": {"requests": {"cpu": "` + n + `"}}` }
	// The sidecar runs beside the second init container, which makes 4 and, with the overhead, 4.25.
	c.addPod("init", "c", `"overhead": {"cpu": "250m"}, "containers": [{`+cpu("1")+`}], "initContainers": [{"restartPolicy": "Always", `+cpu("1")+`}, {`+cpu("3")+`}]`)
	c.addPod("whole", "d", cpu("9")+`, "containers": [{`+cpu("1")+`}]`)
	got, _ := json.Marshal(c.sum().Nodes)
	const want = `[{"labels":{"pool":"web"},"free":[` +
		`{"nodes":2,"resources":{"cpu":8000,"memory":17179869184,"pods":20}},` +
		`{"nodes":1,"resources":{"memory":17179869184,"pods":19}},` +
		`{"nodes":1,"resources":{"cpu":3700,"memory":17179869184,"pods":19}}]},` +
		`{"taints":[{"key":"gpu","effect":"NoSchedule"}],"free":[{"nodes":1,"resources":{"cpu":8000,"example.com/gpu":2,"memory":17179869184,"pods":20}}]}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func fitting(free amounts, cpu, memory int64) int64 {
	return min(free["cpu"]/cpu, free["memory"]/memory, free["pods"])
}

func fittingIn(entries []events.FreeNodes, cpu, memory int64) (n int64) {
	for _, entry := range entries {
		n += int64(entry.Nodes) * fitting(entry.Resources, cpu, memory)
	}
	return n
}

func TestASummaryNeverOverstates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(rapid.MapOf(rapid.SampledFrom([]string{"cpu", "memory", "pods"}), rapid.Int64Range(1, 30)), 1, 30).Draw(t, "nodes")
		most, cpu, memory := rapid.IntRange(1, 30).Draw(t, "most"), rapid.Int64Range(1, 8).Draw(t, "cpu"), rapid.Int64Range(1, 8).Draw(t, "memory")
		var fit int64
		for _, free := range nodes {
			fit += fitting(free, cpu, memory)
		}
		entries := summarize(nodes, most)
		if got := fittingIn(entries, cpu, memory); got > fit || got < fit && len(entries) < most || len(entries) > most {
			t.Fatalf("%d pods fit, and %d by %v", fit, got, entries)
		}
	})
}

// largeCluster has 5,000 unevenly loaded nodes, with labels and taints of their own and many from feature discovery.
func largeCluster() (c *collector, fit int64) {
	c, random := newCollector(), rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		labels, spec := fmt.Sprintf(`, "id": "i-%d", "pool": "p%d", "topology.kubernetes.io/zone": "z%d"`, i, i%4, i%3), ""
		for feature := range 60 {
			labels += fmt.Sprintf(`, "feature.node.kubernetes.io/cpu-cpuid.F%d": "true"`, feature)
		}
		cpu, memory := random.Int64N(32_000), random.Int64N(128<<30)
		if i%100 == 0 {
			spec = fmt.Sprintf(`"taints": [{"key": "leaving", "value": "%d", "effect": "NoSchedule"}]`, i)
		} else {
			fit += fitting(amounts{"cpu": cpu, "memory": memory, "pods": 110}, 500, 1<<30)
		}
		c.addNode(fmt.Sprint("n", i), labels, spec, fmt.Sprintf(`"cpu": "%dm", "memory": "%d", "pods": "110"`, cpu, memory))
	}
	return c, fit
}

func TestALargeClusterIsDescribedBriefly(t *testing.T) {
	c, fit := largeCluster()
	groups := c.sum().Nodes
	var counted int64
	for _, group := range groups {
		if group.Labels["pool"] == "" || group.Labels["topology.kubernetes.io/zone"] == "" || group.Labels["id"] != "" {
			t.Fatalf("a group has the labels %v", group.Labels)
		}
		if group.Taints == nil {
			counted += fittingIn(group.Free, 500, 1<<30)
		}
	}
	text, _ := json.Marshal(groups)
	t.Logf("%d bytes tell of room for %d of %d pods", len(text), counted, fit)
	if len(text) > maxRoomBytes+1 || counted > fit || counted < fit/2 {
		t.Error("the description is too large or too far off")
	}
	if !reflect.DeepEqual(groups, c.sum().Nodes) {
		t.Error("the same nodes are described in two ways")
	}
}

func BenchmarkFactsOf5000Nodes(b *testing.B) {
	c, _ := largeCluster()
	for b.Loop() {
		c.sum()
	}
}
