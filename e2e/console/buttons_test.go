package console

import (
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/pennant-fleet/pennant/events"
)

const gatedStrategy = `apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterStagedUpdateStrategy
metadata: {name: gated}
spec:
  stages: [{name: prod, labelSelector: {}, maxConcurrency: 100%, beforeStageTasks: [{type: Approval}]}]`

func gated(name string) string {
	return app(name, where("env: canary")+", strategy: {type: External, autoRun: {strategyName: gated}}")
}

// expectLogged checks how many events of a type the log has for a placement.
func (f *fleet) expectLogged(placement, eventType string, want int) {
	f.Helper()
	if log := f.pennant("", "log", "--placement", placement, "--type", eventType, "-o", "json"); strings.Count(log, `"specversion"`) != want {
		f.Errorf("want %d of %s for %s in:\n%s", want, eventType, placement, log)
	}
}

func approveWhatWasSeen(f *fleet, b *browser) {
	f.apply(gatedStrategy, gated("alpha"), gated("beta"))
	b.visit("rollouts")
	b.find("beta", "Approve prod")
	b.find("alpha", "Approve prod")
	b.visit("rollouts") // The page opens on the runs, so that they are what was seen first.
	at := b.find("alpha", "Approve prod")
	b.rest(at)
	f.apply(settings("alpha", "1.1"))
	b.see("revision 1, run alpha-2")
	b.find("alpha-2", "Approve prod")
	b.click(at, 1)
	b.see("Let revision 1 of alpha start on stage prod?", "It was revision 0, run alpha-1, and is now revision 1, run alpha-2")
	b.save("question")
	f.apply(settings("alpha", "1.2"))
	b.see("changed since you were asked")
	if !eval[bool](b, `document.getElementById("question-yes").disabled`) {
		b.Error("a question about a run that has gone can be answered")
	}
	b.press("Go back", "Go back")
	f.expectLogged("alpha", "stage.approved", 0)

	b.click(b.find("alpha-3", "Approve prod"), 2)
	b.click(b.find("Go back", "Approve prod"), 2)
	b.see("Approved stage prod for revision 2 of alpha", "!Go back")
	f.expectLogged("alpha", "stage.approved", 1)
	f.expectLogged("beta", "stage.approved", 0)
}

func offerOnlyWhatWorks(f *fleet, b *browser) {
	fourEyes := strings.NewReplacer("gated", "four-eyes", "  stages:", "  independentApproval: true\n  stages:")
	f.apply(fourEyes.Replace(gatedStrategy), fourEyes.Replace(gated("ledger")))
	b.visit("placement?id=ledger")
	b.see("waits for approval", "Pause", "!Approve prod", "!Resume", "!Undo", "!Retry")
}

func holdStillUnderThePointer(f *fleet, b *browser) {
	b.visit("rollouts")
	at := b.find("beta", "Pause")
	b.click(at, 2)
	b.see("Paused beta.")
	b.see("Paused by admin")
	// The card above grows, and another placement comes first.
	f.apply(gated("aleph"))
	b.see("aleph-1")
	if under := b.under(at); under != "[Pause]" {
		b.Errorf("under the pointer is %s", under)
	}
	b.click(at, 1)
	f.expectLogged("beta", "rollout", 1)
	b.rest(point{1, 1})
	b.confirm("beta", "Resume", "Resume beta? Revision 0 goes on")
	b.see("Resumed beta at revision 0")
	b.see("!Paused by")
	f.pennant("", "rollout", "approve", "beta")
	f.pennant("", "rollout", "status", "beta", "--timeout", "2m")

	b.visit("history?placement=beta")
	b.do(chromedp.Navigate(b.base + eval[string](b, `[...document.querySelectorAll("tr")].find(r => r.innerText.includes("released to")).querySelector("a[href*=chain]").getAttribute("href")`)))
	chain := eval[string](b, `document.getElementById("chain").innerText`)
	if !strings.Contains(chain, "beta-1-before-prod approved") || !strings.Contains(chain, "object.applied") {
		b.Errorf("the chain lacks the approval or the edit:\n%s", chain)
	}
}

// stale keeps a button as it is now, and returns a function that presses it, as a page that had missed an update would.
func (b *browser) stale(part, label string) (press func()) {
	at := b.find(part, label)
	eval[bool](b, fmt.Sprintf(`!!(window.stale = document.elementFromPoint(%f, %f).cloneNode(true))`, at.X, at.Y))
	return func() {
		eval[bool](b, `(delete stale.dataset.question, document.body.append(stale), stale.click(), stale.remove(), true)`)
	}
}

func undoWhatWasSeen(f *fleet, b *browser) {
	for _, release := range []string{"2.0", "3.0"} {
		f.pennant(settings("ingress", release), "apply", "-f", "-", "--wait")
	}
	b.visit("placement?id=ingress")
	b.see("Complete revision 2")
	late := b.stale("Rollout", "Undo to revision 1")
	b.press("Rollout", "Undo to revision 1")
	b.see("Take ingress from revision 2 to revision 1?")
	f.pennant("", "rollout", "undo", "ingress")
	b.see("changed since you were asked: it is now revision 1")
	b.press("Go back", "Go back")
	late()
	b.see("the rollout of ingress is now at revision 1, not 2", "Rolled back revision 1", "Undone by admin")
	f.expectLogged("ingress", "rolledback", 1)

	b.confirm("Rollout", "Retry", "roll out revision 2 again?")
	b.see("Complete revision 2")
	late = b.stale("Rollout", "Undo to revision 1")
	f.pennant(settings("ingress", "4.0"), "apply", "-f", "-", "--wait")
	late()
	b.see("have been edited since you looked")
	b.visit("placement?id=ingress&revision=0")
	b.confirm("Revisions", "Go to revision 0", "from revision 3 to revision 0?")
	b.see("ingress is going to revision 0")
	b.see("Rolled back revision 0")
}

func (f *fleet) drift(cluster string, state events.DifferenceState, detail events.DriftDetail, manager string, fields ...events.FieldDiff) {
	f.members[cluster].Hub().Report(events.MemberReport{Differences: []events.Difference{{
		Placement: "cert-manager", State: state, Manager: manager, DriftDetail: detail,
		Object: events.ObjectDiff{Key: "ConfigMap/cert-manager/settings", Fields: fields},
	}}})
}

func repairTruly(f *fleet, b *browser) {
	b.visit("drift")
	level, added := events.FieldDiff{Path: "/data/logLevel", Hub: "info", Member: "info ", Value: []byte(`"info "`)}, events.FieldDiff{Path: "/data/banner", Member: "<b>Sale</b>", Value: []byte(`"<b>Sale</b>"`)}
	writers := events.DriftDetail{Writers: map[string]string{level.Path: "kubectl-edit", added.Path: "promoter"}}
	f.drift("prod-eu-1", events.DifferenceHeld, writers, "kubectl-edit, promoter", level, added, events.FieldDiff{Path: "/data/timeout", Hub: "30s"})
	f.drift("canary-us", events.DifferenceHeld, events.DriftDetail{}, "kubectl-edit", events.FieldDiff{Path: "/data/logLevel", Hub: "level=info", Member: "level=debug"})
	b.see(`/data/logLevel by kubectl-edit "info" "info "`, "by promoter absent <b>Sale</b>", "/data/timeout by an unknown writer", "2 open")
	b.look("drift", "drift")

	late := b.stale("canary-us", "Repair")
	f.drift("canary-us", events.DifferenceGone, events.DriftDetail{}, "")
	b.see("1 open")
	late()
	b.see("nothing to repair", "has ended (matches again)")

	b.confirm("prod-eu-1", "Repair", "Overwrite ConfigMap/cert-manager/settings on prod-eu-1")
	b.see("Ordered the agent to repair")
	b.see("admin has ordered a repair")
	f.drift("prod-eu-1", events.DifferenceHeld, events.DriftDetail{Unrepaired: true}, "promoter", added)
	b.see("the repair that admin ordered cannot undo this", "1 open", "!Repaired")
	b.confirm("prod-eu-1", "Accept", "Keep the member's values")
	b.see("Wrote the override zz-drift-")
	b.see("accepted by admin")
}
