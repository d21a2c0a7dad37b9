package console

import (
	"errors"
	"flag"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
)

var size = flag.Int("size", 60, "the clusters, and the placements, of the large fleet")

func TestConsole(t *testing.T) {
	f := &fleet{T: t, rig: rig.ForTest(t), git: sourcetest.NewGit(t), members: map[string]*simulated.Member{}}
	f.hub = rig.Must(f.rig.Hub(t.Context(), "--allow-source", f.git.URL))(t)
	b := openBrowser(t, startConsole(t, f.rig, "--kubeconfig", f.hub.Kubeconfig))
	for _, view := range []string{"fleet", "rollouts", "held", "bundles", "upgrades", "drift", "kept", "history"} {
		b.look("empty-"+view, view)
	}
	b.open(b.link)
	b.see("No cluster has joined yet")
	f.populate()
	for _, step := range []func(*fleet, *browser){
		seeFleet, readEveryBadge, seeCluster, disposeOfKeptData, steerRollouts, approveWhatWasSeen, holdStillUnderThePointer,
		offerOnlyWhatWorks, undoWhatWasSeen, seeBundle, seeReplicaShares, releaseHeldChanges,
		repairTruly, steerUpgrade, seeHistory, keepTheReadersPlace, otherSite,
		outlastHub, seeLargeFleet, seeOneNamespace, readOnlyTheLog, outliveCredentials,
	} {
		step(f, b)
	}
}

func seeFleet(f *fleet, b *browser) {
	b.see("7 placements", "12 clusters", "1 failed", "4 available", markup)
	if first := eval[string](b, `["tbody th", ".column"].map(s => document.querySelector(".matrix " + s).innerText).join()`); first != "payments,prod-us-2" {
		b.Errorf("the first row and column are %s", first)
	}
	if eval[bool](b, `!!document.querySelector("nil") || !document.querySelector('.cell [aria-label="failed"]')`) {
		b.Error("a member's text became markup, or a cell does not name its state")
	}
	b.look("fleet", "fleet")
	b.do(chromedp.SendKeys("[name=clusters]", "env=staging", chromedp.ByQuery))
	b.see("staging-eu", "ingress", "!prod-us-2", "!payments")

	f.apply(settings("payments", "1.1"))
	b.visit("placement?id=payments")
	b.see(markup, `add /data/region = "${MEMBER-CLUSTER-LABEL-KEY-region}" prod-ap-1, prod-ap-2`, "Not elsewhere", `- release: "1.0"`, `+ release: "1.1"`)
	b.look("placement", "placement?id=payments")
	b.visit("placement?id=paymnets")
	b.see(`did you mean "payments"?`)
}

func steerRollouts(_ *fleet, b *browser) {
	b.look("approval", "rollouts")
	b.confirm("checkout", "Approve staging", "Let revision 0 of checkout go on past stage staging?")
	b.see("approved by admin", "Soaking, 1h 59m")
	countdown := `document.querySelector(".what time").innerText`
	b.see("!" + eval[string](b, countdown) + " left")
	b.look("rollouts", "rollouts")
	b.confirm("checkout", "Skip canary", "past stage canary")
	b.see("canary Skipped", "skipped by admin: the <shop> is down", "!Soaking")
	b.look("skipped", "rollouts")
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
	b.look("unhealthy", "fleet")
	b.look("few", "fleet?clusters=region%3Deu")
	b.look("past", "history?at=100")
	b.visit("upgrades?name=main-1.34.3-control-plane")
	b.confirm("main", "Skip stage 1")
	b.see("Stage 1 Skipped", "skipped by admin", "2 running", "may not skip a minor")
	b.press("main", "Pause")
	b.see("Resume", "Paused by admin")
	b.look("upgrade", "upgrades?name=main-1.34.3-control-plane")
	b.confirm("main", "Cancel upgrade")
	b.see("Cancelled by admin", "Stage 2 Cancelled", "!Stage 2 Running", "!Resume")
	b.look("cancelled", "upgrades?name=main-1.34.3-control-plane")
}

func seeHistory(_ *fleet, b *browser) {
	b.look("history", "history")
	// enter puts the old value back at once, as an update of the page may.
	enter := func(id, value string) {
		eval[bool](b, `((s, was = s.value) => (s.value = `+value+`, s.dispatchEvent(new Event("input", {bubbles: true})), s.value = was, true))(document.getElementById("`+id+`"))`)
	}
	slide := func(to string) { enter("moment", to) }
	slide("1")
	// A new log starts with one commit of two events, and a commit is shown whole.
	b.see("after event 2,", "No cluster has joined yet", "log.created", "Past", "!Live")
	slide("s.max")
	b.see("!after event", "gdpr-export")
	date := func(to string) { enter("date", `"`+to+`"`) }
	date("2001-02-03T04:05")
	b.see("before its first event")
	date("2999-02-03T04:05:06")
	b.see("after event", "gdpr-export")
	b.visit("history?object=configmap/search/settings")
	b.see("ConfigMap/search/settings applied", "search: revision cut", "!ingress/settings")
	b.visit("history?placement=ingress")
	cause := eval[string](b, `[...document.querySelectorAll("tr")].find(r => r.innerText.includes("revision.cut")).querySelector("a[href*=chain]").getAttribute("href")`)
	b.look("cause", cause)
	b.see("What led to event", "admin ConfigMap/ingress/settings applied")
	b.visit("rollouts?at=" + eval[string](b, `document.getElementById("view").dataset.seq`))
	b.see("Back to now", "checkout", "!Pause ")
}

// otherSite posts a button's own form from a page on another port, in the browser that holds the session.
func otherSite(f *fleet, b *browser) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%sact"><input name="action" value="rollout-pause"><input name="request" value="%s"><button>Go</button></form>`,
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
	b.see(fmt.Sprintf("%d clusters", *size+12), "2 failed", "Grouped by region", "team-0007")
	for _, view := range []string{"fleet", "fleet?group=-", "placement?id=team-0007", "rollouts", "history"} {
		began := time.Now()
		b.visit(view)
		b.Logf("%s loaded in %s", view, time.Since(began).Round(time.Millisecond))
		if elements := eval[int](b, `document.querySelectorAll("*").length`); elements > 4000 {
			b.Errorf("%s has %d elements", view, elements)
		}
		b.look("large-"+strings.NewReplacer("?", "-", "=", "-").Replace(view), view)
	}
	// Its last event lies far back by now.
	b.visit("history?object=search/settings")
	b.see("ConfigMap/search/settings applied")
	b.visit("fleet?group=-")
	b.press("of "+eval[string](b, `document.querySelector(".tiles h2").innerText`), "Next")
	b.see("26–")
	b.visit("fleet")
	b.press("Grouped by", "zone-03")
	b.see("edge-0003", "!zone-04")
}

func outlastHub(f *fleet, b *browser) {
	b.visit("rollouts")
	f.hub.Process.Kill()
	b.see("Hub unreachable", "checkout")
	older := f.TempDir()
	rig.Check(f, os.CopyFS(older, os.DirFS(f.hub.Data)))
	rig.Check(f, f.hub.Restart(f.Context()))
	f.pennant("", "rollout", "pause", "checkout")
	b.see("Live", "paused by admin")

	// A hub that goes back to older data holds the clusters that know better.
	f.pennant(app("lost", where("env: staging")), "apply", "-f", "-", "--wait")
	f.hub.Process.Kill()
	rig.Check(f, errors.Join(os.RemoveAll(f.hub.Data), os.Rename(older, f.hub.Data), f.hub.Restart(f.Context())))
	b.visit("held")
	b.find("staging-eu", "Resume")
	b.find("staging-us", "Resume")
	b.look("held-clusters", "held")
	b.look("held-cluster", "cluster?name=staging-eu")
	b.see("What a resume does", "lost")
	b.confirm("staging-eu", "Resume", "Let staging-eu take what the hub has for it?")
	b.see("Resumed staging-eu")
	b.see("!What a resume does")
	f.pennant("", "resume", "--all")
}
