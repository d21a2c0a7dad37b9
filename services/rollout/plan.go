package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/decide"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

// plan is one decision about one placement.
type plan struct {
	s   *state.State
	p   *state.Placement
	r   *state.Rollout
	now time.Time

	decide.Result
	releases    map[events.Digest][]string
	withdrawals []string
}

func (pl *plan) release(cluster string, variant events.Digest) {
	if pl.releases == nil {
		pl.releases = map[events.Digest][]string{}
	}
	pl.releases[variant] = append(pl.releases[variant], cluster)
}

func (pl *plan) result() decide.Result {
	if len(pl.withdrawals) > 0 {
		slices.Sort(pl.withdrawals)
		pl.Events = append(pl.Events, &events.Withdrawn{PlacementRef: pl.p.Ref(), Clusters: pl.withdrawals})
	}
	if len(pl.releases) > 0 || pl.p != nil && pl.p.SettingsPending() {
		released := &events.Released{PlacementRef: pl.p.Ref(), Settings: pl.p.WantedSettings()}
		for _, id := range state.SortedKeys(pl.releases) {
			slices.Sort(pl.releases[id])
			released.Variants = append(released.Variants,
				events.ReleasedVariant{ID: id, Revision: pl.p.Variants[id].Revision, Clusters: pl.releases[id]})
		}
		pl.Events = append(pl.Events, released)
	}
	if pl.p != nil {
		pl.Cause = pl.p.Changed
	}
	return pl.Result
}

// some names a few clusters and counts the rest.
func some(names []string) string {
	const most = 3
	names = slices.Sorted(slices.Values(names))
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
