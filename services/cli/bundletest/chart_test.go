package bundletest

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

var chart = files{
	"app/Chart.yaml":  "apiVersion: v2\nname: app\nversion: 1.0.0\n",
	"app/values.yaml": "replicas: 1\ntier: none\n",
	"app/templates/a.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  value: "{{ .Values.tier }} {{ add .Values.replicas 0 }} {{ kindOf .Values.replicas }} {{ .Capabilities.KubeVersion.Minor }}"
  dsn: "postgres://app:{{ .Values.password }}@db"
  upgrade: "{{ .Release.IsUpgrade }}"
  random: {{ randAlpha 20 }}
{{- if eq .Values.tier "broken" }}{{ fail (print "no good: " .Values.password) }}{{ end }}
{{- if .Capabilities.APIVersions.Has "example.com/v1/Monitor" }}
---
apiVersion: example.com/v1
kind: Monitor
metadata: {name: a}
{{- end }}
`,
	"app/templates/secret.yaml": `{{ $old := lookup "v1" "Secret" .Release.Namespace "generated" }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlpha 20 | b64enc }}{{ end }} }
`,
	"app/templates/hooks.yaml": `apiVersion: v1
kind: Pod
metadata: {name: smoke, annotations: {helm.sh/hook: test}}
`,
}

const (
	a         events.Key = "ConfigMap/shop/a"
	generated events.Key = "Secret/shop/generated"
	common               = "ConfigMap/shop/a Namespace/shop Secret/shop/generated"
)

const values = `  helm:
    valuesFrom: [{secretRef: {namespace: default, name: db}, key: password, path: password}]
    values: {tier: dev}
    clusterValues:
    - clusterSelector: {matchLabels: {env: prod}}
      values: {tier: prod, replicas: "${MEMBER-CLUSTER-ANNOTATION-KEY-example.com/replicas:number}"}`

func database(password string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: " + password + "}\n---\n"
}

func (f *fleet) annotate(cluster, replicas string) {
	f.t.Helper()
	f.run(0, fmt.Sprintf(`{"apiVersion": "cluster.kubernetes-fleet.io/v1", "kind": "MemberCluster", "spec": {},
		"metadata": {"name": %q, "labels": {"env": "prod"}, "annotations": {"example.com/replicas": %q}}}`, cluster, replicas), "apply -f -")
}

func TestAChartWithValuesPerCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("dev-1", "dev")
	f.join("dev-2", "dev")
	f.join("east", "prod")
	f.git.Commit("Add the chart", chart)
	all := clusterBundle(values) + placement + database("hunter2")
	if plan := f.run(2, all, "plan --hub-only -f -", `dev 1 float64 34`, `no annotation "example.com/replicas"`); strings.Contains(plan, "hunter2") {
		t.Errorf("the plan shows a secret value:\n%s", plan)
	}

	// An undefined variable fails its cluster alone.
	f.run(0, all, "apply -f -")
	f.await("the dev clusters", func() bool { return f.keys("dev-1", "app") == common && f.keys("dev-2", "app") == common })
	f.run(1, "", "fetch app", `east: helm.clusterValues\[0\].values: the cluster has no annotation "example.com/replicas"`)
	f.annotate("east", "3")
	f.await("east", func() bool { return f.data("east", a, "value") == "prod 3 float64 34" })
	f.wantData("east", a, "dsn", "postgres://app:hunter2@db")
	f.wantData("dev-2", a, "random", f.data("dev-1", a, "random"))
	f.run(0, "", "explain app --cluster east", `ClusterBundle app at main@`, `helm.clusterValues\[0\]`)
	passwords := map[string]string{}
	for name := range f.members {
		passwords[name] = f.data(name, generated, "password")
	}
	samePasswords := func() {
		t.Helper()
		for name, password := range passwords {
			f.wantData(name, generated, "password", password)
		}
	}

	// Only an API that the chart asks about renders again, and so does an upgrade.
	random, renderings := f.data("east", a, "random"), f.count("bundle.rendered")
	f.observe("east", "v1.34.0", events.APIs{"unrelated.example.com/v1": {"Thing"}})
	f.run(0, "", "fetch app --wait")
	if f.wantData("east", a, "random", random); f.count("bundle.rendered") != renderings {
		t.Error("an unrelated API made the chart render again")
	}
	f.restart()
	f.observe("dev-2", "v1.35.1", events.APIs{"example.com/v1": {"Monitor"}})
	f.await("dev-2's upgrade", func() bool { return f.data("dev-2", a, "value") == "dev 1 float64 35" })
	f.wantKeys("dev-2", "app", "ConfigMap/shop/a Monitor.example.com/shop/a Namespace/shop Secret/shop/generated")
	f.wantKeys("dev-1", "app", common)
	samePasswords()

	// An override reaches an object that only one cluster gets.
	f.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---" + override + `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourceOverride
metadata: {name: no-monitor, namespace: shop}
spec:
  resourceSelectors: [{group: example.com, version: v1, kind: Monitor, name: a}]
  policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, overrideType: Delete}]}`)
	f.wantKeys("dev-2", "app", common)
	f.wantData("dev-2", a, "cluster", "dev-2")

	// Clusters whose values become the same keep their own passwords, and a new one gets an install.
	random = f.data("east", a, "random")
	f.apply(clusterBundle(strings.Replace(values, "env: prod", "env: none", 1)) + database("swordfish"))
	f.wantData("east", a, "value", "dev 1 float64 34")
	f.wantData("east", a, "dsn", "postgres://app:swordfish@db")
	f.wantData("east", a, "upgrade", "true")
	samePasswords()
	f.join("west", "dev")
	f.await("west", func() bool { return f.data("west", a, "upgrade") == "false" })

	// A failure changes nothing, and a rollback needs no rendering of what a cluster had.
	f.applyInVain(clusterBundle(strings.ReplaceAll(strings.Replace(values, "tier: dev", "tier: broken", 1), "env: prod", "env: none")),
		`app/templates/a.yaml:9.*no good: \(redacted\)`)
	f.apply(clusterBundle(strings.Replace(values, "env: prod", "env: none", 1)))
	f.observe("east", "v1.34.0", events.APIs{})
	f.git.Server.Close()
	f.restart()
	f.run(0, "", "rollout undo app")
	f.await("the rollback", func() bool { return f.data("east", a, "random") == random })
	f.wantData("east", a, "dsn", "postgres://app:hunter2@db")

	password, err := base64.StdEncoding.DecodeString(passwords["east"])
	f.must(err)
	f.wantNotInLog("hunter2", encoded, "swordfish", passwords["east"], string(password))
	f.run(0, "", "replay --verify")
	if name := os.Getenv("PENNANT_EXPORT_LOG"); name != "" {
		f.must(os.WriteFile(name, []byte(f.run(0, "", "log -o json")), 0o644))
	}
}

func TestAChartWaitsForItsFirstCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.git.Commit("Add the chart", chart)
	f.git.Commit("Add values", files{"envs/east.yaml": "tier: from-a-file"})
	f.applyInVain(clusterBundle(`  helm: {valuesFiles: ["../envs/${MEMBER-CLUSTER-NAME}.yaml"]}`)+placement, "does not exist")
	f.join("east", "prod")
	f.await("east", func() bool { return f.data("east", a, "value") == "from-a-file 1 float64 34" })
}

func TestTheManualsExampleLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	f.join("lab", "dev")
	const settings = "ConfigMap/ingress/a"
	template := func(version string) files {
		return files{
			"charts/ingress/Chart.yaml":       chart["app/Chart.yaml"],
			"charts/ingress/templates/a.yaml": configMap("a", version+" {{ .Values.replicas }} {{ .Values.host }}"),
		}
	}
	f.git.Commit("First", template("v1"))
	text, err := os.ReadFile("../../../docs/examples/bundle.yaml")
	f.must(err)
	example := strings.Replace(string(text), "https://git.example.com/platform", "$GIT", 1)
	f.apply(example)
	f.wantData("east", settings, "value", "v1 3 east.example.com")
	f.wantData("lab", settings, "value", "v1 1 ")
	f.git.Commit("Second", template("v2"))
	f.run(0, "", "fetch ingress --wait")
	f.wantData("east", settings, "value", "v2 3 east.example.com")
	f.run(0, "", "status ingress", "ClusterBundle ingress at main@.* by Platform Team")

	f.run(0, example, "delete -f - --wait")
	f.hub.Runner.Read(func(s *state.State) {
		if left := facts.Of(s); len(left.Bundles)+len(left.Contents)+len(left.Held)+len(left.Stored) > 0 {
			t.Errorf("the facts are %+v", left)
		}
		for _, manifest := range s.WholeManifests {
			if s.Objects[manifest.Key] == nil {
				t.Errorf("the state still holds %s", manifest.Key)
			}
		}
	})
}

func TestVariablesInAnOverride(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	f.annotate("east", "arn:aws:iam::1:role/a")
	reading := strings.Replace(override, "MEMBER-CLUSTER-NAME", "MEMBER-CLUSTER-ANNOTATION-KEY-example.com/replicas", 1)
	f.run(0, configMap("a", "1")+placement+reading, "apply -f - --bundle app -n shop --wait")
	f.wantData("east", a, "cluster", "arn:aws:iam::1:role/a")
	f.annotate("east", `10.0.0.0/8, "b"`)
	f.await("the new annotation", func() bool { return f.data("east", a, "cluster") == `10.0.0.0/8, "b"` })
	f.run(1, strings.Replace(override, "NAME", "NAEM", 1), "apply -f -", `NAEM} is not a variable`)
}
