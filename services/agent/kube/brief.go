package kube

import (
	"regexp"
	"strings"
)

// dump matches a struct or a list that a server quotes ahead of its reason, as JSON or as Go.
var dump = regexp.MustCompile(`(?s)^Invalid value: [\w.&*\[\]]*[{\[].{60,}[}\]]: `)

// Brief returns an error's text without the objects that the server quotes in it, such as
// a whole pod spec. They would push the reason, which comes last, out of every message.
func Brief(err error) string {
	text := err.Error()
	for _, cause := range causesOf(err) {
		// A refused change to a Pod ends in a comparison of many lines.
		brief, _, _ := strings.Cut(dump.ReplaceAllString(cause.Message, "Invalid value: "), "\n")
		text = strings.Replace(text, cause.Message, brief, 1)
	}
	return text
}
