package members

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/wire"
)

const (
	// maxWord bounds a name or a version. A placement's id is the longest.
	maxWord = 320
	// maxFacts bounds what a cluster says of itself, which stays in memory.
	maxFacts = 64 << 10
	// availableStep is the share of what is allocatable by which an available
	// amount must move to be recorded. It moves with every pod.
	availableStep = 0.01
)

var (
	phases = []events.Phase{
		events.PhaseApplyFailed, events.PhaseApplied, events.PhaseDegraded, events.PhaseAvailable, events.PhaseDiffReported,
		events.PhaseDiffFailed, events.PhaseRefused, events.PhaseRemoving, events.PhaseRemoved,
	}
	differenceStates = []events.DifferenceState{
		events.DifferenceRepaired, events.DifferenceHeld, events.DifferenceContested, events.DifferenceGone,
	}
)

// vastNumber matches a quantity whose exponent would take minutes to work out.
var vastNumber = regexp.MustCompile(`^[+-]?[0-9.]*[eE][+-]?[0-9]{3,}$`)

// guardedReport is a report whose quantities are looked at before they are parsed.
type guardedReport struct {
	wire.Report
	Facts *guardedFacts `json:"facts"`
}

type (
	guardedFacts    events.Facts
	guardedQuantity struct{}
)

func (g *guardedReport) report() *wire.Report {
	g.Report.Facts = (*events.Facts)(g.Facts)
	return &g.Report
}

func (g *guardedFacts) UnmarshalJSON(data []byte) error {
	var amounts struct{ Capacity, Allocatable, Available map[string]guardedQuantity }
	if err := json.Unmarshal(data, &amounts); err != nil {
		return err
	}
	return json.Unmarshal(data, (*events.Facts)(g))
}

func (*guardedQuantity) UnmarshalJSON(data []byte) error {
	// Parsing trims Unicode's spaces too.
	if text := strings.TrimSpace(strings.Trim(string(data), `"`)); len(data) > 64 || vastNumber.MatchString(text) {
		return fmt.Errorf("the amount %.64q is out of range", text)
	}
	return nil
}

// checkReport refuses what could not be stored, or read back, or understood.
func checkReport(report *events.MemberReport) error {
	for _, outcome := range report.Outcomes {
		if !slices.Contains(phases, outcome.Outcome.Phase) {
			return fmt.Errorf("%.64q is not a phase", outcome.Outcome.Phase)
		}
	}
	for _, difference := range report.Differences {
		if !slices.Contains(differenceStates, difference.State) {
			return fmt.Errorf("%.64q is not the state of a difference", difference.State)
		}
	}
	if report.Facts == nil {
		return nil
	}
	return checkFacts(report.Facts, report.APIs)
}

func checkFacts(facts *events.Facts, apis events.APIs) error {
	if encodedSize(facts) > maxFacts {
		return fmt.Errorf("the cluster's facts take more than %d bytes", maxFacts)
	}
	for name, value := range facts.Properties {
		if vastNumber.MatchString(strings.TrimSpace(value)) {
			return fmt.Errorf("the property %.64q is out of range", name)
		}
	}
	words := slices.AppendSeq([]string{facts.Agent, facts.Kubernetes}, maps.Keys(facts.NodeVersions))
	words = slices.AppendSeq(slices.AppendSeq(words, maps.Keys(facts.Properties)), maps.Values(facts.Properties))
	for _, amounts := range []map[string]resource.Quantity{facts.Capacity, facts.Allocatable, facts.Available} {
		words = slices.AppendSeq(words, maps.Keys(amounts))
	}
	for groupVersion, kinds := range apis {
		words = append(append(words, groupVersion), kinds...)
	}
	return checkWords(words...)
}

func checkWords(words ...string) error {
	for _, word := range words {
		if len(word) > maxWord || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("%.64q is too long or not printable", word)
		}
	}
	return nil
}

// materialChange reports whether new facts are worth an event.
func materialChange(old, now events.Facts) bool {
	if len(old.Available) != len(now.Available) {
		return true
	}
	for name, amount := range now.Available {
		before, known := old.Available[name]
		allocatable := now.Allocatable[name]
		if !known || math.Abs(amount.AsApproximateFloat64()-before.AsApproximateFloat64()) > availableStep*allocatable.AsApproximateFloat64() {
			return true
		}
	}
	old.Available, now.Available = nil, nil
	return !equality.Semantic.DeepEqual(old, now)
}
