package link

import (
	"encoding/json"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// sendHeartbeats runs apart from the follower, so that a long fetch or a slow
// member is not taken for silence. It starts with the first welcome.
func (f *follower) sendHeartbeats() {
	var interval time.Duration
	for due := (<-chan time.Time)(nil); ; due = time.After(untilBeat(time.Now(), interval)) {
		select {
		case interval = <-f.interval:
		case <-due:
			// Without a cursor, a heartbeat asks for nothing.
			var data []byte
			if f.s.welcomed.Load() {
				data, _ = json.Marshal(wire.Heartbeat{Cursor: *f.cursor.Load(), Copies: f.copies.sent.Load()})
			}
			_ = f.s.conn.Publish(f.s.request(wire.KindHeartbeat, "0").Subject(), data)
		case <-f.s.ctx.Done():
			return
		}
	}
}

// untilBeat puts heartbeats on whole seconds, so that a hub wakes once for many.
func untilBeat(now time.Time, interval time.Duration) time.Duration {
	return now.Add(max(interval, time.Second)).Round(time.Second).Sub(now)
}
