package pods

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/manual"
	"github.com/pennant-fleet/pennant/e2e/rig"
)

const repository = "registry.example.com/pennant"

// pennantImage has the programs where deploy/Dockerfile puts them, and likewise no CA certificates.
func pennantImage(t *testing.T) rig.Image {
	chart := rig.Must(os.ReadFile("../../deploy/charts/pennant-hub/Chart.yaml"))(t)
	return rig.Image{
		Name:       repository + ":" + string(regexp.MustCompile(`appVersion: (.*)`).FindSubmatch(chart)[1]),
		Programs:   map[string]string{"/pennant": rig.Must(rig.Binary("pennant"))(t), "/pennant-agent": rig.Must(rig.Binary("pennant-agent"))(t)},
		Entrypoint: []string{"/pennant"}, User: "65532:65532",
	}
}

// An operator works at a shell on one cluster, which has Pennant's image.
type operator struct {
	*manual.Reader
	t       *testing.T
	rig     *rig.Rig
	cluster *rig.PodCluster
}

func newOperator(t *testing.T) operator {
	r := rig.ForTest(t)
	c := rig.Must(r.PodCluster(t.Context(), "east", rig.PodOptions{}))(t)
	rig.Check(t, c.AddImage(t.Context(), pennantImage(t)))
	o := operator{manual.NewReader(t, c.Cluster), t, r, c}
	// On a node of the rig, forwarded ports cannot collide with the machine's. Elsewhere the shell runs here.
	o.Via, _ = c.NodeCommand("env")
	o.Run(`export KUBECONFIG=$PWD/east.kubeconfig
pennant keys ./keys
for namespace in pennant pennant-system; do
  kubectl create namespace $namespace
  kubectl label namespace $namespace pod-security.kubernetes.io/enforce=restricted
done`, "")
	t.Cleanup(func() {
		if t.Failed() {
			o.describe()
		}
	})
	return o
}

const (
	installHub   = "helm upgrade --install pennant deploy/charts/pennant-hub --namespace pennant --set-file keys=keys/keys.pem --set image.repository=" + repository
	installAgent = "helm upgrade --install pennant-agent deploy/charts/pennant-agent --namespace pennant-system --set-file join=east.join --set image.repository=" + repository
)

// followNotes runs the commands in what Helm printed.
func (o operator) followNotes(printed string) {
	o.t.Helper()
	_, commands, _ := strings.Cut(printed, "check the hub:")
	o.Run(commands, `bus +ok`)
}

func (o operator) awaitKubectl(want string, args ...string) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		got, err := o.cluster.Kubectl(o.t.Context(), args...)
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("want %q in:\n%s", want, got)
		}
		return err
	})
}

func TestTheChartsWithTheirDefaults(t *testing.T) {
	o := newOperator(t)
	o.followNotes(o.Run(installHub, "NOTES"))
	o.Run("pennant --kubeconfig admin.kubeconfig join east --label env=prod --out east.join\n"+installAgent+" --wait", "deployed")
	o.Run(`pennant --kubeconfig admin.kubeconfig apply -f docs/examples/first-placement.yaml --wait
kubectl --namespace hello get configmap greeting -o yaml`, "hello from east")

	const claim = "kubectl --namespace pennant get pvc data-pennant-0 -o jsonpath={.spec.resources.requests.storage}"
	o.Run(installHub+" --set storage.size=12Gi\n"+claim, "12Gi$")
	o.Run("helm uninstall pennant --namespace pennant --wait\n"+installHub+" --set storage.size=12Gi --wait\n"+
		"kubectl --namespace pennant exec pennant-0 -- /pennant --kubeconfig /data/admin.kubeconfig status", "hello")
}

// The platform here assigns the image's user and no group, so nothing gives the volumes to that user.
func TestAnUnwritableVolumeNamesTheUser(t *testing.T) {
	o := newOperator(t)
	rig.Must(o.cluster.NodeCommand("true"))(t)
	o.Run(installHub+" --set userID=platform --set nats.enabled=true --set nats.hubReplicas=1\n"+
		"kubectl --namespace pennant get statefulsets -o jsonpath={..securityContext} | grep -v 'runAsUser\\|fsGroup\"'", "runAsNonRoot")
	o.awaitKubectl("the data folder /data: open /data/lock: permission denied; it must be writable by the user id 65532", "--namespace", "pennant", "logs", "pennant-0")
	o.awaitKubectl("it must be writable by the user id 65532", "--namespace", "pennant", "logs", "pennant-nats-0", "--container", "config")

	o.Run("helm uninstall pennant --namespace pennant --wait --cascade foreground\n"+
		"chown -R 65532 $(kubectl get pv -o jsonpath={..local.path})\n"+installHub+" --set userID=platform --wait", "deployed")
}
