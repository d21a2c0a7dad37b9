package link

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// maxEpisodes bounds the differences kept while the hub is away. The oldest go.
	maxEpisodes = 2000
	// itemBudget is the size of the largest outcome or difference. A report is
	// full at that size too, which keeps it within wire.MaxRequest.
	itemBudget = wire.MaxRequest * 3 / 8
)

// outbox holds the news that the hub has not acknowledged.
type outbox struct {
	// wake says that there may be something to send, and nudge that the hub may
	// now take what it put off.
	wake, nudge wake.Signal

	mu          sync.Mutex
	outcomes    map[events.PlacementID]events.PlacementOutcome
	differences []events.Difference
	upgrades    []events.UpgradeResult
	// facts and apis are kept once sent, for a hub that has lost them.
	facts             *events.Facts
	apis              events.APIs
	factsDue, apisDue bool

	// sending is repeated unchanged until it is answered, so that the hub can
	// tell by its counter whether it has recorded it.
	sending *wire.Report
	counter uint64
	receipt events.Position
}

func newOutbox() *outbox {
	return &outbox{
		wake: wake.New(), nudge: wake.New(),
		outcomes: map[events.PlacementID]events.PlacementOutcome{},
	}
}

func (o *outbox) add(news events.MemberReport) {
	if news.Empty() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, outcome := range news.Outcomes {
		// The member's word on what it kept must not displace the refusal of a later
		// release. Otherwise the last word counts: after a rewind, releases go back.
		if held := o.outcomes[outcome.Placement]; held.Outcome.Phase != events.PhaseRefused || held.Release <= outcome.Release {
			o.outcomes[outcome.Placement] = outcome
		}
	}
	if news.Facts != nil {
		o.facts, o.factsDue = news.Facts, true
	}
	if news.APIs != nil {
		o.apis, o.apisDue = news.APIs, true
	}
	o.differences = append(o.differences, news.Differences...)
	o.differences = o.differences[max(0, len(o.differences)-maxEpisodes):]
	for _, result := range news.Upgrades {
		if !slices.Contains(o.upgrades, result) {
			o.upgrades = append(o.upgrades, result)
		}
	}
	o.wake.Send()
}

// welcome marks as due what the hub may lack.
func (o *outbox) welcome(w wire.Welcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.factsDue = o.facts != nil
	o.apisDue = o.apis != nil && (o.apisDue || o.apis.Sum() != w.APIs)
	if w.Rewound {
		clear(o.outcomes)
		o.upgrades, o.sending, o.receipt = nil, nil, events.Position{}
	}
}

func (o *outbox) reported() events.Position {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.receipt
}

// next returns the report to send, or nil.
func (o *outbox) next() *wire.Report {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending != nil {
		return o.sending
	}
	var report events.MemberReport
	// APIs go only with facts. Facts do not wait for them, since an agent whose API
	// server is down cannot know them and must still say so.
	if o.facts != nil && (o.factsDue || o.apisDue) {
		report.Facts = o.facts
		if o.apisDue {
			report.APIs = o.apis
		}
		o.factsDue, o.apisDue = false, false
		// They go alone, so that nothing else is lost if the hub refuses them.
		return o.send(report)
	}
	size := 0
	for id, outcome := range o.outcomes {
		if size >= itemBudget {
			break
		}
		size += shrinkOutcome(&outcome.Outcome) + len(id) + 64
		report.Outcomes = append(report.Outcomes, outcome)
		delete(o.outcomes, id)
	}
	for ; len(o.differences) > 0 && size < itemBudget; o.differences = o.differences[1:] {
		difference := o.differences[0]
		if encodedSize(difference) > itemBudget {
			difference.Object.Fields = nil
		}
		size += encodedSize(difference)
		report.Differences = append(report.Differences, difference)
	}
	report.Upgrades, o.upgrades = o.upgrades, nil
	return o.send(report)
}

func (o *outbox) send(report events.MemberReport) *wire.Report {
	if !report.Empty() {
		o.counter++
		o.sending = &wire.Report{Counter: o.counter, SendsCopies: true, MemberReport: report}
	}
	return o.sending
}

// settle forgets a report that the hub has answered.
func (o *outbox) settle(report *wire.Report, at events.Position) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending == report {
		o.sending = nil
		if at.Seq != 0 {
			o.receipt = at
		}
	}
}

// salvage queues the outcomes of a refused report again, without their mirrored
// statuses. One status that the hub cannot store must not hang every rollout.
func (o *outbox) salvage(report *wire.Report) {
	if !slices.ContainsFunc(report.Outcomes, func(p events.PlacementOutcome) bool { return len(p.Outcome.Statuses) > 0 }) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending != report {
		return
	}
	for _, outcome := range report.Outcomes {
		if _, newer := o.outcomes[outcome.Placement]; !newer {
			outcome.Outcome.Statuses = nil
			o.outcomes[outcome.Placement] = outcome
		}
	}
	o.differences = slices.Concat(report.Differences, o.differences)
	o.upgrades = slices.Concat(report.Upgrades, o.upgrades)
}

// shrinkOutcome cuts an outcome's lists until it fits, and returns its size.
func shrinkOutcome(o *events.Outcome) int {
	if o.Bare() {
		return 64
	}
	size := encodedSize(o)
	if size <= itemBudget {
		return size
	}
	o.Message = "The report is cut short because it is too large. " + o.Message[:min(len(o.Message), 1024)]
	for ; size > itemBudget; size = encodedSize(o) {
		if len(o.Statuses) > 0 {
			o.Statuses = half(o.Statuses)
		} else {
			o.Problems, o.Drifts, o.Diffs = half(o.Problems), half(o.Drifts), half(o.Diffs)
		}
	}
	return size
}

func half[T any](list []T) []T { return list[:len(list)/2] }

func encodedSize[T any](value T) int {
	data, _ := json.Marshal(value)
	return len(data)
}

// sendReports empties the outbox, one report at a time, until the session ends.
func (l *Link) sendReports(s *session) {
	// NATS caches every subject that a connection uses, which in a large fleet
	// costs more than the fleet's state. So reports keep their id until one fails.
	id := newRequestID()
	for s.ctx.Err() == nil {
		var report *wire.Report
		if s.welcomed.Load() {
			report = l.outbox.next()
		}
		if report == nil {
			select {
			case <-l.outbox.wake:
			case <-s.ctx.Done():
			}
			continue
		}
		receipt, err := askAs[wire.Receipt](s.ctx, s, wire.KindReport, id, report)
		if err != nil {
			id = newRequestID()
		} else if receipt.Counter != report.Counter {
			continue // a second answer to the report before
		}
		if err == nil || failed(err, wire.CodeInvalid) {
			if err != nil {
				l.options.Log.Error("the hub refused a report", "err", err)
				l.outbox.salvage(report)
			}
			l.outbox.settle(report, receipt.Position)
			continue
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-l.outbox.nudge:
		case <-s.ctx.Done():
		}
	}
}
