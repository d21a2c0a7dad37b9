// Package edits makes the changes that the CLI and the console offer and that are
// ordinary writes. They go through the hub's Kubernetes API, which checks the user's
// rights and admits them as it does kubectl's.
package edits

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// Cordon adds or removes a cluster's cordon taint, and leaves the others as they are.
func Cordon(ctx context.Context, client dynamic.Interface, name string, cordoned bool) (changed bool, err error) {
	clusters := client.Resource(schema.GroupVersionResource{Group: cluster.Group, Version: cluster.Version, Resource: "memberclusters"})
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := clusters.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var member cluster.MemberCluster
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &member); err != nil {
			return err
		}
		changed = slices.Contains(member.Spec.Taints, cluster.Cordon) != cordoned
		if !changed {
			return nil
		}
		patch, err := cordonPatch(&member, cordoned)
		if err == nil {
			_, err = clusters.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "pennant-cordon"})
		}
		return err
	})
	return changed, err
}

// cordonPatch names the version that was read, since a merge patch replaces the whole list.
func cordonPatch(member *cluster.MemberCluster, cordoned bool) ([]byte, error) {
	taints := slices.DeleteFunc(member.Spec.Taints, func(taint cluster.Taint) bool { return taint == cluster.Cordon })
	if cordoned {
		taints = append(taints, cluster.Cordon)
	}
	return json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": member.ResourceVersion},
		"spec":     map[string][]cluster.Taint{"taints": taints},
	})
}

// Bundles returns the client for a bundle's kind and namespace.
func Bundles(client dynamic.Interface, key events.Key) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: pennant.Group, Version: pennant.Version, Resource: strings.ToLower(key.Kind()) + "s"}
	return client.Resource(resource).Namespace(key.Namespace())
}

// Fetch asks the hub to fetch a bundle's source now.
func Fetch(ctx context.Context, client dynamic.Interface, key events.Key) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"annotations": map[string]string{pennant.AnnotationFetch: time.Now().UTC().Format(time.RFC3339Nano)},
	}})
	if err == nil {
		_, err = Bundles(client, key).Patch(ctx, key.Name(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "pennant-fetch"})
	}
	return err
}

func resourceOf(o *drift.Override) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: placement.Group, Version: placement.Version, Resource: strings.ToLower(o.Kind) + "s"}
}

func overrides(client dynamic.Interface, o *drift.Override) dynamic.ResourceInterface {
	return client.Resource(resourceOf(o)).Namespace(o.Namespace)
}

// NeedsToSave lists the permissions that SaveOverride may use.
func NeedsToSave(o *drift.Override) (needs []query.Permission) {
	for _, verb := range []string{"get", "create", "update"} {
		needs = append(needs, query.Permission{Verb: verb, Group: placement.Group, Resource: resourceOf(o).Resource, Namespace: o.Namespace})
	}
	return needs
}

// ExtendOverride adds to the override for a drift the rules that the hub has under its name.
func ExtendOverride(ctx context.Context, client dynamic.Interface, o *drift.Override) error {
	existing, err := overrides(client, o).Get(ctx, o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var stored drift.Override
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(existing.Object, &stored); err != nil {
		return err
	}
	stored.ManagedFields = nil
	o.Extend(&stored)
	return nil
}

// SaveOverride extends and writes the override for a drift, and reports whether it is new.
func SaveOverride(ctx context.Context, client dynamic.Interface, o *drift.Override) (created bool, _ error) {
	if err := ExtendOverride(ctx, client, o); err != nil {
		return false, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return false, err
	}
	object := &unstructured.Unstructured{Object: fields}
	if o.ResourceVersion == "" {
		_, err = overrides(client, o).Create(ctx, object, metav1.CreateOptions{FieldManager: "pennant-drift"})
	} else {
		_, err = overrides(client, o).Update(ctx, object, metav1.UpdateOptions{FieldManager: "pennant-drift"})
	}
	if err != nil {
		return false, fmt.Errorf("write the override %s: %w", o.Name, err)
	}
	return o.ResourceVersion == "", nil
}
