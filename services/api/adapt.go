package api

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Kubernetes' apply has two gaps, which this file closes on the hub. It refuses
// a list with a repeated entry, and it never removes a key that stringData drops.

// adaptedResources are those whose manifests can fall into one of the gaps.
var adaptedResources = []string{
	"secrets", "serviceaccounts", "pods", "podtemplates", "replicationcontrollers",
	"deployments", "statefulsets", "daemonsets", "replicasets", "jobs", "cronjobs",
}

// adaptApply gives the handler a manifest that it can apply. Whatever is wrong
// with the body is left for the handler to find and report.
func (c *call) adaptApply(r *http.Request, info *request.RequestInfo) {
	if c.style != placed.Apply || !slices.Contains(adaptedResources, info.Resource) {
		return
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, kubeapi.MaxRequestBytes+1))
	var manifest fields.Map
	if err == nil && len(body) <= kubeapi.MaxRequestBytes && (utiljson.Unmarshal(body, &manifest) == nil || utilyaml.UnmarshalStrict(body, &manifest) == nil) {
		if adapted := c.adapt(r, manifest); adapted != nil {
			body, _ = json.Marshal(adapted) // It was decoded from JSON or YAML.
			body = escapeForYAML(body)
		}
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
}

// adapt returns what to apply in place of a manifest, or nil if that needs no change.
func (c *call) adapt(r *http.Request, manifest fields.Map) fields.Map {
	if manifest["apiVersion"] == "v1" && manifest["kind"] == "Secret" {
		return withoutStringData(manifest)
	}
	repeats := fields.Repeats(manifest)
	if len(repeats) == 0 {
		return nil
	}
	for _, repeat := range repeats {
		warning.AddWarning(r.Context(), "", repeat.List.String()+" has "+repeat.Key+" more than once; members get every entry, and of a variable the last value counts")
	}
	c.repeating = runtime.DeepCopyJSON(manifest)
	fields.DropRepeats(manifest)
	return manifest
}

// mendApply corrects the outcome of an apply, whether the server or kubectl has worked that out.
func (c *call) mendApply(a admission.Attributes) error {
	if a.GetOperation() == admission.Delete || a.GetSubresource() != "" || !slices.Contains(adaptedResources, a.GetResource().Resource) {
		return nil
	}
	if c.repeating != nil {
		return restoreRepeats(a.GetObject(), c.repeating, nil)
	}
	before, after := lastApplied(a.GetOldObject()), lastApplied(a.GetObject())
	var previous, written fields.Map
	if before == after || utiljson.Unmarshal([]byte(before), &previous) != nil || utiljson.Unmarshal([]byte(after), &written) != nil {
		return nil
	}
	if secret, ok := a.GetObject().(*corev1.Secret); ok {
		retired, _ := previous["stringData"].(fields.Map)
		for key := range retired {
			if (fields.Path{"stringData", key}).In(written) == nil && (fields.Path{"data", key}).In(written) == nil {
				delete(secret.Data, key)
			}
		}
	}
	if len(fields.Repeats(previous))+len(fields.Repeats(written)) == 0 {
		return nil
	}
	// kubectl's patch cannot tell two entries of one key apart, so dropping one would remove both.
	return restoreRepeats(a.GetObject(), written, previous)
}

// lastApplied returns the manifest that a client-side apply has left on an object.
func lastApplied(obj runtime.Object) string {
	if o, ok := obj.(metav1.Object); ok {
		return o.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	}
	return ""
}

func restoreRepeats(obj runtime.Object, written, previous fields.Map) error {
	applied, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	fields.RestoreRepeats(applied, written, previous)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(applied, obj, true); err != nil {
		return apierrors.NewBadRequest("a repeated entry: " + err.Error())
	}
	return nil
}

// withoutStringData moves stringData into data, so that the applier owns the keys that are stored.
func withoutStringData(secret fields.Map) fields.Map {
	plain, _ := secret["stringData"].(fields.Map)
	data, ok := secret["data"].(fields.Map)
	if len(plain) == 0 || !ok && secret["data"] != nil {
		return nil
	}
	folded := fields.Map{}
	maps.Copy(folded, data)
	for key, value := range plain {
		text, ok := value.(string)
		if !ok && value != nil {
			return nil
		}
		folded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = folded
	delete(secret, "stringData")
	return secret
}

// ownStringDataAsData mends a Secret that v0.1.0 stored, whose appliers own keys under stringData.
func ownStringDataAsData(doc []byte) ([]byte, error) {
	if !bytes.Contains(doc, []byte(`"f:stringData"`)) {
		return doc, nil
	}
	var secret unstructured.Unstructured
	if err := secret.UnmarshalJSON(doc); err != nil {
		return nil, err
	}
	entries, _ := fields.Path{"metadata", "managedFields"}.In(secret.Object).([]any)
	for _, entry := range entries {
		if owned, _ := (fields.Path{"fieldsV1"}).In(entry).(fields.Map); owned["f:stringData"] != nil {
			owned["f:data"] = fields.Overlay(owned["f:data"], owned["f:stringData"])
			delete(owned, "f:stringData")
		}
	}
	return json.Marshal(secret.Object)
}
