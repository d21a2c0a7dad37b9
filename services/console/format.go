package console

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pennant-fleet/pennant/internal/prose"
)

// namedClusters is how many clusters a list in a table names.
const namedClusters = 5

var functions = template.FuncMap{
	"tone": tone, "words": words, "lines": diffLines, "count": prose.Count, "sides": sidesOf, "bundleName": bundleName,
	"refusedAdvice": func() string { return refusedAdvice },
	// some returns the start of a list, and more counts the rest.
	"some":  func(list []string) []string { return list[:min(len(list), namedClusters)] },
	"more":  func(total int) int { return max(total-namedClusters, 0) },
	"clock": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
	"bind":  func(p *page, data any) bound { return bound{p, data} },
}

// bound is what a view or a part is rendered from: the page, and its own data.
type bound struct {
	P *page
	D any
}

// tones sorts every state into the few that have a colour and a shape of their own.
var tones = map[string][]string{
	"good":   {"available", "ready", "complete", "completed", "succeeded", "repaired"},
	"bad":    {"failed", "unhealthy", "stuck", "contested", "rolling back", "fetch failed", "render failed"},
	"busy":   {"progressing", "updating", "running", "joining", "removing", "fetching", "rendering"},
	"wait":   {"waiting", "soaking", "forced soaking", "gated", "awaiting approval", "awaiting run", "no capacity"},
	"held":   {"held", "paused", "kept"},
	"off":    {"skipped", "cancelled", "abandoned"},
	"back":   {"rolled back"},
	"unlike": {"drifted", "differs"},
	"stale":  {"stale", "offline", "out of window", "ineligible"},
}

func tone(state any) string {
	word := words(state)
	for name, states := range tones {
		if slices.Contains(states, word) {
			return name
		}
	}
	return "idle"
}

// words spells FORCED_SOAKING or AwaitingApproval as lower-case words.
func words(state any) string {
	var text strings.Builder
	previous := ' '
	for _, r := range strings.ReplaceAll(fmt.Sprint(state), "_", " ") {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			text.WriteByte(' ')
		}
		previous = r
		text.WriteRune(unicode.ToLower(r))
	}
	return text.String()
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) (lines []diffLine) {
	classes := map[byte]string{'+': "added", '-': "removed", '@': "hunk"}
	for line := range strings.Lines(diff) {
		lines = append(lines, diffLine{classes[line[0]], strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// share is how many of something are in one state.
type share struct {
	State string
	Count int
	// From is the sum of the counts before it.
	From int
}

// bar is a total split by state.
type bar struct {
	Shares []share
	Total  int
}

func (b *bar) add(state string, n int) {
	if n > 0 {
		b.Shares, b.Total = append(b.Shares, share{state, n, b.Total}), b.Total+n
	}
}

// barOf splits counts in the order given.
func barOf[S ~string, N ~int | ~int32](order []S, counts map[S]N) (b bar) {
	for _, state := range order {
		b.add(string(state), int(counts[state]))
	}
	return b
}

func (b bar) String() string {
	var parts []string
	for _, s := range b.Shares {
		parts = append(parts, fmt.Sprintf("%d %s", s.Count, words(s.State)))
	}
	return strings.Join(parts, ", ")
}
