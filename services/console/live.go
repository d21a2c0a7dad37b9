package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/api/queries"
)

const (
	headEvery    = 500 * time.Millisecond
	headPatience = 10 * time.Second
)

// live sends the end of the log whenever it moves, "away" when the hub stops answering, and
// "refused" when it stops accepting the credentials. Asking for it costs the same in any
// fleet, unlike following the events, and needs no right to read them.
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
	if apierrors.IsUnauthorized(err) {
		return "refused"
	}
	if err != nil {
		return "away"
	}
	return fmt.Sprint(head.Seq)
}
