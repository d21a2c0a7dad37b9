package console

import (
	"flag"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
)

var size = flag.Int("size", 60, "the clusters, and the placements, of the large fleet")

func TestConsole(t *testing.T) {
	r := rig.ForTest(t)
	f := &fleet{T: t, hub: rig.Must(r.Hub(t.Context()))(t), members: map[string]*simulated.Member{}}
	b := openBrowser(t, startConsole(t, r, "--kubeconfig", f.hub.Kubeconfig))
	for _, view := range []string{"fleet", "rollouts", "upgrades", "drift", "history"} {
		b.look("empty-"+view, view)
	}
	b.visit("fleet")
	b.see("No cluster has joined yet")
	f.populate()
	for _, step := range []func(*fleet, *browser){seeFleet, steerRollouts, steerUpgrade, seeDrift, seeHistory, otherSite, seeLargeFleet, outlastHub} {
		step(f, b)
	}

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	f.apply(team, settings("wiki", "1.0"))
	f.pennant("", "user", "reader", "--out", kubeconfig)
	b.open(startConsole(t, r, "--kubeconfig", kubeconfig, "-n", "wiki"))
	b.see("1 placement", "wiki/pages", "prod-eu-1", "!prod-eu-2", "!payments")
	b.visit("placement?id=wiki/pages")
	b.see("Where and why", "may not read the manifests of placements")
	b.visit("placement?id=payments")
	b.see("forbidden", "!prod-us-2")
}

func seeFleet(f *fleet, b *browser) {
	b.see("7 placements", "12 clusters", "1 failed", "4 available", markup)
	if first := eval[string](b, `["tbody th", ".column"].map(s => document.querySelector(".matrix " + s).innerText).join()`); first != "payments,prod-us-2" {
		b.Errorf("the first row and column are %s", first)
	}
	if eval[bool](b, `!!document.querySelector("nil") || !document.querySelector('.cell [aria-label="failed"]')`) {
		b.Error("a member's text became markup, or a cell does not name its state")
	}
	b.do(chromedp.SendKeys("[name=clusters]", "env=staging", chromedp.ByQuery))
	b.see("staging-eu", "ingress", "!prod-us-2", "!payments")

	f.apply(settings("payments", "1.1"))
	b.visit("placement?id=payments")
	b.see(markup, "add /data/region", "Not elsewhere", `- release: "1.0"`, `+ release: "1.1"`)
	b.look("placement", "placement?id=payments")
	b.visit("placement?id=paymnets")
	b.see(`did you mean "payments"?`)
}

func steerRollouts(f *fleet, b *browser) {
	b.look("approval", "rollouts")
	b.press("checkout", "Approve staging")
	b.see("approved by admin", "Soaking, 1h 59m")
	countdown := `document.querySelector(".what time").innerText`
	b.see("!" + eval[string](b, countdown) + " left")
	b.look("rollouts", "rollouts")
	b.press("checkout", "Pause")
	b.see("paused by admin")
	b.press("checkout", "Resume")
	b.see("!paused by admin")

	f.pennant(settings("ingress", "2.0"), "apply", "-f", "-", "--wait")
	b.visit("placement?id=ingress")
	b.see("Complete revision 1")
	b.press("Rollout", "Undo")
	b.see("Rolled back revision 0")
}

func steerUpgrade(f *fleet, b *browser) {
	for _, name := range []string{"staging-eu", "staging-us"} {
		f.members[name].Hub().Report(events.MemberReport{Facts: &events.Facts{Healthy: true, Kubernetes: "v1.34.3"}})
	}
	f.members["prod-ap-2"].Hub().Report(events.MemberReport{Facts: &events.Facts{Kubernetes: "v1.32.9"}})
	f.pennant("", "upgrade", "start", "main", "--version", "1.34.3", "--type", "control-plane")
	b.visit("upgrades")
	b.see("Soaking, 2d 23h")
	b.look("upgrades", "upgrades")
	b.look("fleet", "fleet")
	b.look("few", "fleet?clusters=region%3Deu")
	b.look("past", "history?at=100")
	b.visit("upgrades?name=main-1.34.3-control-plane")
	b.press("main", "Complete stage 1")
	b.see("2 running", "may not skip a minor")
	b.press("main", "Pause")
	b.see("Resume")
	b.look("upgrade", "upgrades?name=main-1.34.3-control-plane")
}

func seeDrift(f *fleet, b *browser) {
	b.visit("drift")
	for cluster, state := range map[string]events.DifferenceState{"prod-eu-1": events.DifferenceHeld, "canary-us": events.DifferenceRepaired} {
		f.members[cluster].Hub().Report(events.MemberReport{Differences: []events.Difference{{
			Placement: "cert-manager", State: state, Manager: "kubectl-edit",
			Object: events.ObjectDiff{Key: "ConfigMap/cert-manager/settings", Fields: []events.FieldDiff{
				{Path: "/data/logLevel", Hub: "info", Member: "debug"}, {Path: "/data/timeout", Hub: "30s"}, {Path: "/data/banner", Member: "<b>Sale</b>"},
			}},
		}}})
	}
	b.see("/data/logLevel info debug", "<b>Sale</b>", "Changed by kubectl-edit", "1 open", "Repaired")
	b.look("drift", "drift")
	b.press("prod-eu-1", "Repair")
	b.see("repair ordered by admin")
}

func seeHistory(_ *fleet, b *browser) {
	b.look("history", "history")
	slide := func(to string) {
		eval[bool](b, `(s => (s.value = `+to+`, s.dispatchEvent(new Event("input", {bubbles: true}))))(document.getElementById("moment"))`)
	}
	slide("1")
	// A new log starts with one commit of two events, and a commit is shown whole.
	b.see("after event 2,", "No cluster has joined yet", "log.created")
	slide("s.max")
	b.see("!after event", "gdpr-export")
	b.visit("history?placement=ingress")
	cause := eval[string](b, `[...document.querySelectorAll("tr")].find(r => r.innerText.includes("revision 1 cut") || r.innerText.includes("revision.cut")).querySelector("a[href*=chain]").getAttribute("href")`)
	b.look("cause", cause)
	b.see("What led to event", "admin ConfigMap/ingress/settings applied")
	b.visit("rollouts?at=" + eval[string](b, `document.getElementById("view").dataset.seq`))
	b.see("Back to now", "checkout", "!Pause ")
}

// otherSite posts a button's own form from a page on another port, in the browser that holds the session.
func otherSite(f *fleet, b *browser) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%sact"><input name="command" value="rollout-pause"><input name="request" value="%s"><button>Go</button></form>`,
			b.base, html.EscapeString(`{"placement":"reports"}`))
	}))
	defer site.Close()
	b.do(chromedp.Navigate(site.URL), chromedp.Click("button", chromedp.ByQuery), chromedp.WaitVisible("pre", chromedp.ByQuery))
	b.see("cross-origin request")
	if log := f.pennant("", "log", "--placement", "reports"); strings.Contains(log, "paused") {
		b.Errorf("another site paused a rollout:\n%s", log)
	}
}

func seeLargeFleet(f *fleet, b *browser) {
	f.grow(*size)
	b.visit("fleet")
	b.see(fmt.Sprintf("%d placements", *size+7), fmt.Sprintf("%d available", *size+3), "Grouped by region", "team-0007")
	for _, view := range []string{"fleet", "fleet?group=-", "placement?id=team-0007", "rollouts", "history"} {
		began := time.Now()
		b.visit(view)
		b.Logf("%s loaded in %s", view, time.Since(began).Round(time.Millisecond))
		if elements := eval[int](b, `document.querySelectorAll("*").length`); elements > 4000 {
			b.Errorf("%s has %d elements", view, elements)
		}
		b.look("large-"+strings.NewReplacer("?", "-", "=", "-").Replace(view), view)
	}
	b.visit("fleet?group=-")
	b.press("placements", "Next")
	b.see("26–50 of")
	b.visit("fleet")
	b.press("Grouped by", "zone-03")
	b.see("edge-0003", "!zone-04")
}

func outlastHub(f *fleet, b *browser) {
	b.visit("rollouts")
	f.hub.Process.Kill()
	b.see("Hub unreachable", "checkout")
	rig.Check(f, f.hub.Restart(f.Context()))
	f.pennant("", "rollout", "pause", "checkout")
	b.see("Live", "paused by admin")
}
