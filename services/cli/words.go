package cli

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pennant-fleet/pennant/internal/prose"
)

// elapsed says how long before now something began, as kubectl does.
func elapsed(since, now time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}

func revisionText(index int) string {
	if index < 0 {
		return "-"
	}
	return strconv.Itoa(index)
}

// firstNames lists a few names and counts the rest.
func firstNames(names []string) string { return prose.First(8, names) }
