package window_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

const lateFreeze = `{apiVersion: pennant.dev/v1alpha1, kind: MaintenanceWindow, metadata: {name: stop},
 spec: {type: Freeze, timeZone: America/New_York, once: [{start: "2030-01-07T00:00", end: "%s"}]}}`

func TestAWindowFollowsTheRulesInTheLogAndNotTheMachines(t *testing.T) {
	f := simtest.New(t)
	f.Apply(fmt.Sprintf(lateFreeze, "2030-01-07T12:00"))
	opens := func() int { return window.Load(f.State, pennant.ActivityRollouts, f.Now).Check(nil).Until.Hour() }
	if opens() != 17 {
		t.Errorf("noon in New York is %d:00 UTC", opens())
	}
	f.Emit("zones", &events.ZoneRecorded{Zone: "America/New_York", Offsets: []events.ZoneOffset{{Seconds: -3 * 3600}}})
	if opens() != 15 {
		t.Errorf("by another replica's record, noon is %d:00 UTC", opens())
	}
}

func TestRaisingTheLevelRecordsTheZones(t *testing.T) {
	f := simtest.AtLevel1(t)
	f.Apply(fmt.Sprintf(lateFreeze, "2030-01-07T12:00"))
	before := window.Load(f.State, pennant.ActivityRollouts, f.Now).Check(nil)
	f.Emit("api", &events.LevelRaised{Level: 2})
	if after := window.Load(f.State, pennant.ActivityRollouts, f.Now).Check(nil); after != before || f.State.Written["zones"] == 0 {
		t.Errorf("before: %+v; after: %+v", before, after)
	}
}

func TestAFreezeUntilTheYear9999HasNoEndInSight(t *testing.T) {
	f := simtest.New(t)
	f.Apply(fmt.Sprintf(lateFreeze, "9999-12-31T23:59"))
	if got := window.Load(f.State, pennant.ActivityRollouts, f.Now).Check(nil); got != (window.Opening{Why: "frozen by stop"}) {
		t.Errorf("got %+v", got)
	}
}
