// Package references finds what workloads depend on: the objects that they name, and
// the Services, autoscalers and disruption budgets that point at them.
package references

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
)

// The kinds that a manifest can name.
const (
	configMap      = "ConfigMap"
	secret         = "Secret"
	serviceAccount = "ServiceAccount"
	claim          = "PersistentVolumeClaim"
	service        = "Service"
)

// MayDependOn reports whether an object is of a kind that can be a dependency.
func MayDependOn(key events.Key) bool {
	return isPointer(key) || slices.Contains([]string{configMap, secret, serviceAccount, claim}, key.GroupKind())
}

// links is how one manifest is tied to other objects of its namespace.
type links struct {
	key   events.Key
	named []reference
	// workload is set if the object makes pods.
	workload *events.Workload
	// A pointer has a target, or else a selector of pods.
	target events.Key
	pods   labels.Selector
}

type reference struct {
	key      events.Key
	optional bool
}

// referrers reads each kind that names other objects.
var referrers = map[string]func(*links, []byte){
	"Pod": reading(func(l *links, pod *corev1.Pod) {
		l.template(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	}),
	"ReplicationController": reading((*links).templated),
	"Deployment.apps":       reading((*links).templated),
	"ReplicaSet.apps":       reading((*links).templated),
	"DaemonSet.apps":        reading((*links).templated),
	"Job.batch":             reading((*links).templated),
	"StatefulSet.apps":      reading((*links).statefulSet),
	"CronJob.batch":         reading(func(l *links, job *batchv1.CronJob) { l.template(&job.Spec.JobTemplate.Spec.Template) }),
	serviceAccount: reading(func(l *links, account *corev1.ServiceAccount) {
		l.pullSecrets(account.ImagePullSecrets)
	}),
	"Ingress.networking.k8s.io": reading((*links).ingress),
}

// reading decodes a manifest for read. A manifest that does not fit its type gives
// what could be decoded, and members refuse it with a better error than this one.
func reading[T any](read func(*links, *T)) func(*links, []byte) {
	return func(l *links, body []byte) {
		object := new(T)
		_ = utiljson.Unmarshal(body, object)
		read(l, object)
	}
}

// known holds the links of manifests by digest, so that a revision decodes only those that changed.
var known = lru.New(50_000)

// Manifests finds a stored manifest.
type Manifests func(events.Digest) *events.Manifest

// links returns a shared value, which must not be changed.
func (manifests Manifests) links(ref events.ManifestRef) *links {
	read := referrers[ref.Key.GroupKind()]
	if read == nil {
		read = pointers[ref.Key.GroupKind()]
	}
	// Without a namespace of its own, a name with a slash in it would choose one.
	if read == nil || ref.Key.Namespace() == "" {
		return &links{}
	}
	if l, found := known.Get(ref.Digest); found {
		return l.(*links)
	}
	l := &links{key: ref.Key}
	read(l, manifests(ref.Digest).Body)
	known.Add(ref.Digest, l)
	return l
}

// name records a reference, unless it is empty or to what every cluster makes for itself.
func (l *links) name(kind, name string, optional *bool) {
	if name == "" || kind == serviceAccount && name == "default" || kind == configMap && name == "kube-root-ca.crt" {
		return
	}
	l.named = append(l.named, reference{events.NewKey("", kind, l.key.Namespace(), name), optional != nil && *optional})
}

// templated is the part that most kinds of workload share.
type templated struct {
	Spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

func (l *links) templated(workload *templated) { l.template(&workload.Spec.Template) }

func (l *links) statefulSet(set *appsv1.StatefulSet) {
	pod := &set.Spec.Template.Spec
	// A claim template takes the place of the volume that has its name.
	for _, template := range set.Spec.VolumeClaimTemplates {
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.Name == template.Name || v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == template.Name
		})
	}
	l.template(&set.Spec.Template)
}

func (l *links) template(template *corev1.PodTemplateSpec) {
	pod := &template.Spec
	l.workload = &events.Workload{Key: l.key}
	if len(template.Labels) > 0 {
		l.workload.PodLabels = template.Labels
	}
	l.name(serviceAccount, cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), nil)
	l.pullSecrets(pod.ImagePullSecrets)
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		l.environment(c.EnvFrom, c.Env)
	}
	for _, c := range pod.EphemeralContainers {
		l.environment(c.EnvFrom, c.Env)
	}
	for i := range pod.Volumes {
		l.volume(&pod.Volumes[i].VolumeSource)
	}
}

func (l *links) pullSecrets(refs []corev1.LocalObjectReference) {
	for _, ref := range refs {
		l.name(secret, ref.Name, nil)
	}
}

func (l *links) environment(sources []corev1.EnvFromSource, variables []corev1.EnvVar) {
	for _, source := range sources {
		if ref := source.ConfigMapRef; ref != nil {
			l.name(configMap, ref.Name, ref.Optional)
		}
		if ref := source.SecretRef; ref != nil {
			l.name(secret, ref.Name, ref.Optional)
		}
	}
	for _, variable := range variables {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			l.name(configMap, ref.Name, ref.Optional)
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			l.name(secret, ref.Name, ref.Optional)
		}
	}
}

func (l *links) volume(v *corev1.VolumeSource) {
	var credentials *corev1.LocalObjectReference
	switch {
	case v.ConfigMap != nil:
		l.name(configMap, v.ConfigMap.Name, v.ConfigMap.Optional)
	case v.Secret != nil:
		l.name(secret, v.Secret.SecretName, v.Secret.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if ref := source.ConfigMap; ref != nil {
				l.name(configMap, ref.Name, ref.Optional)
			}
			if ref := source.Secret; ref != nil {
				l.name(secret, ref.Name, ref.Optional)
			}
		}
	case v.PersistentVolumeClaim != nil:
		l.name(claim, v.PersistentVolumeClaim.ClaimName, nil)
	case v.AzureFile != nil:
		l.name(secret, v.AzureFile.SecretName, nil)
	case v.CSI != nil:
		credentials = v.CSI.NodePublishSecretRef
	case v.CephFS != nil:
		credentials = v.CephFS.SecretRef
	case v.Cinder != nil:
		credentials = v.Cinder.SecretRef
	case v.FlexVolume != nil:
		credentials = v.FlexVolume.SecretRef
	case v.ISCSI != nil:
		credentials = v.ISCSI.SecretRef
	case v.RBD != nil:
		credentials = v.RBD.SecretRef
	case v.ScaleIO != nil:
		credentials = v.ScaleIO.SecretRef
	case v.StorageOS != nil:
		credentials = v.StorageOS.SecretRef
	}
	if credentials != nil {
		l.name(secret, credentials.Name, nil)
	}
}

func (l *links) ingress(ingress *networkingv1.Ingress) {
	backend := func(b *networkingv1.IngressBackend) {
		if b != nil && b.Service != nil {
			l.name(service, b.Service.Name, nil)
		}
	}
	for _, tls := range ingress.Spec.TLS {
		l.name(secret, tls.SecretName, nil)
	}
	backend(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				backend(&path.Backend)
			}
		}
	}
}
