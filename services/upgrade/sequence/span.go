package sequence

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

const day = 24 * time.Hour

var spanForm = regexp.MustCompile(`^(?:(\d{1,4})d)?((?:\d{1,9}h)?(?:\d{1,9}m)?(?:\d{1,10}(?:\.\d+)?s)?)$`)

// ParseSpan reads a length of time in days, hours, minutes and seconds.
func ParseSpan(span pennant.Span) (time.Duration, error) {
	if parts := spanForm.FindStringSubmatch(string(span)); parts != nil && span != "" {
		days, _ := strconv.Atoi(parts[1]) // none is 0
		if rest, err := time.ParseDuration(cmp.Or(parts[2], "0")); err == nil && rest < 9999*day {
			return time.Duration(days)*day + rest, nil
		}
	}
	return 0, fmt.Errorf("%.32q is not a time with a unit, such as 604800s, 36h or 7d", span)
}

// Length returns the length of a span that has been checked, or else the fallback.
func Length(span pennant.Span, fallback time.Duration) time.Duration {
	if length, err := ParseSpan(span); err == nil {
		return length
	}
	return fallback
}

// SpanOf writes a length in its largest units, to the second.
func SpanOf(length time.Duration) pennant.Span {
	var text strings.Builder
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		if length >= unit {
			fmt.Fprintf(&text, "%d%c", length/unit, "dhms"[i])
			length %= unit
		}
	}
	return pennant.Span(cmp.Or(text.String(), "0s"))
}
