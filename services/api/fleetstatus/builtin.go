package fleetstatus

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var builtIn = map[statuskind.Kind]func(*survey) json.RawMessage{
	statuskind.Deployment: (*survey).deployment, statuskind.StatefulSet: (*survey).statefulSet,
	statuskind.DaemonSet: (*survey).daemonSet, statuskind.ReplicaSet: (*survey).replicaSet,
	statuskind.Job: (*survey).job, statuskind.CronJob: (*survey).cronJob,
	statuskind.Service: (*survey).service, statuskind.Ingress: (*survey).ingress, statuskind.Claim: (*survey).claim,
}

// decoded returns the status of each sighting, after sorting them worst first. One that does not fit T is empty.
func decoded[T any](v *survey) []*T {
	slices.SortFunc(v.sightings, worstFirst)
	statuses, known := make([]*T, len(v.sightings)), map[string]*T{}
	for i, c := range v.sightings {
		if known[c.JSON] == nil {
			known[c.JSON] = new(T)
			if json.Unmarshal([]byte(c.JSON), known[c.JSON]) != nil {
				known[c.JSON] = new(T)
			}
		}
		statuses[i] = known[c.JSON]
	}
	return statuses
}

func later(a, b *metav1.Time) *metav1.Time {
	if a == nil || a.Before(b) {
		return b
	}
	return a
}

// job has failed if any cluster's has, and has started or is complete once all have.
func (v *survey) job() json.RawMessage {
	var status batchv1.JobStatus
	var failure *batchv1.JobCondition
	var completion *metav1.Time
	started, complete := 0, 0
	for i, own := range decoded[batchv1.JobStatus](v) {
		c := v.sightings[i]
		if i == 0 || v.divided {
			status.Active, status.Succeeded, status.Failed = status.Active+own.Active, status.Succeeded+own.Succeeded, status.Failed+own.Failed
		}
		// A Job that has a health and no status has been removed by its TTL, or has an older agent.
		gone := c.observed() && c.JSON == ""
		done := gone && c.Health == wire.HealthAvailable && !state.Decode[workload](v.object).Spec.Suspend
		if gone && c.Health == wire.HealthFailed {
			own = &batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Message: c.explain()}}}
		}
		for _, condition := range own.Conditions {
			holds := c.current && condition.Status == corev1.ConditionTrue
			done = done || holds && condition.Type == batchv1.JobComplete
			if holds && condition.Type == batchv1.JobFailed && failure == nil {
				condition.Message = c.cluster + ": " + condition.Message
				failure = &condition
			}
		}
		if done {
			complete, completion = complete+1, later(completion, own.CompletionTime)
		}
		if done || c.current && own.StartTime != nil {
			started++
		}
		if status.StartTime == nil || own.StartTime.Before(status.StartTime) {
			status.StartTime = own.StartTime
		}
	}
	conditions := []metav1.Condition{v.condition("Ready", v.allReady())}
	if complete > 0 && complete == len(v.sightings) && !v.unbalanced {
		conditions, status.CompletionTime = append(conditions, v.condition(string(batchv1.JobComplete), true)), completion
	}
	status.Conditions = convert[batchv1.JobCondition](conditions)
	if failure != nil {
		status.Conditions = append(status.Conditions, *failure)
	} else if started < len(v.sightings) {
		status.StartTime = nil
	}
	return encode(status)
}

func (v *survey) cronJob() json.RawMessage {
	var status batchv1.CronJobStatus
	for i, own := range decoded[batchv1.CronJobStatus](v) {
		status.LastScheduleTime = later(status.LastScheduleTime, own.LastScheduleTime)
		// The least advanced cluster is the one whose last success is oldest, or that has had none.
		if i == 0 || own.LastSuccessfulTime == nil || own.LastSuccessfulTime.Before(status.LastSuccessfulTime) {
			status.LastSuccessfulTime = own.LastSuccessfulTime
		}
	}
	return encode(status)
}

// union sorts the addresses of all clusters, and lists each once.
func union[T any](addresses []T, name func(T) string) []T {
	slices.SortStableFunc(addresses, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	addresses = slices.CompactFunc(addresses, func(a, b T) bool { return name(a) == name(b) })
	return addresses[:min(len(addresses), display.MaxListedClusters)]
}

func (v *survey) service() json.RawMessage {
	var addresses []corev1.LoadBalancerIngress
	for _, own := range decoded[corev1.ServiceStatus](v) {
		addresses = append(addresses, own.LoadBalancer.Ingress...)
	}
	addresses = union(addresses, func(a corev1.LoadBalancerIngress) string { return a.IP + " " + a.Hostname })
	return encode(corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: addresses}, Conditions: v.conditions()})
}

// ingress has no conditions, since Kubernetes' type has no field for them.
func (v *survey) ingress() json.RawMessage {
	var addresses []networkingv1.IngressLoadBalancerIngress
	for _, own := range decoded[networkingv1.IngressStatus](v) {
		addresses = append(addresses, own.LoadBalancer.Ingress...)
	}
	addresses = union(addresses, func(a networkingv1.IngressLoadBalancerIngress) string { return a.IP + " " + a.Hostname })
	return encode(networkingv1.IngressStatus{LoadBalancer: networkingv1.IngressLoadBalancerStatus{Ingress: addresses}})
}

// vastAmount matches a quantity whose exponent would take minutes to work out.
var vastAmount = regexp.MustCompile(`[0-9.][eE][+-]?[0-9]{3,}\s*["},]`)

// claim is Bound only if every cluster has said so.
func (v *survey) claim() json.RawMessage {
	var status corev1.PersistentVolumeClaimStatus
	rank := func(s *corev1.PersistentVolumeClaimStatus) int {
		return map[corev1.PersistentVolumeClaimPhase]int{corev1.ClaimLost: -1, corev1.ClaimBound: 1}[s.Phase]
	}
	for i, c := range v.sightings {
		if vastAmount.MatchString(c.JSON) {
			v.sightings[i].JSON = ""
		}
	}
	if all := decoded[corev1.PersistentVolumeClaimStatus](v); len(all) > 0 {
		status = *slices.MinFunc(all, func(a, b *corev1.PersistentVolumeClaimStatus) int {
			return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Capacity.Storage().Cmp(*b.Capacity.Storage()))
		})
	}
	status.Phase = cmp.Or(status.Phase, corev1.ClaimPending)
	status.Conditions = slices.Concat(status.Conditions, convert[corev1.PersistentVolumeClaimCondition](v.conditions()))
	return encode(status)
}
