package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/pennant-fleet/pennant/services/api/queries"
)

const (
	headEvery    = 500 * time.Millisecond
	headPatience = 10 * time.Second
)

// live sends the end of the log whenever it moves, and "away" when the hub stops
// answering. Asking for it costs the same in any fleet, unlike following the
// events, and needs no right to read them.
func (c *console) live(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	ticks := time.NewTicker(headEvery)
	defer ticks.Stop()
	for last := ""; ; {
		if news := c.head(r.Context()); news != last {
			last = news
			if _, err := fmt.Fprintf(w, "data: %s\n\n", news); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		}
		select {
		case <-r.Context().Done():
			return
		case <-ticks.C:
		}
	}
}

func (c *console) head(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, headPatience)
	defer cancel()
	head, err := queries.Head.Ask(ctx, c.hub, struct{}{})
	if err != nil {
		return "away"
	}
	return fmt.Sprint(head.Seq)
}
