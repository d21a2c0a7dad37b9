package render

import (
	"regexp"

	"github.com/pennant-fleet/pennant/events"
)

// A Kubernetes API server fills in some fields that the user left out, and
// overrides written for KubeFleet patch them as if they were there. This hub
// fills in nothing, so a patch that needs such a field creates it. Any other
// missing field is an error, which catches a mistyped path.
const (
	podFields = `/template(/metadata|/spec/(securityContext|dnsPolicy|restartPolicy|schedulerName|terminationGracePeriodSeconds|` +
		`(containers|initContainers)/\d+/(resources|imagePullPolicy|terminationMessagePath|terminationMessagePolicy|ports/\d+/protocol|` +
		`(liveness|readiness|startup)Probe/(timeoutSeconds|periodSeconds|successThreshold|failureThreshold|httpGet/scheme))))`
	updateFields = `(/type|/rollingUpdate(/maxSurge|/maxUnavailable|/partition)?)?`
)

var impliedFields = map[string]*regexp.Regexp{
	"Deployment.apps":  inSpec(podFields + `|/replicas|/revisionHistoryLimit|/progressDeadlineSeconds|/strategy` + updateFields),
	"StatefulSet.apps": inSpec(podFields + `|/replicas|/revisionHistoryLimit|/podManagementPolicy|/updateStrategy` + updateFields),
	"DaemonSet.apps":   inSpec(podFields + `|/revisionHistoryLimit|/updateStrategy` + updateFields),
	"ReplicaSet.apps":  inSpec(podFields + `|/replicas`),
	"Job.batch":        inSpec(podFields + `|/template/metadata/labels|/backoffLimit|/completions|/parallelism|/suspend`),
	"CronJob.batch": inSpec(`/jobTemplate(/metadata|/spec` + podFields + `)|/suspend|/concurrencyPolicy|` +
		`/successfulJobsHistoryLimit|/failedJobsHistoryLimit`),
	"Service":                             inSpec(`/type|/sessionAffinity|/internalTrafficPolicy|/externalTrafficPolicy|/ports/\d+/(protocol|targetPort)`),
	"HorizontalPodAutoscaler.autoscaling": inSpec(`/minReplicas`),
	"Namespace":                           regexp.MustCompile(`^/metadata/labels$`),
}

func inSpec(fields string) *regexp.Regexp { return regexp.MustCompile(`^/spec(` + fields + `)$`) }

// implied returns the implied fields along a path, outermost first.
func implied(key events.Key, path string) (fields []string) {
	pattern := impliedFields[key.GroupKind()]
	for end := 1; pattern != nil && end <= len(path); end++ {
		if (end == len(path) || path[end] == '/') && pattern.MatchString(path[:end]) {
			fields = append(fields, path[:end])
		}
	}
	return fields
}
