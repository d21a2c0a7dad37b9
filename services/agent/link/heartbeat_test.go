package link

import (
	"testing"
	"time"
)

func TestHeartbeatsFallOnWholeSeconds(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ past, interval, want time.Duration }{
		{0, 15000 * ms, 15000 * ms},
		{300 * ms, 15000 * ms, 14700 * ms},
		{999 * ms, 1000 * ms, 1001 * ms}, // A timer that fires early does not fire twice.
		{300 * ms, 10 * ms, 700 * ms},
	} {
		if got := untilBeat(time.Unix(100, 0).Add(c.past), c.interval); got != c.want {
			t.Errorf("%s past the second, every %s: got %s, want %s", c.past, c.interval, got, c.want)
		}
	}
}
