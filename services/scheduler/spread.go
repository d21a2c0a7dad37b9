package scheduler

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Spread scores. A labelled cluster that fits scores from -1 to 1 by its effect on the skew.
const (
	scoreUnlabelled = -2
	scoreTooSkewed  = -1000
)

// noDomain is the domain of a cluster that lacks the topology key.
const noDomain = -1

// spread counts a placement's clusters by domain, for each constraint. Only
// domains with a cluster that has the placement, or could take it, exist:
// an unusable one would count as empty for ever and cap all the others.
type spread []*constraint

type constraint struct {
	key     string
	maxSkew int
	// refusal is the reason to exclude a cluster; it is empty for ScheduleAnyway.
	refusal string
	domains map[string]int
	counts  []int
	// least and most are the extreme counts, and atLeast is how many domains have the former.
	least, most, atLeast int
}

func (r *round) newSpread(candidates []candidate) spread {
	var s spread
	for _, spec := range r.policy.TopologySpreadConstraints {
		c := &constraint{key: spec.TopologyKey, maxSkew: 1, domains: map[string]int{}}
		if spec.MaxSkew != nil {
			c.maxSkew = int(*spec.MaxSkew)
		}
		if spec.WhenUnsatisfiable != placement.ScheduleAnyway {
			c.refusal = fmt.Sprintf("would skew the spread over %s by more than %d", c.key, c.maxSkew)
		}
		for _, candidate := range candidates {
			c.domainOf(candidate.Cluster)
		}
		for _, name := range r.kept {
			if domain := c.domainOf(r.s.Clusters[name]); domain != noDomain {
				c.counts[domain]++
			}
		}
		c.measure()
		s = append(s, c)
	}
	return s
}

// domainOf returns the number of a cluster's domain, which it adds if it is new.
func (c *constraint) domainOf(cluster *state.Cluster) int {
	value, labelled := cluster.Labels[c.key]
	if !labelled {
		return noDomain
	}
	domain, known := c.domains[value]
	if !known {
		domain = len(c.counts)
		c.domains[value], c.counts = domain, append(c.counts, 0)
	}
	return domain
}

func (c *constraint) measure() {
	if len(c.counts) == 0 {
		return
	}
	c.least, c.most, c.atLeast = slices.Min(c.counts), slices.Max(c.counts), 0
	for _, count := range c.counts {
		if count == c.least {
			c.atLeast++
		}
	}
}

// change returns what one more cluster in a domain does to the skew.
func (c *constraint) change(domain int) int {
	switch count := c.counts[domain]; {
	case count == c.most:
		return 1
	case count == c.least && c.atLeast == 1:
		return -1
	}
	return 0
}

// domainsOf returns a cluster's domain under each constraint.
func (s spread) domainsOf(cluster *state.Cluster) []int {
	domains := make([]int, len(s))
	for i, c := range s {
		domains[i] = c.domainOf(cluster)
	}
	return domains
}

// score rates one more cluster in the given domains, or gives a reason to exclude it.
func (s spread) score(domains []int) (score int32, reason string) {
	for i, c := range s {
		if domains[i] == noDomain {
			score += scoreUnlabelled
			continue
		}
		change := c.change(domains[i])
		// An emptiest domain is always open, or a skew that arose could never heal.
		if c.most-c.least+change <= c.maxSkew || c.counts[domains[i]] == c.least {
			score -= int32(change)
		} else if c.refusal == "" {
			score += scoreTooSkewed
		} else {
			return 0, c.refusal
		}
	}
	return score, ""
}

// canSpare reports whether every DoNotSchedule constraint allows one cluster fewer in the given domains.
func (s spread) canSpare(domains []int) bool {
	for i, c := range s {
		if c.refusal != "" && domains[i] != noDomain && c.most-c.counts[domains[i]] >= c.maxSkew {
			return false
		}
	}
	return true
}

func (s spread) add(domains []int, n int) {
	for i, c := range s {
		if domains[i] != noDomain {
			c.counts[domains[i]] += n
			c.measure()
		}
	}
}

// queue holds the candidates that share all their domains, best first. They
// share their spread score too, so a pick needs to look only at the first.
type queue struct {
	domains []int
	waiting []candidate
}

func (s spread) queues(sorted []candidate) (queues []*queue) {
	byDomains := map[string]*queue{}
	var key []byte
	for _, candidate := range sorted {
		key = key[:0]
		for _, c := range s {
			key = binary.AppendVarint(key, int64(c.domainOf(candidate.Cluster)))
		}
		q := byDomains[string(key)]
		if q == nil {
			q = &queue{domains: s.domainsOf(candidate.Cluster)}
			byDomains[string(key)], queues = q, append(queues, q)
		}
		q.waiting = append(q.waiting, candidate)
	}
	return queues
}
