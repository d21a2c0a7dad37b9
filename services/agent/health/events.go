package health

import (
	"context"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

// Some troubles show only in Events. Those are too many to watch, so they are
// read for an object that stays unavailable, less often as time goes by.
const (
	firstInquiry, lastInquiry = 5 * time.Second, 2 * time.Minute
	// awaitNode is how long a pod may wait for a node that an autoscaler has ordered.
	awaitNode = 10 * time.Minute
	// lastingVolume leaves time for a volume to be made, or to be let go by another node.
	lastingVolume = 7 * time.Minute
)

// Each of these gives the troubles that Events stand for, by their reason.
var (
	scalingUp = map[string]trouble{"TriggeredScaleUp": {what: "scaling up"}, "Nominated": {what: "scaling up"}}

	podEvents = map[string]trouble{
		"FailedMount":            {what: "a pod cannot mount a volume", after: lastingVolume},
		"FailedAttachVolume":     {what: "a pod cannot attach a volume", after: lastingVolume},
		"FailedCreatePodSandBox": {what: "a pod's sandbox cannot be made", after: lastingUnscheduled},
		// Only its owner knows how long a container may take to start.
		"Unhealthy": {what: "a pod fails its probe"},
	}

	refused        = trouble{what: "its pods are refused", after: lasting}
	workloadEvents = map[string]trouble{"FailedCreate": refused}

	objectEvents = map[string]map[string]trouble{
		statefulSetKind: workloadEvents, daemonSetKind: workloadEvents, kube.JobKind: workloadEvents,
		claimKind: {
			"ProvisioningFailed": {what: "the claim is not Bound", after: lastingVolume},
			"FailedBinding":      {what: "the claim is not Bound"},
		},
		"Service": {"SyncLoadBalancerFailed": {what: "the load balancer has no address"}},
	}
)

var (
	refusedPod    = regexp.MustCompile(`(?i)^.*pods "[^"]*" is forbidden: |, requested: .*`)
	missingSource = regexp.MustCompile(`(secret|configmap) "[^"]*" not found|references non-existent`)
	// probeFailure leaves out a probe's output and the pod's address.
	probeFailure = regexp.MustCompile(`^\w+ probe (failed|errored)(: HTTP probe failed with statuscode: \d+)?`)
)

// inquire finds out why an object is unavailable although no pod's status tells.
func (e *Examiner) inquire(ctx context.Context, live *kube.Object, pods []*pod, now time.Time) trouble {
	if refusal := readiness.Refusal(live.Unstructured); refusal != "" {
		return e.remember(refused, refusal, now)
	}
	if i := slices.IndexFunc(pods, func(p *pod) bool { return !p.ready }); i >= 0 {
		return e.consult(ctx, pods[i].uid, now, podEvents)
	}
	if meanings := objectEvents[e.Turn.Key.GroupKind()]; meanings != nil {
		return e.consult(ctx, live.GetUID(), now, meanings)
	}
	e.Memory.told = trouble{}
	return trouble{}
}

// consult returns the trouble in the latest meaningful Event about an object.
func (e *Examiner) consult(ctx context.Context, about types.UID, now time.Time, meanings map[string]trouble) trouble {
	m := e.Memory
	if m.about != about {
		m.about, m.told, m.first, m.asked = about, trouble{}, now, now
	}
	pause := min(max(firstInquiry, m.asked.Sub(m.first)/2), lastInquiry)
	if wait := m.asked.Add(pause).Sub(now); wait > 0 {
		e.Turn.LookAgain(wait)
		return m.told
	}
	m.asked = now
	e.Turn.LookAgain(pause)
	all, err := e.Client.EventsAbout(ctx, e.Turn.Key.Namespace(), about)
	if err != nil {
		return m.told // Events only explain. Without them the object's own status stands.
	}
	var latest corev1.Event
	for _, event := range all {
		// A pod's start or creation shows that the trouble before it is over.
		_, meaningful := meanings[event.Reason]
		ends := slices.Contains([]string{"Pulling", "Pulled", "SuccessfulCreate"}, event.Reason)
		if (meaningful || ends) && (latest.Reason == "" || kube.Newer(event.ResourceVersion, latest.ResourceVersion)) {
			latest = event
		}
	}
	t := meanings[latest.Reason]
	if missingSource.MatchString(latest.Message) {
		t.after = lasting
	}
	if latest.Reason == "Unhealthy" {
		latest.Message = probeFailure.FindString(latest.Message)
	}
	// A controller's Event from before the object's latest change says nothing against that change.
	if latest.Reason == "FailedCreate" && latest.LastTimestamp.Add(2*time.Second).Before(e.Turn.Since) {
		t.after = 0
	}
	return e.remember(t, latest.Message, now)
}

// remember dates a trouble by when it was first found.
func (e *Examiner) remember(t trouble, message string, now time.Time) trouble {
	t.detail, t.since = new(pod).general(refusedPod.ReplaceAllString(message, "")), now
	if t.what == e.Memory.told.what {
		t.since = e.Memory.told.since
	}
	e.Memory.told = t
	return t
}
