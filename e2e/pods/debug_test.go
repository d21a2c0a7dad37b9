package pods

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// sickOnWest crashes on that cluster, and elsewhere counts the seconds.
const sickOnWest = `if [ $NODE = west ]; then echo "no database for run $(date +%s)"; exit 3; fi; i=0; while true; do echo "tick $i."; i=$((i+1)); sleep 1; done`

func TestACrashLoopIsDebuggedFromTheHub(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs two clusters, and waits for a crash loop")
	}
	ctx, r := t.Context(), rig.ForTest(t)
	w := ward{T: t, name: "shop", hub: rig.Must(r.Hub(ctx))(t), clusters: rig.Must(r.PodClusters(ctx, "east", "west"))(t)}
	rig.Must(w.hub.Join(ctx, w.clusters[0].Cluster))(t)
	westAgent := rig.Must(w.hub.Join(ctx, w.clusters[1].Cluster))(t)
	w.place("rollingUpdate: {maxUnavailable: 100%, minHealthySeconds: 0}",
		workload("Deployment", script(sickOnWest)+", env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]", ""))

	listed := w.shows("pods NS", "Running", "container app last exited with code 3", "Back-off restarting failed container")
	if lines := strings.Split(listed, "\n"); !strings.HasPrefix(lines[1], "west") || !strings.HasPrefix(lines[2], "east") {
		t.Errorf("the troubled pod is not first:\n%s", listed)
	}
	w.shows("pods NS --logs --tail -1", "[west/web-", "/app] no database", "[east/web-", "/app] tick 0.")
	w.shows("pods NS --logs --previous", "/app] no database")

	east := w.member("east")
	w.readsWithKubectl(east)
	kubectl, pennant := rig.Must(rig.Tool("kubectl"))(t), rig.Must(rig.Binary("pennant"))(t)
	watch := rig.Must(r.Start("watch", kubectl, "--kubeconfig", east.Kubeconfig, "get", "pods", "--watch"))(t)
	follower := rig.Must(r.Start("follow", pennant, "--kubeconfig", w.hub.Kubeconfig, "pods", "shop", "--logs", "--follow", "--tail", "-1"))(t)
	w.prints(follower, "tick 0.", "no database")

	// A large log arrives as the member has it. On a busy node, that can lack what was written just before the exit.
	w.apply(oneOff("large", "seq 100000"))
	w.prints(watch, "large", "Completed")
	direct := rig.Must(w.clusters[0].Kubectl(ctx, w.words("logs job/large -n NS")...))(t)
	lines := strings.Count(direct, "\n")
	t.Logf("the member has %d lines", lines)
	if log := rig.Must(east.Kubectl(ctx, "logs", "job/large"))(t); log != direct || lines < 10000 {
		t.Errorf("the log has %d lines through the hub", strings.Count(log, "\n"))
	}
	w.prints(follower, fmt.Sprintf("/app] %d\n", lines))

	// The follower outlasts the hub, and neither repeats nor skips a line.
	rig.Check(t, w.hub.Restart(ctx))
	ticks := strings.Count(follower.Output(), "] tick ")
	w.prints(follower, fmt.Sprintf("] tick %d.", ticks+2))
	for i := range ticks + 2 {
		if n := strings.Count(follower.Output(), fmt.Sprintf("] tick %d.", i)); n != 1 {
			t.Errorf("tick %d came %d times", i, n)
		}
	}

	// A cluster whose agent hangs is named, and the other is shown.
	rig.Must(rig.Run(ctx, "", "kill", "-STOP", strconv.Itoa(westAgent.PID())))(t)
	w.prints(follower, "warning: west: its agent does not answer")
	w.shows("pods NS -o json", `"cluster": "east"`, `"why": "its agent `)
	w.shows("log --type members.read", "pods in shop")
}

func oneOff(name, command string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: NS},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: %s, %s}]}}}}`, name, rig.ShellImage, script(command))
}

// member returns the way to a cluster through the hub.
func (w ward) member(cluster string) rig.API {
	file := filepath.Join(w.TempDir(), "kubeconfig")
	rig.Must(w.hub.Pennant(w.Context(), "kubeconfig", cluster, "-n", w.name, "--out", file))(w)
	return rig.Must(rig.Connect(file))(w)
}

// prints waits until a process has printed all of some texts.
func (w ward) prints(p *rig.Process, texts ...string) {
	w.Helper()
	rig.Check(w, p.Await(w.Context(), func() error {
		output := p.Output()
		for _, text := range texts {
			if !strings.Contains(output, text) {
				return fmt.Errorf("%s has not printed %q", p.Name, text)
			}
		}
		return nil
	}))
}

func (w ward) readsWithKubectl(member rig.API) {
	for line, want := range map[string]string{
		"get all":                        "replicaset.apps/web-",
		"get nodes -o wide":              "containerd",
		"describe deployment web":        "ScalingReplicaSet",
		"events":                         "Scheduled",
		"logs deploy/web":                "tick 0.",
		"rollout status deploy/web":      "successfully rolled out",
		"explain deployment.spec.paused": "boolean",
		"auth can-i get pods/web":        "yes",
	} {
		if got, err := member.Kubectl(w.Context(), w.words(line)...); err != nil || !strings.Contains(got, want) {
			w.Errorf("kubectl %s lacks %q (%v):\n%s", line, want, err, got)
		}
	}
	for line, want := range map[string]string{
		"get secrets --all-namespaces":     "secrets are never served",
		"get configmaps -n pennant-system": "the agent's own namespace",
		"delete deployment web":            "read-only",
		"scale deploy/web --replicas 2":    "read-only",
		"exec deploy/web -- true":          "pods/exec is never served",
		"attach deploy/web":                "pods/attach is never served",
		"port-forward deploy/web :8080":    "pods/portforward is never served",
	} {
		if _, err := member.Kubectl(w.Context(), w.words(line)...); err == nil || !strings.Contains(err.Error(), want) {
			w.Errorf("kubectl %s gave %v, want %q", line, err, want)
		}
	}
	// The controller manager puts a ConfigMap in every namespace, and so in the agent's.
	if all := rig.Must(member.Kubectl(w.Context(), "get", "configmaps", "--all-namespaces"))(w); strings.Contains(all, "pennant-system") || !strings.Contains(all, w.name) {
		w.Errorf("the ConfigMaps of all namespaces are:\n%s", all)
	}
}
