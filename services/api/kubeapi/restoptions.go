package kubeapi

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// restOptions gives Kubernetes' registries a store in place of etcd.
type restOptions struct {
	codec    runtime.Codec
	newStore func(prefix string, codec runtime.Codec, newFunc func() runtime.Object) (storage.Interface, error)
}

func (o restOptions) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig:           &storagebackend.ConfigForResource{Config: storagebackend.Config{Codec: o.codec}, GroupResource: resource},
		ResourcePrefix:          "/" + resource.String(),
		DeleteCollectionWorkers: 16, // concurrent writes share an append
		Decorator: func(config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
			newFunc, _ func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
		) (storage.Interface, factory.DestroyFunc, error) {
			s, err := o.newStore(prefix, config.Codec, newFunc)
			return s, func() {}, err
		},
	}, nil
}

func typedOptions(b Backend, kind schema.GroupKind, codec runtime.Codec) restOptions {
	if router, ok := b.(Router); ok {
		b = router.For(kind)
	}
	return restOptions{codec, func(prefix string, codec runtime.Codec, newFunc func() runtime.Object) (storage.Interface, error) {
		return NewStore(b, kind, prefix, codec, newFunc), nil
	}}
}

func customOptions(b Backend, defs *definitions) restOptions {
	return restOptions{unstructured.UnstructuredJSONScheme, func(prefix string, codec runtime.Codec, newFunc func() runtime.Object) (storage.Interface, error) {
		gvk := newFunc().GetObjectKind().GroupVersionKind()
		fixed, err := defs.schemas(gvk)
		custom := customCodec{codec: codec, apiVersion: gvk.GroupVersion().String(), fixed: fixed}
		return &store{backend: b, kind: gvk.GroupKind(), prefix: prefix, codec: custom, newFunc: newFunc}, err
	}}
}
