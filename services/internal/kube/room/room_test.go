package room

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

func podOf(t *testing.T, spec string) *Pod {
	var pod corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte(spec), &pod); err != nil {
		t.Fatal(err)
	}
	return PodOf(&pod)
}

func TestFits(t *testing.T) {
	cluster := Of(&events.Facts{Nodes: []events.NodeGroup{
		{Labels: map[string]string{"zone": "a"}, Free: []events.FreeNodes{{Nodes: 10, Resources: map[string]int64{"cpu": 8000, "memory": 4 << 30, "pods": 20}}}},
		{
			Labels: map[string]string{"zone": "b"}, Taints: []events.NodeTaint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}},
			Free: []events.FreeNodes{{Nodes: 2, Resources: map[string]int64{"cpu": 16000, "example.com/gpu": 3, "pods": 20}}},
		},
	}})
	for spec, want := range map[string]int32{
		`{containers: [{}]}`: 200,
		// The ten nodes have 80 CPUs between them.
		`{containers: [{resources: {requests: {cpu: 12}}}]}`:                                                                            0,
		`{containers: [{resources: {requests: {cpu: 12}}}], tolerations: [{key: gpu, operator: Exists}]}`:                               2,
		`{containers: [{resources: {requests: {cpu: 12}}}], tolerations: [{key: gpu, value: "no"}]}`:                                    0,
		`{containers: [{resources: {requests: {cpu: 1, memory: 1500Mi}}}]}`:                                                             20,
		`{containers: [{resources: {limits: {cpu: 3}}}]}`:                                                                               20,
		`{containers: [{resources: {limits: {cpu: 3}, requests: {cpu: 1}}}]}`:                                                           80,
		`{containers: [{resources: {limits: {example.com/gpu: 1}}}], tolerations: [{operator: Exists}]}`:                                6,
		`{containers: [{resources: {requests: {cpu: 1}}}], initContainers: [{resources: {requests: {cpu: 4}}}]}`:                        20,
		`{containers: [{resources: {requests: {cpu: 1}}}], initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 4}}}]}`: 10,
		`{containers: [{}], nodeSelector: {zone: b}, tolerations: [{operator: Exists}]}`:                                                40,
		`{containers: [{}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		  {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: NotIn, values: [a]}]}]}}}}`: 0,
	} {
		if got := cluster.Fits(podOf(t, spec)); got != want {
			t.Errorf("%s: %d fit, want %d", spec, got, want)
		}
	}
}

func TestSumsCountAsOneNode(t *testing.T) {
	pod := podOf(t, `{containers: [{resources: {requests: {cpu: 300m}}}], nodeSelector: {zone: b}}`)
	facts := events.Facts{Available: map[string]resource.Quantity{"cpu": resource.MustParse("2"), "pods": resource.MustParse("100")}}
	if got := Of(&facts).Fits(pod); got != 6 {
		t.Errorf("%d fit, want 6", got)
	}
	if got := Of(&events.Facts{}).Fits(pod); got != 0 {
		t.Errorf("%d fit on a cluster that has reported nothing", got)
	}
}

func TestTakeUsesUpExactlyThatManyPods(t *testing.T) {
	pod := podOf(t, `{containers: [{resources: {requests: {cpu: 300m}}}]}`)
	free := rapid.Custom(func(t *rapid.T) events.FreeNodes {
		return events.FreeNodes{Nodes: rapid.IntRange(1, 9).Draw(t, "nodes"), Resources: map[string]int64{
			"cpu": rapid.Int64Range(0, 4000).Draw(t, "cpu"), "pods": rapid.Int64Range(0, 10).Draw(t, "pods"),
		}}
	})
	rapid.Check(t, func(t *rapid.T) {
		cluster := Of(&events.Facts{Nodes: []events.NodeGroup{{Free: rapid.SliceOfN(free, 1, 5).Draw(t, "free")}}})
		before, pods := cluster.Fits(pod), rapid.Int32Range(0, 200).Draw(t, "taken")
		left := cluster.Clone()
		left.Take(pod, pods)
		if after := left.Fits(pod); after != max(0, before-pods) || cluster.Fits(pod) != before {
			t.Fatalf("of %d, %d are left", before, after)
		}
	})
}
