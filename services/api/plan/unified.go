package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	contextLines = 3
	// diffPatience bounds the search for the shortest diff of one object. Past it
	// the diff is still right, but may be longer.
	diffPatience = time.Second
)

// diffLine is a line with its mark: ' ', '-' or '+'.
type diffLine struct {
	mark byte
	text string
}

// unified returns the hunks of a unified diff of two texts that end in line breaks.
func unified(before, after string) string {
	lines := diffLines(before, after)
	var out strings.Builder
	oldAt, newAt, done := 0, 0, 0
	for first := nextChange(lines, 0); first < len(lines); first = nextChange(lines, done) {
		last := first
		for next := nextChange(lines, last+1); next < len(lines) && next-last <= 2*contextLines+1; next = nextChange(lines, last+1) {
			last = next
		}
		start, end := max(done, first-contextLines), min(len(lines), last+1+contextLines)
		oldAt, newAt = oldAt+start-done, newAt+start-done
		var body strings.Builder
		oldCount, newCount := 0, 0
		for _, line := range lines[start:end] {
			body.WriteString(string(line.mark) + line.text)
			if line.mark != '+' {
				oldCount++
			}
			if line.mark != '-' {
				newCount++
			}
		}
		// An empty range is named by the line before it.
		fmt.Fprintf(&out, "@@ -%d,%d +%d,%d @@\n%s", oldAt+min(1, oldCount), oldCount, newAt+min(1, newCount), newCount, body.String())
		oldAt, newAt, done = oldAt+oldCount, newAt+newCount, end
	}
	return out.String()
}

func nextChange(lines []diffLine, from int) int {
	for from < len(lines) && lines[from].mark == ' ' {
		from++
	}
	return from
}

var marks = map[diffmatchpatch.Operation]byte{diffmatchpatch.DiffEqual: ' ', diffmatchpatch.DiffDelete: '-', diffmatchpatch.DiffInsert: '+'}

func diffLines(before, after string) (lines []diffLine) {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = diffPatience
	a, b, texts := differ.DiffLinesToRunes(before, after)
	for _, part := range differ.DiffCharsToLines(differ.DiffMainRunes(a, b, false), texts) {
		for text := range strings.Lines(part.Text) {
			lines = append(lines, diffLine{marks[part.Type], text})
		}
	}
	return lines
}
