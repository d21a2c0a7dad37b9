package link

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// However answers are lost and sessions restart, the hub ends up with the latest
// outcome of each placement, and with each difference once.
func TestTheOutboxLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := newOutbox()
		want, got := map[events.PlacementID]string{}, map[events.PlacementID]string{}
		var said, episodes, recorded int
		var counter uint64
		send := func(answered bool) bool {
			report := o.next()
			if report == nil {
				return false
			}
			if report.Counter > counter {
				counter, recorded = report.Counter, recorded+len(report.Differences)
				for _, outcome := range report.Outcomes {
					got[outcome.Placement] = outcome.Outcome.Message
				}
			}
			if answered {
				o.settle(report, events.Position{Seq: counter})
			}
			return true
		}
		t.Repeat(map[string]func(*rapid.T){
			"outcome": func(t *rapid.T) {
				id := rapid.SampledFrom([]events.PlacementID{"a", "b"}).Draw(t, "placement")
				said++
				want[id] = fmt.Sprint(said)
				o.add(events.MemberReport{Outcomes: []events.PlacementOutcome{{Placement: id, Outcome: events.Outcome{Message: want[id]}}}})
			},
			"difference": func(*rapid.T) { episodes++; o.add(events.MemberReport{Differences: make([]events.Difference, 1)}) },
			"facts":      func(*rapid.T) { o.add(events.MemberReport{Facts: &events.Facts{}, APIs: events.APIs{}}) },
			"send":       func(t *rapid.T) { send(rapid.Bool().Draw(t, "answered")) },
			"welcome":    func(*rapid.T) { o.welcome(wire.Welcome{}) },
		})
		for send(true) {
		}
		if !maps.Equal(got, want) || recorded != episodes {
			t.Fatalf("the hub has %v and %d differences, want %v and %d", got, recorded, want, episodes)
		}
	})
}

func TestReportsFitTheHubsLimit(t *testing.T) {
	o := newOutbox()
	long := strings.Repeat("<", 40_000)
	const placements = 4
	for i := range placements {
		outcome := events.Outcome{Phase: events.PhaseApplyFailed}
		for range 10 * i {
			outcome.Problems = append(outcome.Problems, events.Problem{Message: long})
		}
		o.add(events.MemberReport{
			Outcomes:    []events.PlacementOutcome{{Placement: events.PlacementID(fmt.Sprint(i)), Outcome: outcome}},
			Differences: []events.Difference{{Object: events.ObjectDiff{Fields: []events.FieldDiff{{Hub: strings.Repeat(long, 3*i)}}}}},
		})
	}
	sent := 0
	for report := o.next(); report != nil; report = o.next() {
		if size := encodedSize(report); size > wire.MaxRequest {
			t.Errorf("a report has %d bytes", size)
		}
		for _, reported := range report.Outcomes {
			if cut := strings.Contains(reported.Outcome.Message, "cut short"); cut != (reported.Placement != "0") {
				t.Errorf("%s: cut is %t", reported.Placement, cut)
			}
		}
		sent += len(report.Outcomes) + len(report.Differences)
		o.settle(report, events.Position{})
	}
	if sent != 2*placements {
		t.Errorf("%d of %d were sent", sent, 2*placements)
	}
}

func TestAPIsGoOnlyToAHubThatLacksThem(t *testing.T) {
	o, apis := newOutbox(), events.APIs{"v1": {"Namespace"}}
	o.add(events.MemberReport{Facts: &events.Facts{}, APIs: apis})
	for _, known := range []events.Digest{"", apis.Sum(), "other"} {
		o.welcome(wire.Welcome{APIs: known})
		report := o.next()
		if report.Facts == nil || (report.APIs == nil) != (known == apis.Sum()) {
			t.Errorf("to a hub that has %q went %+v", known, report)
		}
		o.settle(report, events.Position{})
	}
}

func outcomeOf(id events.PlacementID, release uint64, phase events.Phase) events.MemberReport {
	return events.MemberReport{Outcomes: []events.PlacementOutcome{{Placement: id, Release: release, Outcome: events.Outcome{Phase: phase}}}}
}

func TestOnlyARefusalOutlastsAWordOnAnEarlierRelease(t *testing.T) {
	// The first is about the log before a rewind, and arrives just after the welcome.
	for phase, want := range map[events.Phase]uint64{events.PhaseAvailable: 20, events.PhaseRefused: 500} {
		o := newOutbox()
		o.welcome(wire.Welcome{Rewound: true})
		o.add(outcomeOf("shop", 500, phase))
		o.add(outcomeOf("shop", 20, events.PhaseAvailable))
		if got := o.next().Outcomes[0].Release; got != want {
			t.Errorf("after %s, the report is about release %d, want %d", phase, got, want)
		}
	}
}

func TestARefusedStatusLosesNoOutcome(t *testing.T) {
	o, mirrored := newOutbox(), outcomeOf("shop", 1, events.PhaseAvailable)
	mirrored.Outcomes[0].Outcome.Statuses = make([]events.ObjectStatus, 1)
	o.add(mirrored)
	o.add(outcomeOf("site", 2, events.PhaseAvailable))
	var sent []string
	for report := o.next(); report != nil && len(sent) < 5; report = o.next() {
		statuses := 0
		for _, reported := range report.Outcomes {
			statuses += len(reported.Outcome.Statuses)
		}
		sent = append(sent, fmt.Sprintf("%d outcomes, %d statuses", len(report.Outcomes), statuses))
		o.salvage(report)
		o.settle(report, events.Position{})
	}
	if got, want := strings.Join(sent, "; "), "2 outcomes, 1 statuses; 2 outcomes, 0 statuses"; got != want {
		t.Errorf("sent %s, want %s", got, want)
	}
}

func TestFactsDoNotWaitForAPIs(t *testing.T) {
	o := newOutbox()
	o.add(events.MemberReport{Facts: &events.Facts{}})
	first := o.next()
	if first == nil || first.Facts == nil || first.APIs != nil {
		t.Fatalf("with the API server down, the report is %+v", first)
	}
	o.settle(first, events.Position{})
	o.add(events.MemberReport{APIs: events.APIs{"v1": {"ConfigMap"}}})
	if second := o.next(); second == nil || second.Facts == nil || second.APIs == nil {
		t.Errorf("once the APIs are known, the report is %+v", second)
	}
}
