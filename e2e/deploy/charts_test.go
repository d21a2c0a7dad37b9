package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

// kubelet runs what a chart asks for as processes, since the cluster has no nodes.
type kubelet struct {
	rig     *rig.Rig
	cluster *rig.Cluster
}

func (k kubelet) helm(t *testing.T, args ...string) (string, error) {
	return rig.Run(t.Context(), "", rig.Must(rig.Tool("helm"))(t), append(args, "--kubeconfig", k.cluster.Kubeconfig)...)
}

// admit checks that a pod passes validation and the restricted Pod Security level.
func (k kubelet) admit(t *testing.T, namespace string, template corev1.PodTemplateSpec) {
	t.Helper()
	rig.Must(k.cluster.Kubectl(t.Context(), "label", "--overwrite", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted"))(t)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	pod.Name = "trial"
	// It stands for the claim that a StatefulSet adds.
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data"})
	rig.Must(k.cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
	for _, c := range template.Spec.Containers {
		if c.LivenessProbe == nil || c.ReadinessProbe == nil || c.Resources.Limits.Memory().IsZero() {
			t.Errorf("the container %s lacks a probe or a limit", c.Name)
		}
	}
}

// args returns a container's arguments with a folder for each mount, filled from
// its Secret, and with the given further replacements.
func (k kubelet) args(t *testing.T, namespace string, pod corev1.PodSpec, c corev1.Container, replace ...string) (args []string) {
	for _, mount := range c.VolumeMounts {
		dir := rig.Must(os.MkdirTemp(k.rig.Dir, mount.Name))(t)
		replace = append(replace, "="+mount.MountPath, "="+dir)
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.Secret != nil })
		if i < 0 {
			continue
		}
		secret := rig.Must(k.cluster.Client.CoreV1().Secrets(namespace).Get(t.Context(), pod.Volumes[i].Secret.SecretName, metav1.GetOptions{}))(t)
		for name, data := range secret.Data {
			rig.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o400))
		}
	}
	for _, arg := range c.Args {
		args = append(args, strings.NewReplacer(replace...).Replace(arg))
	}
	return args
}

func (k kubelet) statefulSet(t *testing.T, namespace, name string) corev1.PodSpec {
	set := rig.Must(k.cluster.Client.AppsV1().StatefulSets(namespace).Get(t.Context(), name, metav1.GetOptions{}))(t)
	k.admit(t, namespace, set.Spec.Template)
	return set.Spec.Template.Spec
}

// kubeconfigOf returns a kubeconfig with a service account's token.
func (k kubelet) kubeconfigOf(t *testing.T, namespace, account string) string {
	token := rig.Must(k.cluster.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t)
	kubeconfig, path := rig.Must(clientcmd.LoadFromFile(k.cluster.Kubeconfig))(t), filepath.Join(k.rig.Dir, account+".kubeconfig")
	kubeconfig.AuthInfos[k.cluster.Name] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	rig.Check(t, clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

func pennant(t *testing.T, args ...string) (string, error) {
	return rig.Run(t.Context(), "", rig.Must(rig.Binary("pennant"))(t), args...)
}

func TestCharts(t *testing.T) {
	r := rig.ForTest(t)
	// The command that `pennant join` prints names the chart from the top folder.
	t.Chdir(rig.Must(rig.Root())(t))
	k := kubelet{r, rig.Must(r.Cluster(t.Context(), "east", rig.ClusterOptions{Flags: []string{"--disable-admission-plugins=ServiceAccount"}}))(t)}
	keys := filepath.Join(r.Dir, "keys")
	rig.Must(pennant(t, "keys", keys))(t)

	for chart, why := range map[string]string{"pennant-hub": "pennant keys", "pennant-agent": "pennant join"} {
		if _, err := k.helm(t, "install", "bare", "deploy/charts/"+chart); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("%s without its file gave %v", chart, err)
		}
	}
	hub := installHub(t, k, keys)
	installAgent(t, k, hub)
	installOnNATS(t, k)
}

func installHub(t *testing.T, k kubelet, keys string) rig.API {
	addresses := rig.Must(porttest.Reserve(3))(t)
	rig.Must(k.helm(t, "install", "pennant", "deploy/charts/pennant-hub", "--namespace", "hub", "--create-namespace",
		"--set-file", "keys="+filepath.Join(keys, "keys.pem"), "--set", "archive.keep=720h", "--set", "busURLs={wss://"+addresses[2]+"}"))(t)
	pod := k.statefulSet(t, "hub", "pennant")
	args := k.args(t, "hub", pod, pod.Containers[0], "=:7443", "="+addresses[0], "=:7422", "="+addresses[1], "=:7423", "="+addresses[2])
	process := rig.Must(k.rig.Start("hub", rig.Must(rig.Binary("pennant"))(t), args...))(t)

	kubeconfig := filepath.Join(k.rig.Dir, "admin.kubeconfig")
	rig.Must(pennant(t, "user", "admin", "--group", "system:masters", "--keys", keys, "--server", "https://"+addresses[0], "--out", kubeconfig))(t)
	hub := rig.Must(rig.Connect(kubeconfig))(t)
	rig.Check(t, process.Await(t.Context(), func() error {
		_, err := hub.Client.Discovery().RESTClient().Get().AbsPath(pod.Containers[0].ReadinessProbe.HTTPGet.Path).DoRaw(t.Context())
		return err
	}))
	return hub
}

// installAgent runs the printed command, and the agent with no more than the
// rights that the chart gives it for the kinds to be placed.
func installAgent(t *testing.T, k kubelet, hub rig.API) {
	const namespace, name = "pennant-system", "pennant-agent"
	ctx := t.Context()
	printed := rig.Must(pennant(t, "--kubeconfig", hub.Kubeconfig, "join", "east", "--out", filepath.Join(k.rig.Dir, "east.join")))(t)
	_, command, _ := strings.Cut(printed, "  helm ")
	command, _, _ = strings.Cut(command, "\n")
	rig.Must(k.helm(t, strings.Fields(command)...))(t)
	kubeconfig := k.kubeconfigOf(t, namespace, name)
	rig.Must(rig.Must(rig.Connect(kubeconfig))(t).Kubectl(ctx, "auth", "can-i", "create", "clusterrolebindings"))(t)
	rig.Must(k.helm(t, append(strings.Fields(command), "--set-json", `rbac.rules=[{"apiGroups":[""],"resources":["namespaces","configmaps"],"verbs":["*"]}]`)...))(t)

	template := rig.Must(k.cluster.Client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{}))(t).Spec.Template
	k.admit(t, namespace, template)
	args := k.args(t, namespace, template.Spec, template.Spec.Containers[0], "=:7480", "="+porttest.One(t))
	agent := rig.Must(k.rig.Start("agent", rig.Must(rig.Binary(name))(t), append(args, "--kubeconfig", kubeconfig)...))(t)
	rig.Must(hub.Apply(ctx, placement("shop", "one")))(t)
	awaitValue(t, k.cluster, "shop", "one")
	if out := agent.Output(); strings.Contains(out, "forbidden") {
		t.Errorf("the agent lacks a right:\n%s", out)
	}
	// Once it has joined, an upgrade needs no join file.
	rig.Must(k.helm(t, "upgrade", name, "deploy/charts/"+name, "--namespace", namespace, "--set", "image.tag=v0.1.1"))(t)
}

func installOnNATS(t *testing.T, k kubelet) {
	install := []string{"install", "ha", "deploy/charts/pennant-hub", "--namespace", "hub", "--set", "keysSecret=pennant-keyring",
		"--set", "nats.enabled=true", "--set", "metricsServers.main=https://prometheus.example.com", "--set", "hosts={hub.example.com}", "--set", "archive.keep=720h"}
	if _, err := k.helm(t, install...); !strings.Contains(fmt.Sprint(err), "archive.claim") {
		t.Errorf("an archive that is not shared gave %v", err)
	}
	rig.Must(k.helm(t, append(install, "--set", "archive.claim=archive")...))(t)

	nats := k.statefulSet(t, "hub", "ha-nats")
	out := filepath.Join(k.rig.Dir, "nats")
	rig.Must(pennant(t, k.args(t, "hub", nats, nats.InitContainers[0], "=/nats", "="+out)...))(t)
	if config := string(rig.Must(os.ReadFile(filepath.Join(out, "nats.conf")))(t)); !strings.Contains(config, "@ha-nats-2.ha-nats.hub.svc:6222") {
		t.Errorf("the servers have no route to each other:\n%s", config)
	}
	// The servers' names resolve only in a cluster, so the flags are just parsed.
	hub := k.statefulSet(t, "hub", "ha")
	rig.Must(pennant(t, append(hub.Containers[0].Args, "--help")...))(t)
}
