package doctor

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/hub/rotation"
)

// judgeKeys gives each key's age, and says what a rotation is waiting for.
func judgeKeys(f *Findings, status rotation.Status, now time.Time) {
	for _, key := range status.Keys {
		f.Add("keys", OK, "%s %s is %s, and %s old", key.Kind, key.ID, key.State(), prose.Count(max(int(now.Sub(key.Made).Hours()/24), 0), "day"))
	}
	if next := status.Next(); next != "" {
		f.Add("keys", Warning, "a rotation has %s, and the old keys still count; the next step is `%s`", status.Stage, next)
	}
	for _, lag := range status.Lags {
		if lag.Users {
			lag.Names = []string{fmt.Sprintf("%d, whom `pennant rotate status` names", len(lag.Names))}
		}
		f.Add("keys", Warning, "%s", lag.Describe(namesShown))
	}
}
