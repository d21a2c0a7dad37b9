package cli

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

func init() {
	register(
		cordonCommand("cordon", "Keep new placements off a cluster; what is on it stays", true),
		cordonCommand("uncordon", "Let a cordoned or drained cluster be picked again", false),
	)
}

func cordonCommand(name, short string, cordoned bool) func(*App) *cobra.Command {
	return func(app *App) *cobra.Command {
		return &cobra.Command{
			Use: name + " CLUSTER...", GroupID: groupChange, Short: short, Example: "  pennant " + name + " eu-1",
			Args: cobra.MinimumNArgs(1), ValidArgsFunction: app.CompleteClusters,
			RunE: func(cmd *cobra.Command, args []string) error {
				for _, name := range args {
					if err := app.setCordon(cmd.Context(), name, cordoned); err != nil {
						return err
					}
				}
				return nil
			},
		}
	}
}

// setCordon adds or removes the cordon taint, and leaves the others as they are.
func (a *App) setCordon(ctx context.Context, name string, cordoned bool) error {
	client, err := a.Dynamic()
	if err != nil {
		return err
	}
	clusters := client.Resource(schema.GroupVersionResource{Group: cluster.Group, Version: cluster.Version, Resource: "memberclusters"})
	verb := map[bool]string{true: "cordoned", false: "uncordoned"}[cordoned]
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := clusters.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return a.unknownCluster(ctx, name)
		} else if err != nil {
			return err
		}
		var member cluster.MemberCluster
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &member); err != nil {
			return err
		}
		if slices.Contains(member.Spec.Taints, cluster.Cordon) == cordoned {
			a.Printf("%s already %s\n", name, verb)
			return nil
		}
		patch, err := cordonPatch(&member, cordoned)
		if err == nil {
			_, err = clusters.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "pennant-cordon"})
		}
		if err == nil {
			a.Printf("%s %s\n", name, verb)
		}
		return err
	})
}

func (a *App) unknownCluster(ctx context.Context, name string) error {
	hub, err := a.Hub()
	if err != nil {
		return err
	}
	// Without the right to list clusters there is merely no suggestion.
	names, _ := queries.Names.Ask(ctx, hub, queries.NamesRequest{Clusters: true})
	return query.NotFound("cluster", name, names)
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
