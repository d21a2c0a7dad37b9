package defaults

import (
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// noAddress stands for the cluster IP that each member gives a load balancer.
// Helm and Flux wait for as long as it has none.
const noAddress = "0.0.0.0"

func pathOf(text string) fields.Path {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '.' })
}

func newDefault(within, field string, value any) fieldDefault {
	return fieldDefault{within: pathOf(within), field: pathOf(field), value: value}
}

// onlyIf limits a default to the objects in which a field has one of some values. Nil stands for absence.
func (d fieldDefault) onlyIf(field string, values ...any) fieldDefault {
	d.applies = func(obj fields.Map) bool { return slices.Contains(values, pathOf(field).In(obj)) }
	return d
}

// rolling returns the defaults of a strategy, with one field of its rolling update.
func rolling(strategy, field string, value any) []fieldDefault {
	return []fieldDefault{
		newDefault("spec", strategy+".type", "RollingUpdate"),
		newDefault("spec", strategy+".rollingUpdate."+field, value).onlyIf("spec."+strategy+".type", nil, "RollingUpdate"),
	}
}

func azureDisk(within string) []fieldDefault {
	return []fieldDefault{
		newDefault(within, "kind", "Shared"), newDefault(within, "fsType", "ext4"),
		newDefault(within, "cachingMode", "ReadWrite"), newDefault(within, "readOnly", false),
	}
}

// pod returns the defaults of a pod's spec without which `kubectl describe` crashes.
func pod(spec string) []fieldDefault {
	defaults := azureDisk(spec + ".volumes.*.azureDisk")
	for _, containers := range []string{"containers", "initContainers"} {
		for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
			defaults = append(defaults, newDefault(spec+"."+containers+".*."+probe+".grpc", "service", ""))
		}
	}
	return defaults
}

var (
	template   = slices.Clip(pod("spec.template.spec"))
	replicated = slices.Clip(append(template, newDefault("spec", "replicas", int64(1))))
)

var byKind = map[string][]fieldDefault{
	"Deployment.apps":       slices.Concat(replicated, rolling("strategy", "maxSurge", "25%"), rolling("strategy", "maxUnavailable", "25%")[1:]),
	"StatefulSet.apps":      slices.Concat(replicated, rolling("updateStrategy", "partition", int64(0))),
	"DaemonSet.apps":        slices.Concat(template, rolling("updateStrategy", "maxUnavailable", int64(1))),
	"ReplicaSet.apps":       replicated,
	"ReplicationController": replicated,
	"Job.batch":             append(template, newDefault("spec", "backoffLimit", int64(6)).onlyIf("spec.backoffLimitPerIndex", nil)),
	"CronJob.batch":         pod("spec.jobTemplate.spec.template.spec"),
	"Pod":                   pod("spec"),
	"PersistentVolume":      azureDisk("spec.azureDisk"),
	"Service": {
		newDefault("spec", "type", "ClusterIP"), newDefault("spec", "clusterIP", noAddress).onlyIf("spec.type", "LoadBalancer"),
	},
	"EndpointSlice.discovery.k8s.io":  {newDefault("ports.*", "name", ""), newDefault("ports.*", "protocol", "TCP")},
	"PriorityClass.scheduling.k8s.io": {newDefault("", "preemptionPolicy", "PreemptLowerPriority")},
}
