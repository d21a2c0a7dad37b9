package members

import (
	"context"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// A report costs one credit, and one for each 64 KiB. Each release sent to a
// cluster earns some, so answers to the hub's own work are never put off, while
// a member that flaps is soon down to a report every few seconds. Its agent
// keeps only the latest news meanwhile.
const (
	creditPerRelease = 4
	maxEarnedCredit  = 5000
	creditPerTick    = 0.5
	maxIdleCredit    = 200
)

// report records what is new in a report, and answers once that is on disk.
func (m *Service) report(ctx context.Context, p *peer, request wire.Request, received *guardedReport) (*wire.Receipt, error) {
	report := received.report()
	m.mu.Lock()
	repeated, receipt := report.Counter <= p.counter, p.receipt
	m.mu.Unlock()
	if repeated {
		return &wire.Receipt{Counter: report.Counter, Position: receipt}, nil
	}
	size, err := checkReport(&report.MemberReport)
	if err != nil {
		return nil, failure(wire.CodeInvalid, "the report: %v", err)
	}
	// An outcome counts only for a release that this replica has folded.
	for _, outcome := range report.Outcomes {
		if outcome.Release > m.options.Runner.Cursor().Seq {
			if err := m.options.Runner.Sync(ctx); err != nil {
				return nil, err
			}
			break
		}
	}
	var refusal error
	err = m.recordFor(ctx, p, size, func(s *state.State, c *state.Cluster, b *batch) {
		refusal = mayWork(s, p.agent)
		if refusal != nil {
			return
		}
		var next bool
		next, refusal = m.takeReport(b, p, request, report.Counter)
		if next && report.SendsCopies && s.Features.Level() >= 2 {
			// At level 1 a replica of v0.1.0 may be serving mirrored statuses from the log.
			for i := range report.Outcomes {
				report.Outcomes[i].Outcome.Statuses = nil
			}
		}
		if next {
			b.report(s, c, &report.MemberReport)
		}
	})
	if err != nil {
		return nil, err
	} else if refusal != nil {
		return nil, refusal
	}
	receipt = m.options.Runner.Cursor().Position
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.session == request.Session {
		p.counter, p.receipt = report.Counter, receipt
	}
	return &wire.Receipt{Counter: report.Counter, Position: receipt}, nil
}

// recordFor records news of size bytes about an agent's cluster, if the agent
// has the credit, and still speaks for the cluster when the time comes.
func (m *Service) recordFor(ctx context.Context, p *peer, size int, fill func(*state.State, *state.Cluster, *batch)) error {
	m.mu.Lock()
	broke := p.credit < 1
	if !broke {
		p.credit -= float64(1 + size>>16)
	}
	m.mu.Unlock()
	if broke {
		return failure(wire.CodeSlowDown, "the agent reports too often")
	}
	var revoked error
	err := m.recorder.record(ctx, size, func(s *state.State, b *batch) {
		revoked = speaksFor(s, p.agent)
		if revoked == nil {
			fill(s, s.Clusters[p.agent.Cluster], b)
		}
	})
	if err != nil {
		return err
	}
	return revoked
}

// report takes those parts of a report that are the cluster's own to tell.
func (b *batch) report(s *state.State, c *state.Cluster, report *events.MemberReport) {
	if report.Facts != nil {
		b.observe(s, c, *report.Facts, report.APIs)
	}
	for _, outcome := range report.Outcomes {
		b.progress(s, c.Name, outcome)
	}
	differences := slices.DeleteFunc(slices.Clone(report.Differences), func(d events.Difference) bool {
		return s.ReleasedTo(d.Placement, c.Name) == nil
	})
	if s.Features.Level() < 2 {
		for i := range differences {
			differences[i].DriftDetail = events.DriftDetail{}
		}
	}
	if len(differences) > 0 {
		b.add(c.Name, &events.DifferencesObserved{Cluster: c.Name, Differences: differences})
	}
	if results := answers(c.Orders.Upgrades, report.Upgrades); len(results) > 0 {
		b.add(c.Name, &events.UpgradesReported{Agent: c.Name, Results: results})
	}
}

// answers picks one result for each open order that has any.
func answers(orders []events.UpgradeOrder, results []events.UpgradeResult) (picked []events.UpgradeResult) {
	const maxError = 1 << 10
	for _, order := range orders {
		i := slices.IndexFunc(results, func(r events.UpgradeResult) bool { return r.Seq == order.Seq && r.Cluster == order.Cluster })
		if i < 0 {
			continue
		}
		result := results[i]
		if len(result.Error) > maxError {
			result.Error = strings.ToValidUTF8(result.Error[:maxError], "") + "..."
		}
		picked = append(picked, result)
	}
	return picked
}
