package agent_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// fleet is a real hub and a real agent, on a member with Kubernetes' controllers.
type fleet struct {
	*testing.T
	rig   *rig.Rig
	hub   *rig.Hub
	east  *rig.Cluster
	agent *rig.Process
}

func startFleet(t *testing.T, controllers string) *fleet {
	r := rig.ForTest(t)
	f := &fleet{T: t, rig: r, hub: rig.Must(r.Hub(t.Context()))(t)}
	f.east = rig.Must(r.Cluster(t.Context(), "east", rig.ClusterOptions{Controllers: controllers}))(t)
	f.agent = rig.Must(f.hub.Join(t.Context(), f.east))(t)
	return f
}

func TestWithARealHub(t *testing.T) {
	f := startFleet(t, "namespace,garbagecollector,serviceaccount,root-ca-cert-publisher,deployment,replicaset,endpoint,endpointslice")
	for _, step := range []struct {
		name string
		run  func(*fleet)
	}{
		{"drift commands", (*fleet).driftCommands},
		{"a drift that is hard to read", (*fleet).subtleDrift},
		{"secret values", (*fleet).secretValues},
		{"moving in one batch", (*fleet).moving},
		{"an envelope's scope", (*fleet).envelopeScope},
		{"a shared object", (*fleet).sharing},
		{"moving in", (*fleet).movingIn},
		{"namespaces", (*fleet).namespaces},
		{"a restarted API server", (*fleet).restarting},
		{"no hub, and leaving", (*fleet).leaving},
	} {
		t.Run(step.name, func(t *testing.T) { f.T = t; step.run(f) })
	}
}

func (f *fleet) kubectl(api rig.API, args string) string {
	f.Helper()
	return rig.Must(api.Kubectl(f.Context(), strings.Fields(args)...))(f)
}

func (f *fleet) pennant(args string) string {
	f.Helper()
	return rig.Must(f.hub.Pennant(f.Context(), strings.Fields(args)...))(f)
}

func (f *fleet) publish(documents ...string) {
	f.Helper()
	rig.Must(f.hub.PennantWithInput(f.Context(), "---\n"+strings.Join(documents, "\n---\n"), "apply", "-f", "-"))(f)
}

// shows waits until a command's output, or its error, has each text.
func (f *fleet) shows(run func(context.Context, ...string) (string, error), args string, texts ...string) {
	f.Helper()
	rig.Eventually(f, func() error {
		out, err := run(f.Context(), strings.Fields(args)...)
		for _, text := range texts {
			if !strings.Contains(fmt.Sprint(out, err), text) {
				return fmt.Errorf("%s: no %q in %s", args, text, fmt.Sprint(out, err))
			}
		}
		return nil
	})
}

func in(name, document string) string { return strings.ReplaceAll(document, "NS", name) }

func placementOf(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %s},
  spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}], %s}}`, name, spec)
}

func (f *fleet) driftCommands() {
	const settings, level = "-n billing configmap/settings", " -o jsonpath={.data.logLevel}"
	f.kubectl(f.hub.API, "apply -f ../../docs/examples/apply-strategy.yaml")
	f.shows(f.east.Kubectl, "get "+settings+level, "info")
	drift := func(value string) {
		f.kubectl(f.east.API, "patch "+settings+` -p {"data":{"maintenance":"on","logLevel":"`+value+`"}}`)
		f.shows(f.hub.Pennant, "drift billing --ended 0", "ConfigMap/billing/settings on east: held", "kubectl-patch", "/data/logLevel", "+ "+value)
	}

	drift("debug")
	f.shows(f.hub.Kubectl, "get crp billing -o yaml", "driftedPlacements", "valueInMember: debug")
	f.pennant("drift repair billing")
	f.shows(f.hub.Pennant, "drift", "repaired on the order of")
	f.shows(f.east.Kubectl, "get "+settings+" -o jsonpath={.data}", `{"logLevel":"info","maintenance":"on"}`)

	for _, value := range []string{"warn", "error"} { // The second extends the first's override.
		drift(value)
		f.shows(f.hub.Pennant, "drift accept billing --cluster east --dry-run", "kind: ResourceOverride", "value: "+value)
		f.pennant("drift accept billing --cluster east")
		f.shows(f.hub.Pennant, "drift --ended 0", "no drift")
		f.kubectl(f.hub.API, "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable crp/billing")
		f.shows(f.east.Kubectl, "get "+settings+level, value)
	}
	f.shows(f.hub.Pennant, "drift", "accepted by")
	f.shows(f.hub.Pennant, "drift biling", `did you mean "billing"`)
}

func (f *fleet) subtleDrift() {
	long := strings.Repeat("x", 2000)
	f.publish(in("subtle", namespace), in("subtle", configMap("a", "long: "+long+"hub")), in("subtle", strings.ReplaceAll(deployment("replicas: 1,", "image: one"), "\t", " ")),
		placementOf("subtle", "strategy: {applyStrategy: {whenToApply: IfNotDrifted, comparisonOption: FullComparison}}"))
	f.shows(f.east.Kubectl, "get -n subtle configmaps,deployments", "configmap/a", "deployment.apps/web")
	f.kubectl(f.east.API, "scale -n subtle deployment/web --replicas 3")
	f.kubectl(f.east.API, `patch -n subtle configmap/a -p {"data":{"long":"`+long+`member"}}`)
	f.kubectl(f.east.API, `patch -n subtle configmap/a --field-manager operator -p {"data":{"added":"x"}}`)
	f.shows(f.hub.Pennant, "drift subtle", "changed by kubectl (scale)", "/data/long, by kubectl-patch", "/data/added, by operator", "xhub\n", "xmember\n")

	f.pennant("drift repair subtle")
	f.shows(f.hub.Pennant, "drift subtle", "Deployment.apps/subtle/web on east: repaired on the order of", "ConfigMap/subtle/a on east: held; the repair that admin ordered cannot undo this")
	f.shows(f.east.Kubectl, "get -n subtle configmap/a -o jsonpath={.data.long}", "xhub")
}

func (f *fleet) secretValues() {
	values := []string{"plain-s3cret", "wrapped-s3cret", "patched-s3cret", "drifted-s3cret", "invalid-s3cret"}
	secret := func(name, value string) string {
		return in("vault", object("v1", "Secret", name, "stringData: {k: "+value+"}"))
	}
	rig.Must(f.hub.Apply(f.Context(), strings.Join([]string{
		"", in("vault", namespace), secret("plain", values[0]), secret("patched", "x"),
		in("vault", object("v1", "Secret", "invalid", "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "+values[4]+"}")),
		in("vault", object("placement.kubernetes-fleet.io/v1beta1", "ResourceEnvelope", "e", "data: {s: "+secret("wrapped", values[1])+"}")),
		in("vault", object("placement.kubernetes-fleet.io/v1", "ResourceOverride", "o", `spec: {placement: {name: vault},
  resourceSelectors: [{group: "", version: v1, kind: Secret, name: patched}], policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []},
  jsonPatchOverrides: [{op: replace, path: /data/k, value: `+encoded(values[2])+`}]}]}}`)),
		placementOf("vault", ""),
	}, "\n---\n")))(f)
	f.shows(f.east.Kubectl, "get secrets -n vault -o yaml", encoded(values[0]), encoded(values[1]), encoded(values[2]))
	f.kubectl(f.east.API, `patch -n vault secret/plain -p {"stringData":{"k":"`+values[3]+`"}}`)
	f.shows(f.hub.Pennant, "drift vault", "Secret/vault/plain on east: repaired", "redacted")
	f.shows(f.hub.Kubectl, "get crp vault -o yaml", "failedPlacements", "withheld")

	places := map[string]string{
		"the agent's output": f.agent.Output(), "the hub's output": f.hub.Process.Output(), "the log": f.pennant("log -o json"),
		"status": f.kubectl(f.hub.API, "get crp,memberclusters,clusterresourcebindings,clusterresourcesnapshots -o yaml") + f.pennant("status vault"),
		"drift":  f.pennant("drift -o json"), "metrics": f.kubectl(f.hub.API, "get --raw /metrics"),
	}
	rig.Check(f, filepath.WalkDir(f.hub.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // The hub may have just removed it.
			places[path] = string(data)
		}
		return err
	}))
	for place, text := range places {
		for _, value := range values {
			if strings.Contains(text, value) || strings.Contains(text, encoded(value)) {
				f.Errorf("%s is in %s", value, place)
			}
		}
	}
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

func (f *fleet) moving() {
	const uid = "get clusterrole/mover -o jsonpath={.metadata.uid}"
	selecting := func(name, role string) string {
		return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %s},
  spec: {resourceSelectors: [{group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: %s}]}}`, name, role)
	}
	// A placement that selected nothing would be held by the brake.
	f.publish("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: spare}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: mover}}", selecting("left", "mover"))
	f.shows(f.east.Kubectl, "get clusterroles", "mover")
	before := f.kubectl(f.east.API, uid)
	for _, move := range [][2]string{{"left", "right"}, {"right", "left"}, {"left", "right"}} {
		f.publish(selecting(move[0], "spare"), selecting(move[1], "mover"))
		f.kubectl(f.hub.API, "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable crp/left crp/right")
		expectEqual(f.T, f.kubectl(f.east.API, uid), before)
	}
	f.kubectl(f.hub.API, "delete crp/right")
	f.shows(f.east.Kubectl, uid, "NotFound")
}

func (f *fleet) envelopeScope() {
	binding := object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "wrapped", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}")
	f.publish(in("tenant", namespace), placementOf("tenant", ""),
		in("tenant", object("placement.kubernetes-fleet.io/v1beta1", "ResourceEnvelope", "e", "data: {b: "+binding+"}")))
	f.shows(f.hub.Kubectl, "get crp tenant -o json", "its kind is cluster-scoped on the member")
	f.shows(f.east.Kubectl, "get clusterrolebinding/wrapped", "NotFound")
}

// sharing lets each placement in turn bring an edit while the other is paused.
func (f *fleet) sharing() {
	const wait = "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable "
	const value = "get -n shared configmap/a -o jsonpath={.data.k}"
	f.publish(in("shared", namespace), in("shared", configMap("a", "k: v")), placementOf("shared", ""))
	f.kubectl(f.hub.API, wait+"crp/shared")
	f.publish(strings.Replace(placementOf("shared", ""), "shared", "second", 1))
	f.kubectl(f.hub.API, wait+"crp/second")
	for _, order := range [][2]string{{"second", "shared"}, {"shared", "second"}} {
		leads, lags := order[0], order[1]
		before := f.kubectl(f.east.API, value)
		f.pennant("rollout pause " + lags)
		f.publish(in("shared", configMap("a", "k: "+leads)))
		f.shows(f.hub.Pennant, "status "+leads, "Waiting", "placement "+lags)
		expectEqual(f.T, f.kubectl(f.east.API, value), before)
		f.pennant("rollout resume " + lags)
		f.kubectl(f.hub.API, wait+"crp/"+lags)
		expectEqual(f.T, f.kubectl(f.east.API, value), leads)
	}
	expectEqual(f.T, strings.Contains(f.pennant("log -o json"), "placed it first"), false)
}

// The placement is more than one Secret can hold, and one of its objects more than the member can.
func TestALargePlacement(t *testing.T) {
	f := startFleet(t, "")
	noise := func(size int) string {
		data := make([]byte, size/2)
		_, _ = rand.Read(data) // It never fails.
		return fmt.Sprintf("x%x", data)
	}
	documents := []string{
		in("large", namespace), in("large", widget("{blob: "+noise(3<<20)+"}")),
		strings.Replace(placementOf("large", ""), "}]", "}, {group: apiextensions.k8s.io, version: v1, kind: CustomResourceDefinition, name: widgets.large.example.com}]", 1),
	}
	for i := range 5000 {
		documents = append(documents, in("large", configMap(fmt.Sprint("c", i), "k: "+noise(200))))
	}
	f.publish(in("large", strings.ReplaceAll(crd("{type: object, x-kubernetes-preserve-unknown-fields: true, description: "+noise(900_000)+"}"), "\t", " ")))
	f.shows(f.hub.Kubectl, "api-resources --api-group large.example.com", "widgets")
	f.publish(documents...)
	f.shows(f.hub.Kubectl, "get crp large -o json", "failedPlacements", "Widget", "too large")
	expectEqual(f.T, strings.Count(f.kubectl(f.east.API, "get -n large configmaps -o name"), "configmap/c"), 5000)

	// A new agent reads all that back, and still knows what it created.
	f.agent.Kill()
	f.agent = rig.Must(f.agent.Again())(f)
	f.kubectl(f.hub.API, "delete -n large widget/w configmap/c0")
	f.kubectl(f.hub.API, "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable crp/large")
	f.shows(f.east.Kubectl, "get -n large configmap/c0", "NotFound")
	f.kubectl(f.east.API, "get crd/widgets.large.example.com -o name")
}

func (f *fleet) namespaces() {
	for _, name := range []string{"emptied", "occupied"} {
		f.publish(in(name, namespace), in(name, strings.ReplaceAll(deployment("", "image: one"), "\t", " ")), placementOf(name, ""),
			in(name, object("v1", "Service", "web", "spec: {selector: {app: web}, ports: [{port: 80}]}")))
		f.shows(f.east.Kubectl, "get pods,endpointslices,configmaps -n "+name, "pod/web-", "endpointslice.discovery.k8s.io/web-", "kube-root-ca.crt")
	}
	f.kubectl(f.east.API, "create -n occupied configmap theirs")

	f.kubectl(f.hub.API, "delete crp/emptied crp/occupied")

	f.shows(f.east.Kubectl, "get namespace/emptied", "NotFound")
	f.shows(f.hub.Kubectl, "get membercluster/east -o json", "ConfigMap/occupied/theirs, which Pennant did not create")
	f.kubectl(f.east.API, "get -n occupied configmap/theirs")
}

func (f *fleet) restarting() {
	rig.Check(f, f.east.Restart(f.Context(), ""))
	f.kubectl(f.east.API, "delete -n vault secret/plain")
	f.shows(f.east.Kubectl, "get -n vault secrets -o name", "secret/plain")
}

func (f *fleet) leaving() {
	const value = "get -n kept configmap/a -o jsonpath={.data.k}"
	f.publish(in("kept", namespace), in("kept", configMap("a", "k: hub")), placementOf("kept", ""))
	f.kubectl(f.hub.API, "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable crp/kept")

	f.hub.Process.Kill()
	f.agent.Kill()
	f.kubectl(f.east.API, "delete -n kept configmap/a")
	f.agent = rig.Must(f.agent.Again())(f)
	f.shows(f.east.Kubectl, value, "hub")

	rig.Check(f, f.hub.Restart(f.Context()))
	f.shows(f.hub.Pennant, "drift kept", "the object was deleted")
	f.kubectl(f.hub.API, "delete membercluster/east")
	f.kubectl(f.hub.API, "delete crp/kept")
	time.Sleep(2 * time.Second) // There is no event to wait for: nothing must happen.
	expectEqual(f.T, f.kubectl(f.east.API, value), "hub")
}
