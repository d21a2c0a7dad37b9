package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const placementAPI = "/apis/placement.kubernetes-fleet.io/v1/"

// An object is a manifest and where it is served.
type object struct{ path, manifest string }

func (o object) applyTo(ctx context.Context, api rig.API, manager string) error {
	return api.Client.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(o.path).
		Param("fieldManager", manager).Param("force", "true").Body([]byte(o.manifest)).Do(ctx).Error()
}

func apply(ctx context.Context, api rig.API, objects ...object) error {
	for _, o := range objects {
		if err := o.applyTo(ctx, api, "bench"); err != nil {
			return fmt.Errorf("apply %s: %w", o.path, err)
		}
	}
	return nil
}

func namespace(name string) object {
	return object{"/api/v1/namespaces/" + name, fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,"labels":{"app":"bench"}}}`, name)}
}

// configMap holds 1 KiB of random text, which does not flatter compression.
func configMap(namespace, name, mark string) object {
	filler := make([]byte, 768)
	rand.Read(filler)
	return object{"/api/v1/namespaces/" + namespace + "/configmaps/" + name, fmt.Sprintf(
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"namespace":%q,"labels":{"app":"bench"}},"data":{"mark":%q,"filler":%q}}`,
		name, namespace, mark, base64.StdEncoding.EncodeToString(filler))}
}

func deployment(namespace string) object {
	return object{"/apis/apps/v1/namespaces/" + namespace + "/deployments/app", fmt.Sprintf(
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"app","namespace":%q},"spec":{"replicas":0,
		"selector":{"matchLabels":{"app":"app"}},"template":{"metadata":{"labels":{"app":"app"}},
		"spec":{"containers":[{"name":"app","image":"example.com/app:1"}]}}}}`, namespace)}
}

// placementOf places the namespace of the same name; spec is further JSON fields.
func placementOf(name, spec string) object {
	return fleetObject("ClusterResourcePlacement", "clusterresourceplacements", name,
		fmt.Sprintf(`"resourceSelectors":[{"group":"","version":"v1","kind":"Namespace","name":%q}],%s`, name, spec))
}

// pickAll is the policy field for the clusters with a label, and a comma.
func pickAll(key, value string) string {
	return fmt.Sprintf(`"policy":{"placementType":"PickAll","affinity":{"clusterAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":
		{"clusterSelectorTerms":[{"labelSelector":{"matchLabels":{%q:%q}}}]}}}},`, key, value)
}

func fleetObject(kind, resource, name, spec string) object {
	return object{placementAPI + resource + "/" + name, fmt.Sprintf(
		`{"apiVersion":"placement.kubernetes-fleet.io/v1","kind":%q,"metadata":{"name":%q},"spec":{%s}}`, kind, name, spec)}
}
