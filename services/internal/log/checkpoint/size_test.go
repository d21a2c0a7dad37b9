package checkpoint

import (
	"fmt"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
)

const churned = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: settings}, data: {round: "%[2]d"}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}]}
`

func TestTheStateFollowsTheFleetAndNotTheLog(t *testing.T) {
	f, c := simtest.New(t, deciders.All()...), &Store{Dir: t.TempDir()}
	f.Join("east", nil)
	f.Join("west", nil)
	// sizeAt changes one placement, and makes and deletes others, up to a sequence.
	round := 0
	sizeAt := func(seq uint64) int {
		for ; f.State.Cursor.Seq < seq; round++ {
			name := fmt.Sprint("brief-", round)
			f.Apply(fmt.Sprintf(churned, name, round))
			f.Apply(fmt.Sprintf(churned, "lasting", round))
			f.Converge()
			f.Delete(events.PlacementID(name).Key(), events.NewKey("", "ConfigMap", name, "settings"), events.NewKey("", "Namespace", "", name))
			f.Converge()
			f.Must(f.Advance(time.Minute))
		}
		size, err := c.Save(f.State)
		check(t, err)
		return size
	}
	// The first sequence is past every window that the state keeps.
	if early, late := sizeAt(5000), sizeAt(15000); late > early+early/100 {
		t.Errorf("the state grew from %d to %d bytes with the same fleet", early, late)
	}
}
