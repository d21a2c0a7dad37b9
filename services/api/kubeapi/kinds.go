package kubeapi

import (
	"reflect"
	"regexp"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// builtin is one of Kubernetes' own kinds.
type builtin struct {
	gvk          schema.GroupVersionKind
	plural       string
	namespaced   bool
	object, list reflect.Type
}

func (k builtin) newObject() runtime.Object {
	return reflect.New(k.object).Interface().(runtime.Object)
}
func (k builtin) newList() runtime.Object { return reflect.New(k.list).Interface().(runtime.Object) }

func (k builtin) has(field string) bool {
	_, ok := k.object.FieldByName(field)
	return ok
}

// catalog holds the built-in kinds, and is shared by the servers of a process.
type catalog struct {
	kinds  []builtin
	byKind map[schema.GroupVersionKind]builtin
	scheme *runtime.Scheme
	codecs serializer.CodecFactory
}

var builtins = sync.OnceValue(func() *catalog {
	c := &catalog{kinds: stableKinds(), byKind: map[schema.GroupVersionKind]builtin{}, scheme: runtime.NewScheme()}
	for _, k := range c.kinds {
		c.byKind[k.gvk] = k
		c.register(k.gvk.GroupVersion(), k.newObject(), k.newList())
		utilruntime.Must(c.scheme.AddFieldLabelConversionFunc(k.gvk, k.checkFieldLabel))
	}
	c.register(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
	utilruntime.Must(addAutoscalerV1(c.scheme))
	older := autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
	c.byKind[older] = c.byKind[autoscalingv2.SchemeGroupVersion.WithKind(older.Kind)]
	c.register(authorizationv1.SchemeGroupVersion, &authorizationv1.SelfSubjectAccessReview{}, &authorizationv1.SelfSubjectRulesReview{})
	c.register(authenticationv1.SchemeGroupVersion, &authenticationv1.SelfSubjectReview{})
	c.scheme.AddTypeDefaultingFunc(&corev1.Secret{}, func(obj any) { foldStringData(obj.(*corev1.Secret)) })
	c.codecs = serializer.NewCodecFactory(c.scheme)
	return c
})

// register makes each Go type its own internal version, which the handlers convert to.
func (c *catalog) register(gv schema.GroupVersion, objects ...runtime.Object) {
	if !c.scheme.Recognizes(gv.WithKind("ListOptions")) {
		metav1.AddToGroupVersion(c.scheme, gv)
	}
	c.scheme.AddKnownTypes(gv, objects...)
	c.scheme.AddKnownTypes(schema.GroupVersion{Group: gv.Group, Version: runtime.APIVersionInternal}, objects...)
}

// stableKinds reads the newest stable version of each kind off client-go's
// clientset, where every getter of something that can be watched is a resource.
func stableKinds() []builtin {
	stable := regexp.MustCompile(`V\d+$`)
	var kinds []builtin
	index := map[schema.GroupKind]int{}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() { // sorted, so V2 follows V1
		if !stable.MatchString(group.Name) {
			continue
		}
		for getter := range group.Type.Out(0).Methods() {
			client := getter.Type.Out(0)
			if _, ok := client.MethodByName("Watch"); !ok {
				continue
			}
			get, _ := client.MethodByName("Get")
			list, _ := client.MethodByName("List")
			k := builtin{plural: strings.ToLower(getter.Name), namespaced: getter.Type.NumIn() == 1,
				object: get.Type.Out(0).Elem(), list: list.Type.Out(0).Elem()}
			gvks, _, err := clientscheme.Scheme.ObjectKinds(k.newObject())
			utilruntime.Must(err)
			k.gvk = gvks[0]
			if i, older := index[k.gvk.GroupKind()]; older {
				kinds[i] = k
			} else {
				index[k.gvk.GroupKind()] = len(kinds)
				kinds = append(kinds, k)
			}
		}
	}
	return kinds
}

func foldStringData(s *corev1.Secret) {
	for key, value := range s.StringData {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[key] = []byte(value)
	}
	s.StringData = nil
}

var shortNames = map[string]string{
	"certificatesigningrequests": "csr", "componentstatuses": "cs", "configmaps": "cm", "cronjobs": "cj",
	"daemonsets": "ds", "deployments": "deploy", "endpoints": "ep", "events": "ev",
	"horizontalpodautoscalers": "hpa", "ingresses": "ing", "ipaddresses": "ip", "limitranges": "limits",
	"namespaces": "ns", "networkpolicies": "netpol", "nodes": "no", "persistentvolumeclaims": "pvc",
	"persistentvolumes": "pv", "poddisruptionbudgets": "pdb", "pods": "po", "priorityclasses": "pc",
	"replicasets": "rs", "replicationcontrollers": "rc", "resourcequotas": "quota", "serviceaccounts": "sa",
	"services": "svc", "statefulsets": "sts", "storageclasses": "sc", "volumeattributesclasses": "vac",
}

// categoryAll is what `kubectl get all` lists.
var categoryAll = []string{
	"cronjobs", "daemonsets", "deployments", "horizontalpodautoscalers", "jobs", "pods",
	"replicasets", "replicationcontrollers", "services", "statefulsets",
}
