package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

var viewKinds = []string{
	placement.KindClusterResourceBinding, placement.KindResourceBinding,
	placement.KindClusterResourceSnapshot, placement.KindResourceSnapshot,
	placement.KindClusterSchedulingPolicySnapshot, placement.KindSchedulingPolicySnapshot,
	placement.KindClusterResourceOverrideSnapshot, placement.KindResourceOverrideSnapshot,
	placement.KindClusterResourcePlacementStatus,
}

// shown holds all that users and agents can see of a state. It maps the name of
// each document, such as an object's status, to its values by their paths.
type shown map[string]map[string]string

// show renders every status, every read-only object, the controls and history
// of every rollout, the drift episodes and every member stream.
func show(t *testing.T, s *state.State) shown {
	all := shown{}
	add := func(name string, doc []byte, err error) {
		var value any
		if err == nil {
			err = json.Unmarshal(doc, &value)
		}
		if err != nil {
			t.Fatalf("%s at event %d: %v", name, s.Cursor.Seq, err)
		}
		all[name] = map[string]string{}
		flatten(all[name], "", value)
	}
	encode := func(name string, value any, failure error) {
		doc, err := json.Marshal(value)
		add(name, doc, cmp.Or(failure, err))
	}
	for key, o := range s.Objects {
		if doc, err := display.Status(s, o, display.Full); doc != nil || err != nil {
			add("status of "+string(key), doc, err)
		}
	}
	for _, kind := range viewKinds {
		for _, view := range display.Views(s, kind, "", "") {
			doc, err := view.JSON()
			add(string(events.NewKey("", kind, view.Namespace, view.Name)), doc, err)
		}
	}
	local := query.Local{State: s}
	for id := range s.Placements {
		req := rollout.Ref{Placement: id}
		history, err := rollout.History.Ask(t.Context(), local, req)
		encode("history of "+string(id), history, err)
		report, err := rollout.Status.Ask(t.Context(), local, req)
		// A request's revision is its run's, which the run's status shows.
		var approvals []map[string]string
		for _, a := range report.Approvals {
			approvals = append(approvals, map[string]string{"request": string(a.Request), "run": a.Run, "stage": a.Stage, "when": a.When})
		}
		encode("controls of "+string(id), map[string]any{
			"lastGood": report.LastGood, "removal": report.Removal, "rollback": report.Rollback,
			"paused": report.Paused, "hotfix": report.Hotfix, "approvals": approvals,
		}, err)
	}
	episodes, err := drift.Episodes.Ask(t.Context(), local, drift.Request{Ended: 100})
	encode("drift", episodes, err)
	for name, c := range s.Clusters {
		encode("stream of "+name, s.Missed(c, events.Cursor{}, true), nil)
	}
	return all
}

// flatten leaves out messages, since a later release may word them better.
func flatten(into map[string]string, path string, value any) {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range v {
			if key != "message" {
				flatten(into, path+"."+key, inner)
			}
		}
	case []any:
		for i, inner := range v {
			if c, ok := inner.(map[string]any); ok && strings.HasSuffix(path, ".conditions") {
				into[fmt.Sprint(path, ".", c["type"])] = fmt.Sprint(c["status"], " ", c["reason"], " ", c["observedGeneration"], " ", c["lastTransitionTime"])
			} else {
				flatten(into, fmt.Sprint(path, ".", i), inner)
			}
		}
	default:
		into[path] = fmt.Sprint(v)
	}
}

// writeChanges lists the values that are new, changed or gone since before.
func (now shown) writeChanges(out *strings.Builder, before shown) {
	for _, name := range state.SortedKeys(before) {
		if now[name] == nil {
			fmt.Fprintf(out, "  %s is gone\n", name)
		}
	}
	for _, name := range state.SortedKeys(now) {
		var lines strings.Builder
		for _, path := range state.SortedKeys(before[name]) {
			if _, kept := now[name][path]; !kept {
				fmt.Fprintf(&lines, "    - %s\n", path)
			}
		}
		for _, path := range state.SortedKeys(now[name]) {
			if was, had := before[name][path]; !had || was != now[name][path] {
				fmt.Fprintf(&lines, "    %s: %s\n", path, now[name][path])
			}
		}
		if lines.Len() > 0 {
			fmt.Fprintf(out, "  %s\n%s", name, lines.String())
		}
	}
}
