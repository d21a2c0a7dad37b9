package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// BenchmarkAgent measures bin/pennant-agent with 1,000 placed objects, and then
// with 10,000 pods as well. Run it with -run '^$' -bench Agent -benchtime 1x.
func BenchmarkAgent(b *testing.B) {
	ctx := b.Context()
	hub := rig.Must(rig.ForTest(b).Hub(ctx))(b)
	agent := rig.Must(hub.Join(ctx, cluster))(b)
	peak := func(name string, work func()) {
		b.ReportMetric(float64(peakRSS(b, agent, work))/(1<<20), "MiB-"+name)
	}
	peak("objects", func() {
		rig.Must(hub.PennantWithInput(ctx, thousandObjects(), "apply", "-f", "-"))(b)
		rig.Must(hub.Kubectl(ctx, "wait", "--timeout=5m", "--for=condition=ClusterResourcePlacementApplied", "crp", "--all"))(b)
	})
	b.ReportMetric(float64(medianRepair(b).Microseconds())/1000, "ms-repair")
	peak("pods", func() { createPods(b, 10_000) })
	agent = rig.Must(agent.Again())(b)
	peak("restarted", func() { time.Sleep(20 * time.Second) })
	b.ReportMetric(0, "ns/op")
}

func peakRSS(b *testing.B, p *rig.Process, work func()) int64 {
	stop, result := make(chan struct{}), make(chan int64, 1)
	go func() {
		for peak := int64(0); ; {
			if rss, err := p.RSS(b.Context()); err == nil {
				peak = max(peak, rss)
			}
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	func() {
		defer close(stop)
		work()
	}()
	return <-result
}

// thousandObjects returns ten placements, each of a namespace, 20 Deployments and 79 ConfigMaps of 1 KiB.
func thousandObjects() string {
	var documents []string
	for i := range 10 {
		name := fmt.Sprint("load-", i)
		documents = append(documents, in(name, namespace), placementOf(name, ""))
		for j := range 20 {
			documents = append(documents, in(name, strings.NewReplacer("web", fmt.Sprint("web-", j), "\t", " ").Replace(deployment("", "image: one"))))
		}
		for j := range 79 {
			documents = append(documents, in(name, configMap(fmt.Sprint("c", j), "k: "+strings.Repeat("x", 1024))))
		}
	}
	return "---\n" + strings.Join(documents, "\n---\n")
}

// medianRepair times 100 edits on the member, from sending each until a watch shows it undone.
func medianRepair(b *testing.B) time.Duration {
	configMaps := cluster.Client.CoreV1().ConfigMaps("load-0")
	watch := rig.Must(configMaps.Watch(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name=c0", ResourceVersion: "0"}))(b)
	defer watch.Stop()
	<-watch.ResultChan()
	var times []time.Duration
	for range 100 {
		time.Sleep(50 * time.Millisecond)
		began := time.Now()
		rig.Must(configMaps.Patch(b.Context(), "c0", types.MergePatchType, []byte(`{"data": {"k": "drifted"}}`),
			metav1.PatchOptions{FieldManager: "kubectl-edit"}))(b)
		for event := range watch.ResultChan() {
			if event.Object.(*corev1.ConfigMap).Data["k"] != "drifted" {
				break
			}
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// createPods makes scheduled pods of about 4 KiB each.
func createPods(b *testing.B, n int) {
	rig.Must(cluster.Kubectl(b.Context(), "create", "serviceaccount", "default"))(b)
	var pod corev1.Pod
	rig.Check(b, yaml.Unmarshal([]byte(`{metadata: {generateName: pod-, annotations: {filler: `+strings.Repeat("x", 2048)+`}},
  spec: {nodeName: node, containers: [{name: c, image: one, resources: {requests: {cpu: 100m, memory: 64Mi}}}]}}`), &pod))
	var writers errgroup.Group
	writers.SetLimit(8)
	for range n {
		writers.Go(func() error {
			_, err := cluster.Client.CoreV1().Pods("default").Create(b.Context(), pod.DeepCopy(), metav1.CreateOptions{})
			return err
		})
	}
	rig.Check(b, writers.Wait())
}
