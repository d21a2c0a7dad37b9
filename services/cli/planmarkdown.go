package cli

import (
	"fmt"
	"html"
	"strings"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/plan"
)

// maxComment keeps a plan within the 65,536 characters of a comment on GitHub, with
// room for the lines that say what is left out.
const maxComment = 60_000

// planMarkdown returns a plan as a comment on a pull request. The outlines of the
// placements come first, and then as many diffs as fit. All text that users or
// members wrote is inside code blocks, where it is not read as Markdown.
func planMarkdown(result *plan.Plan) string {
	var out, outline strings.Builder
	out.WriteString("### Pennant plan\n\n" + strings.Join(planHeadline(result), " ") + "\n")
	printf := func(format string, args ...any) { fmt.Fprintf(&outline, format, args...) }
	for _, p := range result.Placements {
		printPlacementOutline(printf, p)
	}
	if result.Writes() {
		printf("\non the hub\n")
		printHubChanges(func(format string, args ...any) { printf("  "+format, args...) }, result)
	}
	text := strings.TrimPrefix(outline.String(), "\n")
	if limit := maxComment / 2; len(text) > limit {
		text = text[:strings.LastIndexByte(text[:limit], '\n')+1] + "(cut short; run pennant plan for the rest)\n"
	}
	if text != "" {
		out.WriteString("\n" + codeBlock("text", text))
	}
	omitted := 0
	for _, p := range result.Placements {
		for _, variant := range p.Variants {
			for _, object := range variant.Objects {
				title := html.EscapeString(Plain(fmt.Sprintf("%s: %s on %s", p.ID, object.Key, firstNames(variant.Clusters)), ""))
				section := "\n<details><summary><code>" + title + "</code></summary>\n\n" + codeBlock("diff", object.Diff) + "\n</details>\n"
				if out.Len()+len(section) > maxComment {
					omitted++
				} else {
					out.WriteString(section)
				}
			}
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&out, "\nThis comment has no room for %s; run `pennant plan` to see all.\n", prose.Count(omitted, "more diff"))
	}
	return out.String()
}

// codeBlock fences text with more backticks than it has in a row.
func codeBlock(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + Plain(text, "\n") + fence + "\n"
}
