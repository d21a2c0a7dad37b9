package kubeapi

import (
	"context"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func (s *Server) installBuiltins() error {
	c := builtins()
	byName := map[string]*genericserver.APIGroupInfo{}
	var named []*genericserver.APIGroupInfo
	add := func(gv schema.GroupVersion, path string, storage rest.Storage) {
		group := byName[gv.Group]
		if group == nil {
			group = new(genericserver.NewDefaultAPIGroupInfo(gv.Group, c.scheme, metav1.ParameterCodec, c.codecs))
			group.PrioritizedVersions = nil
			byName[gv.Group] = group
			if gv.Group != "" {
				named = append(named, group)
			}
		}
		if !slices.Contains(group.PrioritizedVersions, gv) {
			group.PrioritizedVersions = append(group.PrioritizedVersions, gv)
			group.VersionedResourcesStorageMap[gv.Version] = map[string]rest.Storage{}
		}
		group.VersionedResourcesStorageMap[gv.Version][path] = storage
	}
	for _, k := range c.kinds {
		paths, err := k.storages(s.config.Backend)
		if err != nil {
			return err
		}
		for path, storage := range paths {
			add(k.gvk.GroupVersion(), path, storage)
		}
	}
	const autoscalers = "horizontalpodautoscalers"
	add(autoscalingv1.SchemeGroupVersion, autoscalers, byName[autoscalingv1.GroupName].VersionedResourcesStorageMap["v2"][autoscalers])
	add(authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews", accessReview{authorize: s.authorize})
	if rules, lists := s.config.Authorizer.(authorizer.RuleResolver); lists {
		add(authorizationv1.SchemeGroupVersion, "selfsubjectrulesreviews", rulesReview{rules: rules})
	}
	add(authenticationv1.SchemeGroupVersion, "selfsubjectreviews", selfReview{})

	if err := s.generic.InstallLegacyAPIGroup(genericserver.DefaultLegacyAPIPrefix, byName[""]); err != nil {
		return err
	}
	return s.generic.InstallAPIGroups(named...)
}

// storages returns a kind's resource and subresources by their paths.
func (k builtin) storages(b Backend) (map[string]rest.Storage, error) {
	c := builtins()
	main := strategy{ObjectTyper: c.scheme, NameGenerator: names.SimpleNameGenerator, kind: k}
	store := &registry.Store{
		NewFunc:                   k.newObject,
		NewListFunc:               k.newList,
		DefaultQualifiedResource:  schema.GroupResource{Group: k.gvk.Group, Resource: k.plural},
		SingularQualifiedResource: schema.GroupResource{Group: k.gvk.Group, Resource: strings.ToLower(k.gvk.Kind)},
		CreateStrategy:            main,
		UpdateStrategy:            main,
		DeleteStrategy:            main,
		ResetFieldsStrategy:       main,
		TableConvertor:            table{k},
	}
	options := typedOptions(b, k.gvk.GroupKind(), c.codecs.LegacyCodec(k.gvk.GroupVersion()))
	if err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: attributes}); err != nil {
		return nil, err
	}
	paths := map[string]rest.Storage{k.plural: resourceREST{store, k.plural}}
	if k.has("Status") {
		onStatus, statusStore := main, *store
		onStatus.onStatus = true
		statusStore.UpdateStrategy, statusStore.ResetFieldsStrategy = onStatus, onStatus
		paths[k.plural+"/status"] = statusREST{&statusStore}
	}
	if replicasOf(k.newObject()) != nil {
		paths[k.plural+"/scale"] = scaleREST{store, k.gvk.GroupVersion()}
	}
	return paths, nil
}

type resourceREST struct {
	*registry.Store
	plural string
}

func (r resourceREST) ShortNames() []string { return strings.Fields(shortNames[r.plural]) }

func (r resourceREST) Categories() []string {
	if slices.Contains(categoryAll, r.plural) {
		return []string{"all"}
	}
	return nil
}

type statusREST struct{ store *registry.Store }

func (r statusREST) New() runtime.Object { return r.store.New() }
func (statusREST) Destroy()              {}

func (r statusREST) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return r.store.GetResetFields()
}

func (r statusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.store.Get(ctx, name, options)
}

func (r statusREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, onCreate rest.ValidateObjectFunc,
	onUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.store.Update(ctx, name, info, onCreate, onUpdate, false, options)
}
