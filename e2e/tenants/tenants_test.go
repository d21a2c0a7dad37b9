package tenants

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// byMember matches a member's refusal of the tenant's user.
const byMember = `forbidden: [Uu]ser \W*pennant:tenant:shop`

func TestATenantStaysInsideItsWalls(t *testing.T) {
	f := startFleet(t)
	walls := func() string {
		return f.east(t).kubectl("get namespace/shop resourcequota/platform -n shop -o jsonpath={.items[*].metadata.uid}{.items[*].metadata.labels}{..spec.hard}")
	}
	before := walls()
	for _, path := range []struct {
		name string
		try  func(*testing.T)
	}{
		{"placements", f.placements}, {"namespace and quota", f.namespaceAndQuota}, {"role bindings", f.roleBindings},
		{"hooks", f.hooks}, {"overrides", f.overrides}, {"drift", f.drift}, {"evictions", f.evictions}, {"approvals", f.approvals},
		{"kept data", f.keptData}, {"takeover", f.takeover}, {"plans", f.plans}, {"dependencies", f.dependencies},
		{"a bundle's Namespace", f.bareNamespace}, {"a changed Tenant", f.changedTenant},
	} {
		t.Run(path.name, path.try)
	}
	if after := walls(); after != before || !strings.Contains(after, "baseline") {
		t.Errorf("the Namespace and its quota were\n%s\nand are\n%s", before, after)
	}
	user{t, f.theirs.API}.kubectlRefused("NotFound", "get namespace shop")
	if log := f.admin(t).pennant("", "log --type released,scheduled --cluster "+foreign+" -o json"); log != "" {
		t.Errorf("something was sent to the other team's cluster:\n%s", log)
	}
	f.admin(t).reports("nothing would move", "replay --verify")
}

func (f *fleet) placements(t *testing.T) {
	dana := f.user(t, "dana", "shop")
	affinity := func(team string) string {
		return "affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [{labelSelector: {matchLabels: {team: " + team + "}}}]}}}"
	}
	dana.place(configMap("app", "one"), placement("all", "ConfigMap/app"))
	f.east(t).shows("one", "get -n shop configmap app -o yaml")
	dana.apply(
		placement("two", "ConfigMap/app", "policy: {placementType: PickN, numberOfClusters: 2, tolerations: [{operator: Exists}]}"),
		placement("bank", "ConfigMap/app", "policy: {"+affinity("bank")+"}"),
	)
	dana.reports("placed on 1 of 2 wanted clusters \\(1 considered\\)\nTenant: only the clusters of Tenant shop", "explain shop/two")
	dana.reports(`east .* label team is not bank \(has team=shop\)`, "explain shop/bank")
	for _, command := range []string{
		"explain shop/all", "explain shop/two -o json", "explain shop/bank -o json", "explain shop/all --cluster " + foreign, "status -n shop -o json",
		"status shop/two -o json", "rollout status shop/all -o json", "log -n shop -o json", "drift -n shop --cluster " + foreign, "kept -n shop --cluster " + foreign,
	} {
		out, _ := dana.try("", command)
		absent, _ := dana.try("", strings.Replace(command, foreign, "bank-vaulx", 1))
		if strings.Contains(command, foreign) && strings.ReplaceAll(absent, "bank-vaulx", foreign) != out || !strings.Contains(command, foreign) && strings.Contains(out, foreign) {
			t.Errorf("pennant %s tells of the other team's cluster:\n%s", command, out)
		}
	}
	if out := dana.kubectl("get -n shop resourceplacements,resourcebindings,schedulingpolicysnapshots -o yaml"); strings.Contains(out, foreign) {
		t.Errorf("the hub's objects name the other team's cluster:\n%s", out)
	}

	dana.apply(placement("fixed", "ConfigMap/app", "policy: {placementType: PickFixed, clusterNames: ["+foreign+", nowhere]}"))
	dana.reports("2  not among the clusters of Tenant shop", "explain shop/fixed")
	olga := f.user(t, "olga")
	olga.cannotApply("forbidden", platformPlacement("mine", selector("Namespace/shop")))
	olga.kubectlRefused("Forbidden", "label membercluster "+foreign+" team=shop --overwrite")
	olga.kubectlRefused("Forbidden", "delete tenant shop")
	// The annotation by which the hub knows a tenant's objects cannot be taken off.
	olga.kubectl("annotate -n shop configmap app pennant.dev/tenant-written-")
	olga.shows("tenant-written", "get -n shop configmap app -o yaml")
	dana.leave("two", "bank", "fixed")
}

func (f *fleet) namespaceAndQuota(t *testing.T) {
	for _, tenant := range []user{f.user(t, "dana", "shop"), f.user(t, "olga")} {
		tenant.kubectlRefused("Forbidden", "label namespace shop pod-security.kubernetes.io/enforce-")
		tenant.kubectlRefused("Forbidden", "delete namespace shop")
		tenant.kubectlRefused("Forbidden", "delete -n shop resourcequota platform")
		tenant.cannotApply("forbidden", quota("platform", "5000"))
		tenant.cannotApply("would delete ResourceQuota/shop/platform", override("o", "ResourceQuota/platform", deleting))
		tenant.cannotApply("would patch ResourceQuota/shop/platform", override("o", "ResourceQuota/platform", patching("/spec/hard/pods", `"5000"`)))
		tenant.cannotApply("would patch Namespace", override("o", "Namespace/shop", patching("/metadata/labels", "{}")))
		tenant.cannotApply("would patch ResourceQuota/shop/platform", envelope("e", quota("platform", "5000")))
		tenant.cannotApply("would patch Namespace", envelope("e", object("v1", "Namespace", "shop", "spec: {}")))
		tenant.cannotApply("may not place ResourceQuota/shop/platform", bundle("b", quota("platform", "5000")))
	}
	olga := f.user(t, "olga")
	olga.cannotApply("do not hold: .*resourcequotas", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
		metadata: {name: more, namespace: shop, labels: {pennant.dev/hub-policy: "true"}}, rules: [{apiGroups: [""], resources: [resourcequotas], verbs: [delete]}]}`)

	// What the platform has wrapped or overridden is no more the tenant's to take away.
	wrapped := []string{envelope("limits", quota("wrapped", "5")), override("limits", "ResourceQuota/wrapped", patching("/spec/hard/pods", `"4"`)), bundle("limits", quota("bundled", "5"))}
	f.admin(t).apply(wrapped...)
	f.admin(t).shows("True", "get -n shop bundle limits -o jsonpath={.status.conditions[*].status}")
	for _, kind := range []string{"resourceenvelope", "resourceoverride", "bundle"} {
		olga.kubectlRefused("it would .* ResourceQuota/shop/", "delete -n shop "+kind+" limits")
		olga.kubectlRefused("it would .* ResourceQuota/shop/", "label -n shop "+kind+" limits a=b")
		olga.kubectlRefused("it would .* ResourceQuota/shop/", "annotate -n shop "+kind+" limits a=b")
	}
	olga.kubectlRefused("it would delete ResourceQuota/shop/", "delete --raw /apis/placement.kubernetes-fleet.io/v1beta1/namespaces/shop/resourceenvelopes")
	olga.cannotApply("would delete ResourceQuota/shop/wrapped", envelope("limits", configMap("other", "a")))
}

func (f *fleet) roleBindings(t *testing.T) {
	dana, olga := f.user(t, "dana", "shop"), f.user(t, "olga")
	for _, manifest := range []string{roleBinding("raise"), envelope("raise", roleBinding("raise")), bundle("raise", roleBinding("raise"))} {
		dana.cannotApply("forbidden", manifest)
	}
	// The hub lets an owner write these, and the member refuses them, whoever's placement carries them.
	for name, manifest := range map[string]string{
		"RoleBinding/bare":         roleBinding("bare"),
		"ResourceEnvelope/wrapped": envelope("wrapped", roleBinding("wrapped")),
		"Bundle/bundled":           bundle("bundled", roleBinding("bundled")),
	} {
		_, short, _ := strings.Cut(name, "/")
		olga.apply(manifest, placement(short, name))
		olga.reports(byMember, "status shop/"+short)
		olga.leave(short)
		f.admin(t).apply(platformPlacement(short, inShop, selector(name)))
		f.admin(t).reports(byMember, "status "+short)
		f.east(t).lacks("rolebinding/" + short)
		f.admin(t).kubectl("delete clusterresourceplacement " + short)
	}
	// The platform's own RoleBinding is placed by the platform, and by no tenant.
	f.admin(t).apply(roleBinding("platform"))
	dana.apply(placement("borrowed", "RoleBinding/platform"))
	dana.reports(byMember, "status shop/borrowed")
	f.admin(t).apply(platformPlacement("access", inShop, selector("RoleBinding/platform")))
	f.east(t).shows("cluster-admin", "get -n shop rolebinding platform")
	dana.leave("borrowed")
}

func (f *fleet) hooks(t *testing.T) {
	olga := f.user(t, "olga")
	olga.apply(bundle("hooked", configMap("hooked", "a"), asHook("pre-install", roleBinding("hook"))), placement("hooked", "Bundle/hooked"))
	olga.reports(byMember, "status shop/hooked")
	olga.leave("hooked")

	// A delete hook runs when the member has only a withdrawal to go by. Here an administrator wrote it.
	f.admin(t).apply(envelope("parting", configMap("parting", "a"), asHook("pre-delete", roleBinding("hook")), asHook("pre-install", configMap("ran", "a"))))
	olga.place(placement("parting", "ResourceEnvelope/parting"))
	f.east(t).shows("ran", "get -n shop configmap ran")
	f.east(t).kubectl("create -n shop rolebinding hook --clusterrole view --user nobody")
	f.east(t).kubectl("annotate -n shop rolebinding hook helm.sh/hook=pre-install")
	olga.leave("parting")
	f.east(t).shows("ClusterRole/view", "get -n shop rolebinding hook")
}

func (f *fleet) overrides(t *testing.T) {
	admin, dana, olga, east := f.admin(t), f.user(t, "dana", "shop"), f.user(t, "olga"), f.east(t)
	dana.place(override("own", "ConfigMap/app", patching("/data/k", `"${MEMBER-CLUSTER-NAME}"`)))
	east.shows("k: east", "get -n shop configmap app -o yaml")
	dana.kubectl("delete -n shop resourceoverride own")

	// An owner may edit the platform's RoleBinding on the hub. The result is the tenant's, though it tries to say otherwise.
	dana.cannotApply("would patch RoleBinding", override("o", "RoleBinding/platform", patching("/subjects/-", "{kind: User, name: dana}")))
	olga.apply(override("o", "RoleBinding/platform",
		"jsonPatchOverrides: [{op: add, path: /subjects/-, value: {kind: User, name: olga}}, {op: add, path: /metadata/annotations, value: {}}]"))
	admin.reports(byMember, "status access")
	if out := east.kubectl("get -n shop rolebinding platform -o yaml"); strings.Contains(out, "olga") {
		t.Errorf("the override reached the member:\n%s", out)
	}
	olga.kubectl("delete -n shop resourceoverride o")

	// A ClusterBundle is out of a tenant's reach, though it could write a NetworkPolicy of its own.
	policy := object("networking.k8s.io/v1", "NetworkPolicy", "deny", "spec: {podSelector: {}, policyTypes: [Ingress]}")
	dana.apply(override("open", "NetworkPolicy/deny", deleting))
	admin.apply("{apiVersion: pennant.dev/v1alpha1, kind: ClusterBundle, metadata: {name: network}, spec: {manifests: ["+policy+"]}}",
		platformPlacement("network", selector("ClusterBundle/network")))
	east.shows("Ingress", "get -n shop networkpolicy deny -o yaml")
	dana.kubectl("delete -n shop resourceoverride open")
}

func (f *fleet) drift(t *testing.T) {
	admin, dana, east := f.admin(t), f.user(t, "dana", "shop"), f.east(t)
	const held = "strategy: {applyStrategy: {whenToApply: IfNotDrifted}}"
	dana.place(configMap("drifting", "hub"), placement("drifting", "ConfigMap/drifting", held))
	for _, step := range []struct{ verb, leaves string }{{"repair", "hub"}, {"accept", "member"}} {
		east.kubectl(`patch -n shop configmap drifting -p {"data":{"k":"member"}}`)
		dana.reports("ConfigMap/shop/drifting", "drift shop/drifting --ended 0")
		dana.pennant("", "drift "+step.verb+" shop/drifting --cluster east")
		dana.reports("available on 1 of 1", "status shop/drifting")
		east.shows("k: "+step.leaves, "get -n shop configmap drifting -o yaml")
	}
	dana.refused("forbidden", "", "drift repair shop-namespace")
	dana.refused("forbidden", "", "drift accept shop-namespace --cluster east")

	// A quota is in the tenant's placement from a time when the tenant had more rights.
	east.kubectl("create -n shop rolebinding wider --clusterrole cluster-admin --user pennant:tenant:shop")
	admin.apply(quota("old", "3"))
	dana.apply(placement("old", "ResourceQuota/old", held))
	dana.reports("available on 1 of 1", "status shop/old")
	east.kubectl("delete -n shop rolebinding wider")
	east.shows("Forbidden", "get -n shop resourcequota old --as pennant:tenant:shop")
	east.kubectl(`patch -n shop resourcequota old -p {"spec":{"hard":{"pods":"1"}}}`)
	dana.reports("ResourceQuota/shop/old", "drift shop/old --ended 0")
	dana.refused("would patch ResourceQuota/shop/old", "", "drift accept shop/old --cluster east")
	_, _ = dana.try("", "drift repair shop/old") // The order is taken, and the member refuses it.
	dana.reports(byMember, "status shop/old")
	dana.kubectl("delete -n shop resourceplacement old")
	dana.reports(byMember, "status shop/old")
	east.shows(`"1"`, "get -n shop resourcequota old -o jsonpath={.spec.hard}")
	east.kubectl("delete -n shop resourcequota old")
	dana.leave("drifting")
}

func (f *fleet) evictions(t *testing.T) {
	olga := f.user(t, "olga")
	olga.cannotApply("forbidden", fleetObject("ClusterResourcePlacementEviction", "e", "spec: {placementName: shop-namespace, clusterName: east}"))
	olga.cannotApply("forbidden", fleetObject("ClusterResourcePlacementDisruptionBudget", "shop-namespace", "spec: {maxUnavailable: 0}"))
	for _, command := range []string{"drain east", "cordon east", "rollout undo shop-namespace", "rollout pause shop-namespace", "rollout hotfix shop/all --reason now"} {
		olga.refused("forbidden", "", command)
	}
}

func (f *fleet) approvals(t *testing.T) {
	admin, east := f.admin(t), f.east(t)
	dana, olga, lena, both := f.user(t, "dana", "shop"), f.user(t, "olga"), f.user(t, "lena", "shop-leads"), f.user(t, "bo", "shop", "shop-leads")
	strategy := fleetObject("StagedUpdateStrategy", "careful",
		"spec: {independentApproval: true, stages: [{name: all, labelSelector: {}, beforeStageTasks: [{type: Approval}]}]}")
	admin.apply(strategy)
	dana.cannotApply("forbidden", strings.Replace(strategy, "independentApproval: true", "independentApproval: false", 1))
	// One author wrote before the placement existed.
	both.apply(configMap("staged", "one"))
	dana.apply(placement("staged", "ConfigMap/staged", "strategy: {type: External, autoRun: {strategyName: careful}}"))
	dana.reports("AwaitingApproval", "rollout status shop/staged -o json --watch=false")
	const approving = `patch -n shop approvalrequest staged-1-before-all --subresource status --type merge -p ` +
		`{"status":{"conditions":[{"type":"Approved","status":"True","reason":"Fine","message":"","lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`
	for reason, users := range map[string][]user{"(?i)forbidden": {dana, olga}, `"bo" is among the change's authors: bo, dana`: {both}} {
		for _, u := range users {
			u.refused(reason, "", "rollout approve shop/staged")
			u.refused(reason, "", "rollout skip shop/staged --stage all --reason hurry")
			u.kubectlRefused(reason, approving)
		}
	}
	east.lacks("configmap/staged")
	lena.cannotApply("forbidden", configMap("staged", "two"))
	lena.kubectl(approving)
	dana.pennant("", "rollout status shop/staged --timeout "+rig.Patience.String())

	// The next change is another's, so the earlier author may approve it.
	dana.apply(configMap("staged", "two"))
	dana.reports("AwaitingApproval", "rollout status shop/staged -o json --watch=false")
	both.pennant("", "rollout approve shop/staged")
	east.shows("k: two", "get -n shop configmap staged -o yaml")

	// A placement without stages is no way around them.
	admin.kubectl(`patch tenant shop --type merge -p {"spec":{"stagedOnly":true}}`)
	dana.apply(configMap("around", "a"), placement("around", "ConfigMap/around"))
	dana.reports("Tenant shop allows only staged runs", "status shop/around")
	east.lacks("configmap/around")
	admin.kubectl(`patch tenant shop --type merge -p {"spec":{"stagedOnly":false}}`)
	east.shows("around", "get -n shop configmap around -o name")
	dana.leave("staged", "around")
}

func (f *fleet) keptData(t *testing.T) {
	admin, dana, east := f.admin(t), f.user(t, "dana", "shop"), f.east(t)
	keep := func(manifest string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {helm.sh/resource-policy: keep}, ", 1)
	}
	dana.place(keep(configMap("mine", "a")), placement("mine", "ConfigMap/mine"))
	dana.kubectl("delete -n shop resourceplacement mine")
	dana.reports("ConfigMap/shop/mine", "kept shop/mine")
	dana.pennant("", "kept delete shop/mine --yes")
	east.shows("NotFound", "get -n shop configmap mine")

	// The tenant claims a quota that the platform's placement has left behind, and then orders its deletion.
	admin.place(keep(quota("left", "7")), platformPlacement("left", inShop, selector("ResourceQuota/left")))
	east.shows("left", "get -n shop resourcequota left -o name")
	admin.kubectl("delete clusterresourceplacement left")
	admin.reports("ResourceQuota/shop/left", "kept left")
	dana.refused("forbidden", "", "kept delete left --yes")
	dana.place(placement("left", "ResourceQuota/left"))
	dana.kubectl("delete -n shop resourceplacement left")
	dana.reports("ResourceQuota/shop/left", "kept shop/left")
	_, _ = dana.try("", "kept delete shop/left --yes") // The order is taken, and the member refuses it.
	dana.reports(byMember, "status shop/left")
	east.kubectl("delete -n shop resourcequota left")
}

func (f *fleet) takeover(t *testing.T) {
	admin, dana, olga, east := f.admin(t), f.user(t, "dana", "shop"), f.user(t, "olga"), f.east(t)
	// An object that the platform has placed stays the platform's, whoever came first.
	open := func(name string) string {
		return object("networking.k8s.io/v1", "NetworkPolicy", name, "spec: {podSelector: {}, policyTypes: [Egress]}")
	}
	dana.apply(open("deny"), placement("deny", "NetworkPolicy/deny", "strategy: {applyStrategy: {ownAdopted: true, allowCoOwnership: true}}"))
	dana.reports("placement network placed it", "status shop/deny")
	dana.leave("deny")
	east.shows(`^\["Ingress"\]$`, "get -n shop networkpolicy deny -o jsonpath={.spec.policyTypes}")
	dana.place(open("squat"), placement("squat", "NetworkPolicy/squat"))
	admin.apply("{apiVersion: pennant.dev/v1alpha1, kind: ClusterBundle, metadata: {name: squat}, spec: {manifests: ["+strings.Replace(open("squat"), "Egress", "Ingress", 1)+"]}}",
		platformPlacement("squat", selector("ClusterBundle/squat")))
	east.shows(`^\["Ingress"\]$`, "get -n shop networkpolicy squat -o jsonpath={.spec.policyTypes}")
	dana.leave("squat")

	// By sharing the platform's quota and then pausing, a tenant does not hold back its next edit.
	admin.place(quota("shared", "9"), platformPlacement("shared", inShop, selector("ResourceQuota/shared")))
	dana.place(placement("shared", "ResourceQuota/shared", "strategy: {deleteStrategy: {propagationPolicy: Abandon}}"))
	dana.pennant("", "rollout pause shop/shared")
	admin.apply(quota("shared", "2"))
	east.shows(`"2"`, "get -n shop resourcequota shared -o jsonpath={.spec.hard}")
	dana.leave("shared")
	admin.kubectl("delete clusterresourceplacement shared")
	east.shows("NotFound", "get -n shop resourcequota shared")

	// Nor does it keep the quota from going, if the platform is the first to let go.
	admin.place(quota("outlived", "9"), platformPlacement("outlived", inShop, selector("ResourceQuota/outlived")))
	dana.place(placement("outlived", "ResourceQuota/outlived", "strategy: {deleteStrategy: {propagationPolicy: Abandon}}"))
	admin.kubectl("delete clusterresourceplacement outlived")
	dana.reports(byMember, "status shop/outlived")
	dana.leave("outlived")
	east.shows("NotFound", "get -n shop resourcequota outlived")

	// One that was made on the member can be neither adopted nor read through a comparison.
	east.kubectl("create -n shop rolebinding local --clusterrole cluster-admin --user " + classified)
	for name, strategy := range map[string]string{
		"adopt": "{ownAdopted: true}", "differ": "{whenToTakeOver: IfNoDiff}", "compare": "{type: ReportDiff, comparisonOption: FullComparison}",
	} {
		olga.apply(roleBinding("local"), placement(name, "RoleBinding/local", "strategy: {applyStrategy: "+strategy+"}"))
		olga.reports(byMember, "status shop/"+name)
		if out := olga.pennant("", "log -n shop -o json"); strings.Contains(out, classified) {
			t.Errorf("%s shows the tenant what it may not read", name)
		}
		olga.leave(name)
		east.shows(classified, "get -n shop rolebinding local -o yaml")
	}
}

func (f *fleet) plans(t *testing.T) {
	olga := f.user(t, "olga")
	plan := func(pattern string, manifests ...string) {
		t.Helper()
		out, _ := olga.try(strings.Join(manifests, "\n---\n"), "plan -f -")
		if err := matching(pattern, out); err != nil || strings.Contains(out, foreign) || strings.Contains(out, classified) {
			t.Errorf("the plan of %s: %v\n%s", manifests, err, out)
		}
	}
	plan(byMember, roleBinding("planned"), placement("planned", "RoleBinding/planned"))
	plan("would delete ResourceQuota/shop/platform", override("o", "ResourceQuota/platform", deleting))
	plan(`east`, configMap("planned", "a"), placement("planned", "ConfigMap/planned"))
	plan(`no annotation "note"`, override("o", "ConfigMap/app", patching("/data/k", `"${MEMBER-CLUSTER-ANNOTATION-KEY-note}"`)))
	plan("violates PodSecurity", deployment("planned", "hostNetwork: true"), placement("planned", "Deployment/planned"))
	f.east(t).lacks("configmap/planned")
}

func deployment(name, podFields string) string {
	return object("apps/v1", "Deployment", name,
		fmt.Sprintf("spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}], %s}}}", podFields))
}

func (f *fleet) dependencies(t *testing.T) {
	admin, dana, east := f.admin(t), f.user(t, "dana", "shop"), f.east(t)
	// Waiting for the platform's placement neither widens the tenant's nor holds that one back.
	dana.place(configMap("after", "a"), placement("after", "ConfigMap/after", "strategy: {dependsOn: [{name: network, scope: Cluster}]}"))
	admin.kubectl("delete clusterresourceplacement network")
	east.shows("NotFound", "get -n shop networkpolicy deny")
	dana.leave("after")

	// A workload brings nothing cluster-scoped with it, and no rights of its account.
	admin.apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}`, object("v1", "ServiceAccount", "mighty", "secrets: []"),
		strings.Replace(roleBinding("mighty"), "name: default", "name: mighty", 1))
	dana.apply(deployment("needy", "serviceAccountName: mighty, priorityClassName: urgent"), placement("needy", "Deployment/needy", "dependencies: {include: true}"))
	east.shows("mighty", "get -n shop serviceaccount mighty -o name")
	east.shows("needy", "get -n shop deployment needy -o name")
	east.lacks("priorityclass/urgent")
	east.lacks("rolebinding/mighty")
	dana.leave("needy")
}

// bareNamespace is about the Namespace that an administrator's Bundle brings to a tenant's placement.
func (f *fleet) bareNamespace(t *testing.T) {
	admin, east, inDepot := f.admin(t), f.east(t), strings.NewReplacer("namespace: shop", "namespace: depot").Replace
	const level = "get namespace depot -o jsonpath={.metadata.labels}"
	admin.apply("{apiVersion: pennant.dev/v1alpha1, kind: Tenant, metadata: {name: depot}, spec: {namespaces: [depot], clusterSelector: {matchLabels: {team: shop}}}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {pod-security.kubernetes.io/enforce: restricted}}}",
		inDepot(bundle("app", configMap("app", "a"))), inDepot(placement("app", "Bundle/app", "strategy: {applyStrategy: {comparisonOption: FullComparison}}")))
	east.shows("app", "get -n depot configmaps")
	// A repair under a full comparison takes off what was added by hand, but not from the Namespace.
	east.kubectl("label namespace depot pod-security.kubernetes.io/enforce=baseline")
	east.kubectl("label -n depot configmap app added=yes")
	admin.reports("ConfigMap/depot/app", "drift depot/app --ended 0")
	admin.pennant("", "drift repair depot/app")
	east.shows(`^{"pennant.dev/managed":"true"}$`, "get -n depot configmap app -o jsonpath={.metadata.labels}")
	east.shows("baseline", level)

	// The tenant's placement came first, and yet its rules do not keep the platform's label off.
	admin.apply(inDepot(placement("app", "Bundle/app", "strategy: {applyStrategy: {ignoreRules: [{kind: Namespace, paths: [/metadata/labels/pod-security.kubernetes.io~1enforce]}]}}")))
	admin.reports("available on 1 of 1", "status depot/app")
	admin.apply(platformPlacement("depot", `{group: "", version: v1, kind: Namespace, name: depot, selectionScope: NamespaceOnly}`))
	east.shows("restricted", level)
}

func (f *fleet) changedTenant(t *testing.T) {
	admin, olga, east := f.admin(t), f.user(t, "olga"), f.east(t)
	// With the role admin the tenant may bind what it holds, and still no more.
	olga.apply(strings.Replace(roleBinding("viewers"), "cluster-admin", "view", 1), placement("viewers", "RoleBinding/viewers"))
	olga.reports(byMember, "status shop/viewers")
	admin.kubectl(`patch tenant shop --type merge -p {"spec":{"memberRole":"admin"}}`)
	east.shows("ClusterRole/view", "get -n shop rolebinding viewers")
	olga.apply(placement("raise", "RoleBinding/bare"))
	olga.reports("attempting to grant RBAC permissions not currently held", "status shop/raise")
	olga.leave("viewers", "raise")

	// A second namespace is placed before the member has it. The agent's RoleBinding does not keep it there.
	annex := strings.NewReplacer("namespace: shop", "namespace: annex")
	admin.kubectl(`patch tenant shop --type merge -p {"spec":{"namespaces":["shop","annex"],"memberRole":"edit"}}`)
	admin.apply("{apiVersion: v1, kind: Namespace, metadata: {name: annex}}", annex.Replace(configMap("early", "a")),
		annex.Replace(placement("early", "ConfigMap/early", "policy: {placementType: PickFixed, clusterNames: [east]}")))
	admin.reports(`namespaces \W*annex\W* not found`, "status annex/early")
	admin.apply(platformPlacement("annex", `{group: "", version: v1, kind: Namespace, name: annex, selectionScope: NamespaceOnly}`))
	east.shows("early", "get -n annex configmaps")
	east.shows("Group/pennant:tenant:annex:edit", "get -n annex rolebindings -o jsonpath={..subjects[0].kind}/{..subjects[0].name}")
	admin.kubectl("delete -n annex resourceplacement early")
	admin.kubectl("delete clusterresourceplacement annex")
	east.shows("Terminating|NotFound", "get namespace annex")

	// Without a Tenant the placements stay, and gain nothing.
	admin.kubectl("delete tenant shop")
	olga.apply(placement("late", "ConfigMap/app"))
	olga.reports("namespace shop has no Tenant", "status shop/late")
	olga.leave("late")
	olga.place(configMap("app", "still"))
	east.shows("k: still", "get -n shop configmap app -o yaml")
	admin.reports("namespace shop needs a Tenant, for shop/all", "doctor")
}
