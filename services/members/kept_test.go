package members_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/members/facts"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", keptCommands, selector.Decider, scheduler.Decider, override.Decider, rollout.Decider)
}

var keptCommands = map[string]simtest.Command{
	// agent CLUSTER RELEASE
	"agent": func(f *simtest.Fleet, args []string, _ string) string {
		f.Observe(args[0], events.Facts{Healthy: true, Agent: args[1]})
		return ""
	},
	// keep PHASE CLUSTER..., with the kept keys as input
	"keep": func(f *simtest.Fleet, args []string, input string) string {
		outcome := events.Outcome{Phase: events.Phase(args[0])}
		for _, key := range keys(input) {
			outcome.Problems = append(outcome.Problems,
				events.Problem{Key: key, Applied: true, Reason: events.ReasonHoldsOtherObjects, Message: "it stays, as it holds data"})
		}
		f.Report("shop", outcome, args[1:]...)
		return ""
	},
	"kept": func(f *simtest.Fleet, _ []string, _ string) (out string) {
		kept, err := members.Kept.Answer(f.State, members.KeptRequest{}, f.Now)
		f.Must(err)
		for _, o := range kept {
			out += strings.TrimSpace(fmt.Sprintf("%s on %s %s", o.Key, o.Cluster, o.Ordered)) + "\n"
		}
		for _, name := range f.State.ClusterNames() {
			for _, order := range f.State.Clusters[name].Orders.Disposals {
				out += fmt.Sprintf("%s is told: %s %v\n", name, order.Disposal, order.Keys)
			}
		}
		if sum, exists := status.SummarizeID(f.State, "shop"); exists {
			out += fmt.Sprintf("the placement is %s, with %d kept\n", sum.Health, sum.Kept)
		}
		return out
	},
	// dispose DISPOSAL CLUSTER [stale], with keys as input; stale names an earlier release
	"dispose": func(f *simtest.Fleet, args []string, input string) string {
		release, _ := facts.LastReport(f.State, "shop", args[1])
		group := events.KeptGroup{Release: release - uint64(len(args)-2), Keys: keys(input), Clusters: args[1:2]}
		order := events.DisposalOrdered{Placement: "shop", Disposal: events.Disposal(args[0]), Groups: []events.KeptGroup{group}}
		data, err := members.Dispose.Decide(f.State, order, f.Now)
		if err != nil {
			return err.Error() + "\n"
		}
		f.Emit("api", data...)
		return ""
	},
}

func keys(input string) (list []events.Key) {
	for _, key := range strings.Fields(input) {
		list = append(list, events.Key(key))
	}
	return list
}
