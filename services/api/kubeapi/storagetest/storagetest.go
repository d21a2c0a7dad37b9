// Package storagetest runs Kubernetes' storage conformance functions on a kubeapi.Backend.
package storagetest

import (
	"context"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	conformance "k8s.io/apiserver/pkg/storage/testing"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
)

// plain are the functions that need nothing but the storage. Those on TTLs,
// etcd's transformers, corrupt objects and the watch cache do not apply. Nor does
// DelayedWatchDelivery, which expects a watch to queue ten events: ours queues one,
// so that a stalled client keeps little alive.
var plain = map[string]func(context.Context, *testing.T, storage.Interface){
	"CreateWithKeyExist":                        conformance.RunTestCreateWithKeyExist,
	"Get":                                       conformance.RunTestGet,
	"UnconditionalDelete":                       conformance.RunTestUnconditionalDelete,
	"ConditionalDelete":                         conformance.RunTestConditionalDelete,
	"DeleteWithSuggestion":                      conformance.RunTestDeleteWithSuggestion,
	"DeleteWithSuggestionAndConflict":           conformance.RunTestDeleteWithSuggestionAndConflict,
	"DeleteWithConflict":                        conformance.RunTestDeleteWithConflict,
	"DeleteWithSuggestionOfDeletedObject":       conformance.RunTestDeleteWithSuggestionOfDeletedObject,
	"ValidateDeletionWithSuggestion":            conformance.RunTestValidateDeletionWithSuggestion,
	"ValidateDeletionWithOnlySuggestionValid":   conformance.RunTestValidateDeletionWithOnlySuggestionValid,
	"PreconditionalDeleteWithSuggestion":        conformance.RunTestPreconditionalDeleteWithSuggestion,
	"PreconditionalDeleteWithOnlySuggestion":    conformance.RunTestPreconditionalDeleteWithOnlySuggestionPass,
	"GetListRecursivePrefix":                    conformance.RunTestGetListRecursivePrefix,
	"GuaranteedUpdateWithConflict":              conformance.RunTestGuaranteedUpdateWithConflict,
	"GuaranteedUpdateWithSuggestionAndConflict": conformance.RunTestGuaranteedUpdateWithSuggestionAndConflict,
	"ListPaging":                                conformance.RunTestListPaging,
	"NamespaceScopedList":                       conformance.RunTestNamespaceScopedList,
	"KeySchema":                                 conformance.RunTestKeySchema,
	"Watch":                                     conformance.RunTestWatch,
	"DeleteTriggerWatch":                        conformance.RunTestDeleteTriggerWatch,
	"WatchFromNonZero":                          conformance.RunTestWatchFromNonZero,
	"WatchContextCancel":                        conformance.RunTestWatchContextCancel,
	"WatcherTimeout":                            conformance.RunTestWatcherTimeout,
	"WatchDeleteEventObjectHaveLatestRV":        conformance.RunTestWatchDeleteEventObjectHaveLatestRV,
	"WatchInitializationSignal":                 conformance.RunTestWatchInitializationSignal,
	"ClusterScopedWatch":                        conformance.RunTestClusterScopedWatch,
	"NamespaceScopedWatch":                      conformance.RunTestNamespaceScopedWatch,
	"SendInitialEventsBackwardCompatibility":    conformance.RunSendInitialEventsBackwardCompatibility,
	"WatchSemantics":                            conformance.RunWatchSemantics,
	"WatchSemanticInitialEventsExtended":        conformance.RunWatchSemanticInitialEventsExtended,
	"WatchListMatchSingle":                      conformance.RunWatchListMatchSingle,
}

// subject is a fresh storage and the levers that some functions ask for.
type subject struct {
	storage.Interface
	backend kubeapi.Backend
	writes  int
}

// forget also takes up a version, as a compaction of etcd does.
func (s *subject) forget(ctx context.Context, t *testing.T, resourceVersion string) {
	version, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	s.backend.History().Forget(version)
	s.advance(ctx, t)
}

// advance writes an object of another kind.
func (s *subject) advance(ctx context.Context, t *testing.T) int64 {
	s.writes++
	name := "advance-" + strconv.Itoa(s.writes)
	r, err := s.backend.Write(ctx, kubeapi.Write{
		Ref:  kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: name},
		Data: []byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"` + name + `"}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	return int64(r.Version)
}

var levered = map[string]func(context.Context, *testing.T, *subject){
	"Create": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestCreate(ctx, t, s, func(ctx context.Context, t *testing.T, key string) {
			if err := s.Get(ctx, key, storage.GetOptions{}, &example.Pod{}); err != nil {
				t.Error(err)
			}
		})
	},
	"List": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestList(ctx, t, s, s.forget, false, nil)
	},
	"ConsistentList": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestConsistentList(ctx, t, s, s.advance, false, true, false)
	},
	"GetListNonRecursive": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestGetListNonRecursive(ctx, t, s.advance, s)
	},
	"ListContinuation": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestListContinuation(ctx, t, s, nil)
	},
	"ListPaginationRareObject": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestListPaginationRareObject(ctx, t, s, nil)
	},
	"ListContinuationWithFilter": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestListContinuationWithFilter(ctx, t, s, nil)
	},
	"ListInconsistentContinuation": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestListInconsistentContinuation(ctx, t, s, s.forget)
	},
	"WatchFromZero": func(ctx context.Context, t *testing.T, s *subject) {
		conformance.RunTestWatchFromZero(ctx, t, s, s.forget)
	},
}

// Run runs each function but those named on a backend of its own.
func Run(t *testing.T, newBackend func(*testing.T) kubeapi.Backend, except ...string) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	if err := (&runtime.SchemeBuilder{example.AddToScheme, examplev1.AddToScheme}).AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	codec := serializer.NewCodecFactory(scheme).LegacyCodec(examplev1.SchemeGroupVersion)
	run := func(name string, test func(context.Context, *testing.T, *subject)) {
		if slices.Contains(except, name) {
			return
		}
		t.Run(name, func(t *testing.T) {
			b := newBackend(t)
			store := kubeapi.NewStore(b, example.Kind("Pod"), "/pods/", codec, func() runtime.Object { return &example.Pod{} })
			test(t.Context(), t, &subject{Interface: store, backend: b})
		})
	}
	for name, test := range plain {
		run(name, func(ctx context.Context, t *testing.T, s *subject) { test(ctx, t, s) })
	}
	for name, test := range levered {
		run(name, test)
	}
}
