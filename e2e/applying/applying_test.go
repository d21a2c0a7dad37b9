package applying

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// trial is one namespace that is placed on the member, beside a twin there that kubectl writes.
type trial struct {
	*testing.T
	hub    *rig.Hub
	member *rig.Cluster
	ns     string
	// write sends manifests to the hub, and returns what the client printed.
	write func(manifests string) string
}

func (tr trial) twin() string { return tr.ns + "-direct" }

func (tr trial) kubectl(api rig.API, stdin string, args ...string) string {
	tr.Helper()
	return tr.shell(stdin, rig.Must(rig.Tool("kubectl"))(tr), append([]string{"--kubeconfig", api.Kubeconfig}, args...)...)
}

// shell runs a program and returns both of its outputs, as warnings go to the second.
func (tr trial) shell(stdin, program string, args ...string) string {
	tr.Helper()
	return rig.Must(rig.Run(tr.Context(), stdin, "sh", append([]string{"-c", `"$0" "$@" 2>&1`, program}, args...)...))(tr)
}

// both applies manifests through the hub and directly.
func (tr trial) both(manifests string) string {
	tr.Helper()
	tr.kubectl(tr.member.API, manifests, "apply", "-n", tr.twin(), "-f", "-")
	return tr.write(manifests)
}

func (tr trial) get(namespace, object, path string) (string, error) {
	return tr.member.Kubectl(tr.Context(), "get", "-n", namespace, object, "-o", "jsonpath="+path)
}

func (tr trial) expect(object, path, want string) {
	tr.Helper()
	rig.Eventually(tr, func() error {
		got, err := tr.get(tr.ns, object, path)
		if err == nil && got != want {
			status, _ := tr.hub.Pennant(tr.Context(), "status", tr.ns)
			err = fmt.Errorf("%s%s is\n%s, want\n%s\n%s", object, path, got, want, status)
		}
		return err
	})
}

// same waits until a part of the placed object equals that of its twin.
func (tr trial) same(object, path string) {
	tr.Helper()
	tr.expect(object, path, rig.Must(tr.get(tr.twin(), object, path))(tr))
}

func (tr trial) edit(object, jsonPatch string) {
	tr.Helper()
	tr.kubectl(tr.member.API, "", "patch", "-n", tr.ns, object, "--type=json", "-p", jsonPatch)
}

func (tr trial) contains(text string, wants ...string) {
	tr.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			tr.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (tr trial) statusSays(want string) {
	tr.Helper()
	rig.Eventually(tr, func() error {
		status, err := tr.hub.Pennant(tr.Context(), "status", tr.ns)
		if err == nil && !strings.Contains(status, want) {
			err = fmt.Errorf("%q is missing from:\n%s", want, status)
		}
		return err
	})
}

func workload(kind, spec, pod, container string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {%s selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {%s containers: [{%s name: web, image: web}]}}}}
`, kind, spec, pod, container)
}

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, metadata, rest)
}

// eachClient are the cases in which it matters how the hub is written to.
var eachClient = map[string]func(trial){
	"recreate": func(tr trial) {
		tr.both(workload("Deployment", "", "", ""))
		tr.same("deploy/web", "{.spec}")
		tr.kubectl(tr.member.API, "", "set", "env", "-n", tr.ns, "deploy/web", "THEIRS=1")
		tr.kubectl(tr.member.API, "", "set", "env", "-n", tr.twin(), "deploy/web", "THEIRS=1")
		tr.both(workload("Deployment", "strategy: {type: Recreate}, minReadySeconds: 3,", "", ""))
		tr.same("deploy/web", "{.spec}{.metadata.generation}")
		tr.both(workload("Deployment", "strategy: {type: RollingUpdate},", "", ""))
		tr.same("deploy/web", "{.spec}")
	},
	"repeats": func(tr trial) {
		const ports = "ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}], resources: {limits: {cpu: 0.5}},"
		manifest := workload("Deployment", "", "imagePullSecrets: [{name: a}, {name: a}],", ports+`env: [{name: L, value: info}, {name: M, value: "$(L)"}, {name: L, value: debug}],`)
		tr.both(manifest)
		tr.same("deploy/web", "{.spec}")
		tr.statusSays(`hides previous definition of "L"`)
		version := func() string {
			return tr.kubectl(tr.hub.API, "", "get", "-n", tr.ns, "deploy/web", "-o", "jsonpath={.metadata.generation}")
		}
		before := version()
		tr.write(manifest)
		if after := version(); after != before {
			tr.Errorf("applying the same manifest took the generation from %s to %s", before, after)
		}

		tr.edit("deploy/web", `[{"op": "replace", "path": "/spec/template/spec/containers/0/env/2/value", "value": "trace"}]`)
		tr.same("deploy/web", "{.spec}")
		tr.write(workload("Deployment", "", "", "env: [{name: L, value: warn}, {name: K, value: k}],"))
		tr.expect("deploy/web", "{..env}{..ports}{..imagePullSecrets}", `[{"name":"L","value":"warn"},{"name":"K","value":"k"}]`)
		tr.write(workload("Deployment", "", "", "env: [{name: L, value: warn}],"))
		tr.expect("deploy/web", "{..env}", `[{"name":"L","value":"warn"}]`)
	},
	"stringdata": func(tr trial) {
		tr.write(object("v1", "Secret", "login", "stringData: {current: one, retired: two, moved: abc}"))
		tr.expect("secret/login", "{.data}", `{"current":"b25l","moved":"YWJj","retired":"dHdv"}`)
		tr.write(object("v1", "Secret", "login", "stringData: {current: one}, data: {moved: YWJj}"))
		tr.expect("secret/login", "{.data}", `{"current":"b25l","moved":"YWJj"}`)
		tr.write(object("v1", "Secret", "login", "data: {moved: YWJj}"))
		tr.expect("secret/login", "{.data}", `{"moved":"YWJj"}`)
	},
	"left-out": func(tr trial) {
		printed := tr.write(object("v1", "ServiceAccount", "default", "imagePullSecrets: [{name: a}]") +
			object("v1", "Service", "exported", "spec: {clusterIP: 10.9.9.9, clusterIPs: [10.9.9.9], sessionAffinity: None, ports: [{port: 80}]}"))
		tr.contains(printed, "it is not placed, as each cluster makes its own", "/spec/clusterIP is not placed")
		tr.expect("service/exported", "{.spec.ports[0].port}", "80")
		tr.statusSays("ServiceAccount/" + tr.ns + "/default: it is not placed")
		tr.statusSays("/spec/clusterIP is not placed")
	},
}

var anyClient = map[string]func(trial){
	// kubectl fails here too, on a default that the user never wrote.
	"ondelete": func(tr trial) {
		tr.write(workload("StatefulSet", "", "", ""))
		tr.expect("sts/web", "{.spec.updateStrategy.rollingUpdate.partition}", "0")
		tr.write(workload("StatefulSet", "updateStrategy: {type: OnDelete},", "", ""))
		tr.expect("sts/web", "{.spec.updateStrategy}", `{"type":"OnDelete"}`)
	},
	"volume": func(tr trial) {
		tr.both(workload("Deployment", "", "volumes: [{name: a}],", ""))
		tr.same("deploy/web", "{.spec}")
		tr.both(workload("Deployment", "", "volumes: [{name: a, configMap: {name: a}}],", ""))
		tr.same("deploy/web", "{.spec}")
	},
	"invalid": func(tr trial) {
		tr.both(workload("Deployment", "", "", ""))
		tr.same("deploy/web", "{.spec}")
		tr.write(workload("Deployment", "replicas: -1,", "", ""))
		tr.statusSays("spec.replicas: Invalid value: -1")
		tr.same("deploy/web", "{.spec}")
	},
	"autoscaler": func(tr trial) {
		tr.write(workload("Deployment", "replicas: 5,", "", ""))
		tr.expect("deploy/web", "{.spec.replicas}", "5")
		tr.write(workload("Deployment", "minReadySeconds: 1,", "", "") + object("autoscaling/v2", "HorizontalPodAutoscaler", "web",
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 9}"))
		tr.expect("deploy/web", "{.spec.minReadySeconds} {.spec.replicas} {.metadata.generation}", "1 5 2")
		tr.write(workload("Deployment", "strategy: {type: Recreate},", "", ""))
		tr.expect("deploy/web", "{.spec.strategy.type} {.spec.replicas} {.metadata.generation}", "Recreate 5 3")
	},
	"no-autoscaler": func(tr trial) {
		tr.both(workload("Deployment", "replicas: 5,", "", ""))
		tr.same("deploy/web", "{.spec}")
		tr.both(workload("Deployment", "", "", ""))
		tr.same("deploy/web", "{.spec}")
	},
	"drift": func(tr trial) {
		tr.both(workload("Deployment", "", "", "livenessProbe: {httpGet: {port: 80}}, env: [{name: A, value: a}],") +
			object("v1", "Service", "web", "spec: {ports: [{name: http, port: 80}]}") + object("v1", "ConfigMap", "web", "data: {k: hub}"))
		tr.same("deploy/web", "{.spec}")
		tr.same("service/web", "{.spec.ports}")
		const container = "/spec/template/spec/containers/0"
		tr.edit("deploy/web", `[{"op": "replace", "path": "`+container+`/livenessProbe", "value": {"exec": {"command": ["true"]}}},
			{"op": "replace", "path": "`+container+`/env/0", "value": {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}}]`)
		tr.edit("service/web", `[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`)
		tr.edit("configmap/web", `[{"op": "replace", "path": "/data/k", "value": "member"}, {"op": "add", "path": "/immutable", "value": true}]`)
		tr.same("deploy/web", "{.spec}")
		tr.same("service/web", "{.spec.ports}")
		tr.same("configmap/web", "{.data}{.immutable}")
	},
	"token": func(tr trial) {
		tr.write(object("v1", "Secret", "ci, annotations: {kubernetes.io/service-account.name: ci}", "type: kubernetes.io/service-account-token") +
			object("v1", "ServiceAccount", "ci", ""))
		tr.expect("secret/ci", "{.data.namespace}", strings.Trim(string(rig.Must(json.Marshal([]byte(tr.ns)))(tr)), `"`))
	},
	"address": func(tr trial) {
		tr.write(object("v1", "Service", "dns", "spec: {clusterIP: 10.0.0.53, ports: [{port: 53}]}"))
		tr.expect("service/dns", "{.spec.clusterIP}", "10.0.0.53")
	},
	"discarded": func(tr trial) {
		tr.write(workload("StatefulSet", "updateStrategy: {rollingUpdate: {partition: 0, maxUnavailable: 2}},", "hostNetwork: false,", ""))
		tr.statusSays("the member discarded /spec/updateStrategy/rollingUpdate/maxUnavailable; its")
	},
}

func TestChangesThroughTheHub(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	hub := rig.Must(r.Hub(ctx))(t)
	member := rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{
		Controllers: "serviceaccount-token", Flags: []string{"--feature-gates=MaxUnavailableStatefulSet=false"},
	}))(t)
	rig.Must(hub.Join(ctx, member))(t)

	run := func(name string, withKubectl bool, test func(trial)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := trial{T: t, hub: hub, member: member, ns: name}
			tr.write = func(manifests string) string {
				if withKubectl {
					return tr.kubectl(hub.API, manifests, "apply", "-n", name, "-f", "-")
				}
				return tr.shell(manifests, rig.Must(rig.Binary("pennant"))(t), "--kubeconfig", hub.Kubeconfig, "apply", "-n", name, "-f", "-")
			}
			tr.kubectl(member.API, "", "create", "namespace", tr.twin())
			tr.kubectl(hub.API, object("v1", "Namespace", name, "")+object("placement.kubernetes-fleet.io/v1", "ClusterResourcePlacement", name,
				`spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: `+name+`}]}`), "apply", "-f", "-")
			test(tr)
		})
	}
	for name, test := range eachClient {
		run(name, false, test)
		run(name+"-kubectl", true, test)
	}
	for name, test := range anyClient {
		run(name, false, test)
	}
	run("version", false, func(tr trial) {
		want := rig.Must(member.Client.Discovery().ServerVersion())(tr)
		rig.Eventually(tr, func() error {
			got, err := hub.Client.Discovery().ServerVersion()
			if err == nil && (got.Minor != want.Minor || !strings.HasPrefix(want.GitVersion, got.GitVersion)) {
				err = fmt.Errorf("the hub reports %s, and its member %s", got, want)
			}
			return err
		})
	})
}

func TestAFlagSetsTheKubernetesVersion(t *testing.T) {
	hub := rig.Must(rig.ForTest(t).Hub(t.Context(), "--kubernetes-version", "1.30"))(t)
	if got := rig.Must(hub.Client.Discovery().ServerVersion())(t); got.GitVersion != "v1.30.0" || got.Minor != "30" {
		t.Errorf("the hub reports %+v", *got)
	}
}
