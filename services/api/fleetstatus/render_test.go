package fleetstatus

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/defaults"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// surveyOf is about generation 5 of an object, of which generation 3 was observed.
func surveyOf(groupKind, spec string, sightings ...sighting) *survey {
	key := events.Key(groupKind + "/shop/web")
	doc := fmt.Sprintf(`{"apiVersion":"%s/v1","kind":%q,"metadata":{"generation":5},"spec":{%s}}`, key.Group(), key.Kind(), spec)
	v := &survey{object: &state.Object{Key: key, JSON: []byte(doc), Generation: 5}, kind: KindOf(key), selected: true}
	for i, c := range sightings {
		c.cluster = string(rune('a' + i))
		v.sightings = append(v.sightings, c)
	}
	v.tally(3)
	return v
}

func drawSighting(t *rapid.T) sighting {
	count := func(name string, most int32) int32 { return rapid.Int32Range(0, most).Draw(t, name) }
	wanted := count("wanted", 7)
	c := sighting{current: true, share: wanted, Status: wire.Status{Pods: wire.Pods{Wanted: wanted, All: wanted, Updated: wanted, Ready: wanted, Available: wanted}}}
	switch rapid.SampledFrom([]string{"ready", "ready", "ready", "inferred", "silent", "older", "behind", "crashing", "starting"}).Draw(t, "state") {
	case "inferred":
		c.Status, c.inferred = wire.Status{}, true
	case "silent":
		c.Status, c.current = wire.Status{}, false
	case "older":
		c.current = false
	case "behind":
		c.Behind = true
	case "crashing":
		c.Health = wire.HealthFailed
	case "starting":
		c.Health, c.Pods.All = wire.HealthStarting, count("all", wanted+2)
		c.Pods.Updated, c.Pods.Ready = count("updated", c.Pods.All), count("ready", c.Pods.All)
		c.Pods.Available = count("available", c.Pods.Ready)
	}
	return c
}

// Helm and Flux go by kstatus. kubectl's `rollout status` goes by the counts alone.
func TestClientsFindAWorkloadReadyExactlyWhenEveryClusterIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}).Draw(t, "kind")
		sightings := rapid.SliceOfN(rapid.Custom(drawSighting), 0, 3).Draw(t, "sightings")
		divided := kind != "DaemonSet" && rapid.Bool().Draw(t, "divided")
		replicas, shares, want := rapid.Int32Range(0, 9).Draw(t, "replicas"), int32(0), len(sightings) > 0
		for _, c := range sightings {
			shares, want = shares+c.share, want && c.current && !c.Behind && c.Health == wire.HealthAvailable
		}
		if divided && rapid.Bool().Draw(t, "balanced") {
			replicas = shares
		}
		want = want && (!divided || shares == replicas)
		v := surveyOf(kind+".apps", fmt.Sprintf(`"replicas":%d`, replicas), sightings...)
		v.divided = divided
		shown, err := defaults.Add(schema.GroupKind{Group: "apps", Kind: kind}, v.object.JSON)
		if err != nil {
			t.Fatal(err)
		}
		status := builtIn[v.kind](v)
		var obj unstructured.Unstructured
		if err := obj.UnmarshalJSON(fmt.Appendf(nil, `%s,"status":%s}`, shown[:len(shown)-1], status)); err != nil {
			t.Fatal(err)
		}
		if result, err := kstatus.Compute(&obj); err != nil || (result.Status == kstatus.CurrentStatus) != want {
			t.Fatalf("kstatus says %+v, %v of %s", result, err, status)
		}
		pods := v.pods()
		done := v.observed == 5 && pods.Updated >= pods.Wanted && pods.All <= pods.Updated && pods.Available >= pods.Updated
		if kind == "StatefulSet" {
			ready, _, _ := unstructured.NestedInt64(obj.Object, "status", "readyReplicas")
			done = v.observed == 5 && ready >= int64(replicas)
		}
		if done != want && (want || pods.Wanted > 0) {
			t.Fatalf("kubectl finds the rollout done: %t, of %s", done, status)
		}
	})
}

func TestStatusesOfEachKind(t *testing.T) {
	with := func(health wire.Health, status string) sighting {
		return sighting{current: true, Status: wire.Status{Health: health, JSON: status, Generation: 2}}
	}
	running := func(wanted, ready int32) sighting {
		c := sighting{current: true, share: wanted, Status: wire.Status{Pods: wire.Pods{Wanted: wanted, All: wanted, Updated: wanted, Ready: ready, Available: ready}}}
		if ready < wanted {
			c.Health = wire.HealthStarting
		}
		return c
	}
	divided := func(v *survey) *survey {
		v.divided = true
		return v
	}
	stuck := running(2, 0)
	stuck.Stuck, stuck.Health = true, wire.HealthFailed
	complete := with(wire.HealthAvailable, `{"succeeded":1,"startTime":"2026-01-01T00:00:00Z","completionTime":"2026-01-02T00:00:00Z","conditions":[{"type":"Complete","status":"True"}]}`)
	active := with(wire.HealthStarting, `{"active":1,"startTime":"2026-01-03T00:00:00Z"}`)
	failed := with(wire.HealthFailed, `{"failed":2,"conditions":[{"type":"Failed","status":"True","message":"too many"}]}`)
	bound := with(wire.HealthAvailable, `{"phase":"Bound"}`)
	balancer := func(ip string) sighting {
		return with(wire.HealthAvailable, `{"loadBalancer":{"ingress":[{"ip":"`+ip+`"}]}}`)
	}
	healthy := with(wire.HealthAvailable, `{"observedGeneration":2,"note":"fine"}`)
	behind := with(wire.HealthStarting, `{"observedGeneration":"1","conditions":[{"observedGeneration":1}]}`)
	behind.Behind = true

	// A text that starts with ! must be absent.
	for name, test := range map[string]struct {
		survey *survey
		texts  string
	}{
		"least advanced":        {surveyOf("Deployment.apps", `"replicas":4`, running(4, 4), running(4, 1), running(4, 3)), `"readyReplicas":1|ready on 1 of 3`},
		"another count":         {surveyOf("Deployment.apps", `"replicas":4`, running(10, 9)), `"replicas":4|"readyReplicas":3`},
		"sums":                  {divided(surveyOf("Deployment.apps", `"replicas":7`, running(4, 4), running(3, 1))), `"replicas":7|"readyReplicas":5`},
		"one is behind":         {surveyOf("Deployment.apps", ``, running(1, 1), sighting{}), `"observedGeneration":3|b: it does not have this version yet`},
		"stuck":                 {surveyOf("Deployment.apps", ``, running(1, 1), stuck), `"observedGeneration":5|ProgressDeadlineExceeded`},
		"placed nowhere":        {surveyOf("StatefulSet.apps", `"replicas":0`), `NotPlaced|Reconciling|!observedGeneration`},
		"job running":           {surveyOf("Job.batch", ``, complete, active), `"active":1|"startTime":"2026-01-01|!Complete|!succeeded`},
		"job not started":       {surveyOf("Job.batch", ``, complete, sighting{}), `!startTime|!Complete`},
		"job nowhere":           {surveyOf("Job.batch", ``), `!startTime|!Complete`},
		"job complete":          {surveyOf("Job.batch", ``, complete, complete), `"succeeded":1|"Complete"|completionTime`},
		"job divided":           {divided(surveyOf("Job.batch", ``, complete, complete)), `"succeeded":2`},
		"job failed":            {surveyOf("Job.batch", ``, complete, failed), `"Failed"|b: too many|!Complete`},
		"job failed and gone":   {surveyOf("Job.batch", ``, complete, with(wire.HealthFailed, "")), `"Failed"|!Complete`},
		"job complete and gone": {surveyOf("Job.batch", ``, complete, with(wire.HealthAvailable, "")), `"Complete"`},
		"job gone unseen":       {surveyOf("Job.batch", ``, complete, with(wire.HealthUntracked, "")), `!Complete|!Failed`},
		"claim bound":           {surveyOf("PersistentVolumeClaim", ``, bound, bound), `"Bound"|!Reconciling`},
		"claim unreported":      {surveyOf("PersistentVolumeClaim", ``, bound, sighting{}), `"Pending"`},
		"claim lost":            {surveyOf("PersistentVolumeClaim", ``, sighting{}, with(wire.HealthFailed, `{"phase":"Lost"}`)), `"Lost"`},
		"claim out of range":    {surveyOf("PersistentVolumeClaim", ``, with(0, `{"phase":"Bound","capacity":{"storage":"1e999999999"}}`)), `"Pending"`},
		"addresses":             {surveyOf("Service", ``, balancer("2"), balancer("1"), balancer("2")), `[{"ip":"1"},{"ip":"2"}]|!Reconciling`},
		"wrong type":            {surveyOf("Ingress.networking.k8s.io", ``, balancer("1"), with(0, `{"loadBalancer":3}`)), `[{"ip":"1"}]`},
		"cron job": {surveyOf("CronJob.batch", ``, with(0, `{"lastScheduleTime":"2026-01-02T00:00:00Z","lastSuccessfulTime":"2026-01-02T00:00:00Z"}`),
			with(0, `{}`)), `lastScheduleTime|!lastSuccessfulTime`},
		"custom":        {surveyOf("Widget.example.com", ``, healthy, healthy), `{"note":"fine","observedGeneration":5}`},
		"custom failed": {surveyOf("Widget.example.com", ``, healthy, with(wire.HealthFailed, `{"observedGeneration":2,"note":"bad"}`), sighting{}), `"note":"bad","observedGeneration":3}|Reconciling`},
		"custom wrongly ready": {surveyOf("Widget.example.com", ``, healthy, with(wire.HealthStarting, `{"conditions":[{"type":"Ready","status":"True","reason":"Own"}]}`)),
			`"type":"Ready","status":"False"|Reconciling|!Own`},
		"custom unready": {surveyOf("Widget.example.com", ``, with(wire.HealthFailed, `{"conditions":[{"type":"Ready","status":"False","reason":"Own"}]}`)), `Own|Reconciling`},
		"custom behind":  {surveyOf("Widget.example.com", ``, healthy, behind), `{"conditions":[{"observedGeneration":3},|"observedGeneration":"3"}`},
	} {
		var status json.RawMessage
		if render := builtIn[test.survey.kind]; render != nil {
			status = render(test.survey)
		} else {
			status = test.survey.custom(stillHost{})
		}
		for text := range strings.SplitSeq(test.texts, "|") {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(string(status), text) == absent {
				t.Errorf("%s: %q is wrongly there or missing in %s", name, text, status)
			}
		}
	}
}
