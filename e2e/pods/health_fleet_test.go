package pods

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// ward is a hub with clusters that run pods, and one test's namespace and placement of the same name.
type ward struct {
	*testing.T
	hub      *rig.Hub
	clusters []*rig.PodCluster
	name     string
}

func startWard(t *testing.T, clusters ...string) ward {
	r := rig.ForTest(t)
	w := ward{T: t, hub: rig.Must(r.Hub(t.Context()))(t), clusters: rig.Must(r.PodClusters(t.Context(), clusters...))(t)}
	for _, c := range w.clusters {
		rig.Must(w.hub.Join(t.Context(), c.Cluster))(t)
	}
	return w
}

// each runs cases side by side, since they mostly wait. A test's -parallel limit does not apply.
func (w ward) each(cases map[string]func(ward)) {
	done := make(chan bool)
	for name, run := range cases {
		go func() {
			done <- w.Run(name, func(t *testing.T) { run(ward{t, w.hub, w.clusters, name}) })
		}()
	}
	for range cases {
		<-done
	}
}

// place writes the namespace, a placement of it with a strategy in flow style, and objects.
func (w ward) place(strategy string, objects ...string) {
	w.Helper()
	w.apply(append([]string{`{apiVersion: v1, kind: Namespace, metadata: {name: NS}}`,
		`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: NS},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: NS}], strategy: {` + strategy + `}}}`}, objects...)...)
}

func (w ward) documents(objects []string) string {
	return "---\n" + strings.ReplaceAll(strings.Join(objects, "\n---\n"), "NS", w.name)
}

// apply writes objects to the hub as one change. NS stands for the namespace.
func (w ward) apply(objects ...string) {
	w.Helper()
	rig.Must(w.hub.PennantWithInput(w.Context(), w.documents(objects), "apply", "-f", "-"))(w)
}

// onMembers writes objects to every cluster directly.
func (w ward) onMembers(objects ...string) {
	w.Helper()
	for _, c := range w.clusters {
		rig.Must(c.Apply(w.Context(), w.documents(objects)))(w)
	}
}

func (w ward) words(line string) []string {
	return strings.Fields(strings.ReplaceAll(line, "NS", w.name))
}

// shows waits until a pennant command prints all of some texts, and returns its output.
func (w ward) shows(line string, texts ...string) (output string) {
	w.Helper()
	rig.Eventually(w, func() (err error) {
		output, err = w.hub.Pennant(w.Context(), w.words(line)...)
		for _, text := range texts {
			if !strings.Contains(output, text) {
				return fmt.Errorf("pennant %s lacks %q (%w):\n%s", line, text, err, output)
			}
		}
		return nil
	})
	return output
}

// good waits until a revision is the last good one.
func (w ward) good(revision int) {
	w.Helper()
	w.shows("rollout status NS -o json", fmt.Sprintf(`"lastGood": %d`, revision))
}

// has waits until kubectl prints exactly a text on a cluster.
func (w ward) has(cluster int, line, want string) {
	w.Helper()
	rig.Eventually(w, func() error {
		got, err := w.clusters[cluster].Kubectl(w.Context(), w.words(line)...)
		if err == nil && got != want {
			err = fmt.Errorf("kubectl %s on %s printed %q, want %q", line, w.clusters[cluster].Name, got, want)
		}
		return err
	})
}

// workload returns a workload named web whose one container has more fields, as has its pod.
func workload(kind, container, pod string) string {
	if !strings.Contains(container, "image:") {
		container = "image: " + rig.ShellImage + ", " + container
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web, namespace: NS}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: app, %s}], %s}}}}`, kind, container, pod)
}

func script(text string) string { return fmt.Sprintf("command: [sh, -c, %q]", text) }
