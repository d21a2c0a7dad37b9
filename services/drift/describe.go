package drift

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/drift/facts"
)

// Sides returns a field's two values so that a reader can tell them apart. If only white
// space or invisible characters differ, both are quoted. If they read the same even then,
// note says why.
func Sides(field events.FieldDiff) (hub, member, note string) {
	visible := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || !unicode.IsPrint(r) {
				return -1
			}
			return r
		}, text)
	}
	quote := func(text string) string {
		if text == "" {
			return "" // The field is absent on this side.
		}
		return strings.ReplaceAll(strconv.Quote(text), `\n`, "\\n\n")
	}
	switch hub, member = field.Hub, field.Member; {
	case hub == member:
		return hub, member, "they differ in a part that the agent does not send"
	case visible(hub) == visible(member):
		return quote(hub), quote(member), ""
	}
	return hub, member, ""
}

// Describe says in a phrase how an episode stands or how it ended, and who had a hand in that.
func Describe(e *facts.Episode) string {
	text := "held"
	if e.Contested {
		text = "contested"
	}
	switch {
	case e.AcceptedBy != "" && e.Resolution == "":
		return text + "; accepted by " + e.AcceptedBy + ", and waiting for the rollout"
	case e.AcceptedBy != "":
		return "accepted by " + e.AcceptedBy
	case e.Unrepaired && e.Resolution == "":
		return text + "; the repair that " + e.RepairedBy + " ordered cannot undo this: remove it on the member, accept it or ignore its path"
	case e.RepairedBy != "" && e.Resolution == "":
		return text + "; " + e.RepairedBy + " has ordered a repair"
	case e.RepairedBy != "" && e.Resolution == events.ResolvedRepaired:
		return "repaired on the order of " + e.RepairedBy
	case e.Resolution == events.ResolvedMatching:
		return "matches again"
	case e.Resolution != "":
		return strings.ToLower(string(e.Resolution))
	}
	return text
}
