// Package prose puts numbers and lists into words.
package prose

import (
	"fmt"
	"strconv"
	"strings"
)

// Count writes n with its noun, such as "1 cluster" or "3 clusters".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// First lists at most so many names, and counts the rest.
func First(most int, names []string) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// AndMore counts what a message leaves out, if it leaves out anything.
func AndMore(n int) string {
	if n <= 0 {
		return ""
	}
	return " (and " + strconv.Itoa(n) + " more)"
}
