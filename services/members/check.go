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
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// maxWord bounds a name or a version. A placement's id is the longest.
	maxWord = 320
	// maxFacts bounds what a cluster says of itself, which stays in memory.
	maxFacts = 64 << 10
	// maxNesting leaves a mirrored status room inside the documents that hold it.
	maxNesting = 100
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

// checkReport refuses what could not be stored, read back or understood. One
// such report would fail the commit that it shares with other clusters'.
func checkReport(report *events.MemberReport) (size int, err error) {
	for _, reported := range report.Outcomes {
		if !slices.Contains(phases, reported.Outcome.Phase) {
			return 0, fmt.Errorf("%.64q is not a phase", reported.Outcome.Phase)
		}
		for _, object := range reported.Outcome.Statuses {
			if !utf8.Valid(object.Status) || jsonsize.Depth(object.Status) > maxNesting {
				return 0, fmt.Errorf("the status of %.64q is not UTF-8, or is nested too deeply", object.Key)
			}
		}
	}
	for _, difference := range report.Differences {
		if !slices.Contains(differenceStates, difference.State) {
			return 0, fmt.Errorf("%.64q is not the state of a difference", difference.State)
		}
	}
	if report.Facts != nil {
		if err := checkFacts(report.Facts, report.APIs); err != nil {
			return 0, err
		}
	}
	return storedSize(report, wire.MaxRequest)
}

func checkHold(hold events.Hold) (size int, err error) {
	words := []string{hold.Cursor.Log, hold.Cursor.Hash}
	for id, digest := range hold.Assigned {
		words = append(words, string(id), string(digest))
	}
	if err := checkWords(words...); err != nil {
		return 0, err
	}
	return storedSize(hold, wire.MaxRequest)
}

// storedSize returns the size of a value as the log would hold it, which can be
// several times that of the JSON that it was read from.
func storedSize[T any](value T, limit int) (int, error) {
	data, err := json.Marshal(value)
	if err == nil && len(data) > limit {
		err = fmt.Errorf("it takes %d bytes, and the limit is %d", len(data), limit)
	}
	return len(data), err
}

func checkFacts(facts *events.Facts, apis events.APIs) error {
	if _, err := storedSize(facts, maxFacts); err != nil {
		return fmt.Errorf("the cluster's facts: %w", err)
	}
	if err := checkNodes(facts.Nodes); err != nil {
		return err
	}
	for name, value := range facts.Properties {
		if vastNumber.MatchString(strings.TrimSpace(value)) {
			return fmt.Errorf("the property %.64q is out of range", name)
		}
	}
	words := slices.AppendSeq([]string{facts.Agent, facts.Kubernetes}, maps.Keys(facts.NodeVersions))
	words = slices.AppendSeq(slices.AppendSeq(words, maps.Keys(facts.Properties)), maps.Values(facts.Properties))
	words = append(words, facts.Namespaces...)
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

// materialChange reports whether new facts are worth an event, whatever has become of the room on nodes.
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
	old.Nodes, now.Nodes = nil, nil
	return !equality.Semantic.DeepEqual(old, now)
}
