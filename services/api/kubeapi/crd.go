package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// CRD is short for Kubernetes' CustomResourceDefinition.
type CRD = apiextensionsv1.CustomResourceDefinition

// KindOf returns the kind that a CRD defines.
func KindOf(crd *CRD) schema.GroupKind {
	return schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
}

// definitions is the Backend of CRDs. It adds the fixed ones to those that users
// stored and derives their status, so Kubernetes' CRD controllers write nothing.
type definitions struct {
	Backend
	fixed  map[string]*Record
	byKind map[schema.GroupKind]*CRD
	// await holds a write until the server serves what was written.
	await func(ctx context.Context, name string) error
}

func newDefinitions(b Backend, fixed []*CRD) (*definitions, error) {
	d := &definitions{Backend: b, fixed: map[string]*Record{}, byKind: map[schema.GroupKind]*CRD{}}
	for _, crd := range append(slices.Clone(fixed), apiServiceCRD()) {
		crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(CRDKind.Kind))
		crd.UID = types.UID(uuid.NewSHA1(uuid.NameSpaceDNS, []byte(crd.Name)).String())
		crd.Generation, crd.CreationTimestamp = 1, metav1.Now()
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
		data, err := json.Marshal(crd)
		if err != nil {
			return nil, fmt.Errorf("encode CRD %s: %w", crd.Name, err)
		}
		d.fixed[crd.Name] = &Record{Ref: Ref{Kind: CRDKind, Name: crd.Name}, Version: 1, Written: 1, Labels: crd.Labels, Data: data}
		d.byKind[KindOf(crd)] = crd
	}
	return d, nil
}

const apiServices = "apiservices.apiregistration.k8s.io"

// apiServiceCRD stores APIServices, whose Go type lives in the aggregator.
// Clients see the kind but not this definition, as on any cluster.
func apiServiceCRD() *CRD {
	return &CRD{
		ObjectMeta: metav1.ObjectMeta{Name: apiServices},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "apiregistration.k8s.io",
			Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "apiservices", Kind: "APIService"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}
}

func (d *definitions) Get(ctx context.Context, ref Ref) (*Record, uint64, error) {
	r, version, err := d.Backend.Get(ctx, ref)
	if fixed := d.fixed[ref.Name]; fixed != nil && ref.Name != apiServices {
		r = fixed
	}
	return r, version, err
}

func (d *definitions) List(ctx context.Context, kind schema.GroupKind, namespace string) ([]*Record, uint64, error) {
	records, version, err := d.Backend.List(ctx, kind, namespace)
	records = slices.DeleteFunc(records, func(r *Record) bool { return d.fixed[r.Name] != nil })
	for name, r := range d.fixed {
		if name != apiServices || isLoopback(ctx) {
			records = append(records, r)
		}
	}
	return records, version, err
}

func (d *definitions) Render(ctx context.Context, r *Record) ([]byte, error) {
	data, err := d.Backend.Render(ctx, r)
	if err != nil {
		return nil, err
	}
	var crd CRD
	if err := json.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	establish(&crd)
	if isLoopback(ctx) {
		// The server would call a conversion webhook that it saw.
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	}
	return json.Marshal(&crd)
}

// establish sets the status that Kubernetes' controllers would arrive at.
// Admission has refused any conflict of names.
func establish(crd *CRD) {
	// The library delays each POST for 2 s after this time, for the sake of other
	// replicas. A write of a CRD waits until it is served instead.
	since := metav1.NewTime(crd.CreationTimestamp.Add(-2 * time.Second))
	stored, _ := apihelpers.GetCRDStorageVersion(crd) // validation has required one
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{
		AcceptedNames:  crd.Spec.Names,
		StoredVersions: []string{stored},
		Conditions: []apiextensionsv1.CustomResourceDefinitionCondition{
			{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, LastTransitionTime: since,
				Reason: "NoConflicts", Message: "no conflicts found"},
			{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, LastTransitionTime: since,
				Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"},
		},
	}
}

func (d *definitions) Write(ctx context.Context, w Write) (*Record, error) {
	if isLoopback(ctx) && w.Old != nil {
		return w.Old, nil // a controller's opinion of the status
	}
	if w.Data != nil {
		// The spec can have megabytes, and passes unread.
		var crd struct {
			CRD
			Spec json.RawMessage `json:"spec"`
		}
		if err := json.Unmarshal(w.Data, &crd); err != nil {
			return nil, err
		}
		// The backend deletes a CRD's objects with it, so no finalizer need do that.
		crd.Finalizers = slices.DeleteFunc(crd.Finalizers, func(f string) bool { return f == apiextensionsv1.CustomResourceCleanupFinalizer })
		crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
		var err error
		if w.Data, err = json.Marshal(&crd); err != nil {
			return nil, err
		}
		if crd.DeletionTimestamp != nil && len(crd.Finalizers) == 0 {
			w.Data = nil
		}
	}
	r, err := d.Backend.Write(ctx, w)
	if err != nil || w.Data == nil || inProcess(ctx) {
		return r, err
	}
	return r, d.await(ctx, w.Name)
}

// schemas returns nil for a kind that a user defined.
func (d *definitions) schemas(gvk schema.GroupVersionKind) (*fixedSchemas, error) {
	crd := d.byKind[gvk.GroupKind()]
	if crd == nil {
		return nil, nil
	}
	version, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return nil, err
	}
	fixed := &fixedSchemas{storedAPIVersion: gvk.Group + "/" + version}
	if fixed.stored, err = schemaOf(crd, version); err != nil {
		return nil, err
	}
	if fixed.served, err = schemaOf(crd, gvk.Version); err != nil {
		return nil, err
	}
	fixed.sameStatus = reflect.DeepEqual(fixed.served.Properties["status"], fixed.stored.Properties["status"])
	return fixed, nil
}

func schemaOf(crd *CRD, version string) (*structural.Structural, error) {
	validation, err := apihelpers.GetSchemaForVersion(crd, version)
	if err != nil {
		return nil, err
	}
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("CRD %s has no schema for %s", crd.Name, version)
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(validation.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	return structural.NewStructural(&props)
}
