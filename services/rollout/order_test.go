package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
)

func TestAdmit(t *testing.T) {
	f := simtest.New(t)
	after := func(name, first string) events.Data {
		return f.Applied(fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement,
 metadata: {name: %s}, spec: {strategy: {dependsOn: [{name: %s}]}}}`, name, first))[0]
	}
	f.Emit("api", after("web", "db"), after("db", "disk"))
	for name, c := range map[string]struct {
		commit []events.Data
		cycle  string
	}{
		"a chain":           {[]events.Data{after("cdn", "web")}, ""},
		"a closed chain":    {[]events.Data{after("disk", "web")}, "disk -> web -> db -> disk"},
		"within one commit": {[]events.Data{after("a", "b"), after("b", "c"), after("c", "b")}, "b -> c -> b"},
		"turned round":      {[]events.Data{after("db", "web"), after("web", "disk")}, ""},
		"opened elsewhere":  {[]events.Data{after("disk", "web"), &events.ObjectDeleted{Key: events.PlacementID("db").Key()}}, ""},
	} {
		var commit []*events.Event
		for _, data := range c.commit {
			commit = append(commit, &events.Event{Data: data})
		}
		err := rollout.Admit(f.State, commit)
		if c.cycle == "" && err != nil || c.cycle != "" && (!apierrors.IsInvalid(err) || !strings.HasSuffix(err.Error(), "cycle: "+c.cycle)) {
			t.Errorf("%s: got %v, want the cycle %q", name, err, c.cycle)
		}
	}
}
