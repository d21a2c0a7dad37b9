package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// patched applies a diff as patch does, and fails if a hunk is not where it says.
func patched(t *rapid.T, before, diff string) string {
	old, at := slices.Collect(strings.Lines(before)), 0
	var out []string
	for line := range strings.Lines(diff) {
		var oldStart, oldCount, newStart, newCount int
		if n, _ := fmt.Sscanf(line, "@@ -%d,%d +%d,%d @@", &oldStart, &oldCount, &newStart, &newCount); n == 4 {
			skipTo := oldStart - min(1, oldCount)
			out, at = append(out, old[at:skipTo]...), skipTo
			if len(out) != newStart-min(1, newCount) {
				t.Fatalf("%q comes after %d lines", line, len(out))
			}
			continue
		}
		if line[0] != '+' {
			if old[at] != line[1:] {
				t.Fatalf("line %d is %q, not %q", at+1, old[at], line)
			}
			at++
		}
		if line[0] != '-' {
			out = append(out, line[1:])
		}
	}
	return strings.Join(append(out, old[at:]...), "")
}

func TestADiffTurnsOneTextIntoTheOther(t *testing.T) {
	text := rapid.StringMatching(`([abc]\n){0,40}`)
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if got := patched(t, before, unified(before, after)); got != after {
			t.Fatalf("got %q from\n%s", got, unified(before, after))
		}
	})
}

// A schema repeats its lines, which leaves a diff by unique lines no anchor.
func TestADiffOfRepeatedLinesIsShort(t *testing.T) {
	block := strings.Repeat("properties:\n  name:\n    type: string\n", 500)
	diff := unified(block+block+block, block+"first: true\n"+block+"second: true\n"+block)
	if n := strings.Count(diff, "\n"); n != 2*(2+2*contextLines) {
		t.Errorf("two new lines make a diff of %d", n)
	}
}
