package console

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
)

func seeCluster(_ *fleet, b *browser) {
	b.visit("fleet")
	b.press("payments", "prod-us-2")
	b.see("Kubernetes v1.34.0", "3 at v1.34.0", "env=prod", "cpu 12 11.5 7.25", "memory 48.0 GiB", "Placed here", "1 failed", "Latest events", "!prod-us-3")
	b.confirm("prod-us-2", "Cordon", "Keep new placements off prod-us-2?")
	b.see("Cordoned prod-us-2")
	b.see(":NoSchedule")
	b.look("cluster", "cluster?name=prod-us-2")
	b.confirm("prod-us-2", "Uncordon")
	b.see("Taints none")
	b.visit("cluster?name=prod-us2")
	b.see(`did you mean "prod-us-2"?`)

	b.visit("fleet")
	b.do(chromedp.Click(`a.cell[title^="payments on prod-us-2"]`, chromedp.ByQuery))
	b.see("payments on prod-us-2", markup, "exceeded quota", "would violate PodSecurity", "/data/timeout 30s 45s", `add /data/region = "${MEMBER-CLUSTER-LABEL-KEY-region}"`)
	b.look("target", "target?placement=payments&cluster=prod-us-2")
}

func disposeOfKeptData(_ *fleet, b *browser) {
	b.look("leftovers", "cluster?name=prod-eu-2")
	b.see("Left over", "Kept data")
	b.look("kept", "kept")
	b.confirm("PersistentVolumeClaim", "Delete", "Delete PersistentVolumeClaim/gdpr-export/archive on prod-eu-2, with the data")
	b.see("delete was ordered")
}

const fromGit = `apiVersion: pennant.dev/v1alpha1
kind: ClusterBundle
metadata: {name: dns}
spec: {namespace: dns, source: {git: {url: %q, ref: main}}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: dns}
spec:
  revisionHistoryLimit: 1
  resourceSelectors: [{group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: dns}]`

func seeBundle(f *fleet, b *browser) {
	commit := func(n int) string {
		return f.git.Commit(fmt.Sprint("Ship version ", n), sourcetest.Files{"settings.yaml": settings("dns", fmt.Sprint(n))})
	}
	first := commit(0)
	f.pennant(fmt.Sprintf(fromGit, f.git.URL), "apply", "-f", "-", "--wait")
	b.look("bundles", "bundles")
	b.press("Git", "dns")
	b.see("Commit "+first, "Ship version 0", "ConfigMap/dns/settings")
	second := commit(1)
	b.confirm("ClusterBundle", "Fetch now", "Fetch dns now?")
	b.see("Commit "+second, "dns 1 main@"+second[:12])
	b.look("bundle", "bundle?id=dns")
	f.git.Commit("Break it", sourcetest.Files{"settings.yaml": "kind: ["})
	b.confirm("ClusterBundle", "Fetch now")
	b.see("Render failed", "Commit "+second)
	b.look("failed-bundles", "bundles")
	commit(2)
	f.pennant("", "fetch", "dns", "--wait")
	b.visit("placement?id=dns&revision=1")
	b.see("From the bundle dns at main@", "are no longer kept, so there is nothing to compare", "!+apiVersion")
	b.look("oldest", "placement?id=dns&revision=1")
}

const freeze = `apiVersion: pennant.dev/v1alpha1
kind: MaintenanceWindow
metadata: {name: holidays}
spec:
  type: Freeze
  clusterSelector: {matchLabels: {env: canary}}
  once: [{start: "2020-01-01T00:00", end: "2999-01-01T00:00"}]`

func releaseHeldChanges(f *fleet, b *browser) {
	f.pennant(app("legacy", where("env: prod"))+"\n---\n"+app("old", where("env: canary")), "apply", "-f", "-", "--wait")
	f.apply(freeze)
	f.apply(app("legacy", where("env: nowhere")), settings("cert-manager", "1.1"))
	f.pennant(app("old", where("env: canary")), "delete", "-f", "-")
	b.visit("held")
	b.see("The whole placement, from prod-ap-1, prod-ap-2", "deleted, and not yet withdrawn", "holidays")
	b.find("cert-manager", "Allow as hotfix")
	b.look("held", "held")
	b.look("deleted", "placement?id=old")
	b.press("Left over", "Objects")
	b.see("old on canary-eu Removing", "not yet withdrawn")
	b.visit("fleet")
	if first := eval[string](b, `document.querySelector(".matrix tbody th").innerText`); first != "payments" {
		b.Errorf("%s sorts above the placement that has failed", first)
	}
	b.visit("held")
	b.confirm("legacy", "Confirm removal", "the removal from 8 clusters, for legacy?")
	b.see("!The whole placement")
	b.confirm("cert-manager", "Allow as hotfix", "of cert-manager pass freezes")
	b.see("as a hotfix.")
	b.see("!cert-manager Progressing")
	b.confirm("not yet withdrawn", "Allow as hotfix", "Let the deletion of old pass")
	b.see("!not yet withdrawn")
	b.visit("history?placement=cert-manager")
	b.see("the <shop> is down")
	f.pennant(freeze, "delete", "-f", "-")

	f.apply(strings.Replace(app("reports", pick(3)), "kind: Namespace, name: reports", "kind: Namespace, name: mistyped", 1))
	b.visit("placement?id=reports")
	b.see("What would be removed ConfigMap/reports/settings Namespace/reports")
	f.apply(app("reports", pick(3)))
}

func keepTheReadersPlace(f *fleet, b *browser) {
	b.visit("history")
	b.see("Live")
	b.do(chromedp.EmulateViewport(1360, 500))
	const place = `JSON.stringify([getSelection().toString(), document.activeElement.title + document.activeElement.innerText, document.getElementById("matrix").scrollTop])`
	eval[bool](b, `(document.getElementById("matrix").scrollTop = 40, document.querySelector("#log tr:nth-child(3) a").focus(),
		getSelection().selectAllChildren(document.querySelector("#log tr:nth-child(3) td.wide")), true)`)
	before := eval[string](b, place)
	f.apply(settings("gdpr-export", "1.1"))
	b.see("ConfigMap/gdpr-export/settings applied", "gdpr-export: revision 1 is good")
	if after := eval[string](b, place); after != before {
		b.Errorf("the selection, the focus and the scrolling were %s, and are %s", before, after)
	}
	b.do(chromedp.EmulateViewport(1360, 850))
}

// lowContrast lists the tones whose badge, or whose cell, has less than 4.5:1.
const lowContrast = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d");
	const light = (colour) => {
		canvas.fillStyle = colour;
		canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const tones = [...document.styleSheets[0].cssRules].filter(rule => rule.style?.getPropertyValue("--shape")).map(rule => rule.selectorText.slice(1));
	return tones.length < 9 ? ["only " + tones] : tones.flatMap(tone => ["state " + tone, "cell " + tone]).filter(className => {
		const badge = document.body.appendChild(Object.assign(document.createElement(className[0] === "c" ? "a" : "span"), {className, href: "#", textContent: "1"}));
		const style = getComputedStyle(badge), [a, b] = [light(style.color), light(style.backgroundColor)];
		badge.remove();
		return Math.max(a / b, b / a) < 4.5;
	});
})()`

func readEveryBadge(_ *fleet, b *browser) {
	for _, scheme := range []string{"dark", "light"} {
		b.do(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}))
		if low := eval[[]string](b, lowContrast); len(low) > 0 {
			b.Errorf("in the %s scheme, too faint: %q", scheme, low)
		}
	}
}

// as opens another console, as a new user, with a kubeconfig whose context names a namespace.
func (f *fleet) as(b *browser, namespace string, user ...string) {
	kubeconfig := filepath.Join(f.TempDir(), "kubeconfig")
	f.pennant("", append([]string{"user", "--out", kubeconfig}, user...)...)
	rig.Must(f.hub.Kubectl(f.Context(), "--kubeconfig", kubeconfig, "config", "set-context", "--current", "--namespace", namespace))(f)
	b.open(startConsole(f.T, f.rig, "--kubeconfig", kubeconfig))
}

func seeOneNamespace(f *fleet, b *browser) {
	f.apply(team, settings("wiki", "1.0"), reader("payments"))
	f.as(b, "wiki", "reader")
	b.see("namespace wiki", "1 placement", "wiki/pages", "prod-eu-1", "!prod-eu-2", "!payments")
	b.visit("placement?id=pages")
	b.see("Where and why", "may not read the manifests of placements", "!Pause")
	b.visit("history?placement=pages")
	b.see("wiki/pages: revision 0 released", "ConfigMap/wiki/settings applied")
	b.look("tenant-cluster", "cluster?name=prod-eu-1")
	b.see("wiki/pages", "!payments", "!Kubernetes")
	for _, view := range []string{"placement?id=/payments", "cluster?name=prod-us-2", "target?placement=payments/x&cluster=prod-us-2"} {
		b.visit(view)
		b.see("cannot be shown", "!"+markup)
	}

	f.as(b, "payments", "reader")
	b.see("A cluster-wide placement carries 1 object of this namespace", "!Nothing is placed")
}

func readOnlyTheLog(f *fleet, b *browser) {
	f.apply(auditor)
	f.as(b, "", "auditor")
	b.see("cannot be shown")
	b.look("auditor", "history")
	b.see("Audit log", "ClusterRoleBinding")
}

func outliveCredentials(f *fleet, b *browser) {
	f.as(b, "", "brief", "--ttl", (10 * time.Second).String())
	b.see("Credentials refused", "may have expired", "!unreachable")
}

const divided = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: store}
spec:
  replicas: 9
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}`

func seeReplicaShares(f *fleet, b *browser) {
	f.apply(app("store", `policy: {placementType: PickFixed, clusterNames: [prod-eu-1, prod-us-1],
  replicas: {division: Weighted, weights: [{clusterSelector: {matchLabels: {region: eu}}, weight: 2}, {clusterSelector: {}, weight: 1}]}}`), divided)
	b.visit("placement?id=store")
	b.see("Replicas of Deployment.apps/store/web 9 of 9 placed", "prod-eu-1 6 6", "prod-us-1 3 3")
	b.look("shares", "placement?id=store")
}
