package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// patience bounds any one wait.
const patience = 15 * time.Minute

// watchEvents calls done with each object of a watch until it returns true.
func watchEvents[T any](ctx context.Context, hub rig.API, resource, accept, fields string, done func(*T) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		stream, err := hub.Client.CoreV1().RESTClient().Get().AbsPath(placementAPI, resource).SetHeader("Accept", accept).
			Param("watch", "true").Param("fieldSelector", fields).Stream(ctx)
		if err != nil {
			return fmt.Errorf("watch %s: %w", resource, err)
		}
		finished := false
		// A watch that falls behind ends, and the next starts with the present state.
		for decoder := json.NewDecoder(stream); !finished; {
			var event struct{ Object T }
			if decoder.Decode(&event) != nil {
				break
			}
			finished = done(&event.Object)
		}
		if err := stream.Close(); finished || err != nil {
			return err
		}
	}
}

// awaitCondition waits for one object as `kubectl wait` does.
func awaitCondition(ctx context.Context, hub rig.API, resource, name, condition string) error {
	type withConditions struct {
		Metadata metav1.ObjectMeta
		Status   struct{ Conditions []metav1.Condition }
	}
	var failure error
	err := watchEvents(ctx, hub, resource, "application/json", "metadata.name="+name, func(o *withConditions) bool {
		if meta.IsStatusConditionFalse(o.Status.Conditions, "ClusterResourcePlacementOverridden") {
			failure = errOverrideFailed
		}
		c := meta.FindStatusCondition(o.Status.Conditions, condition)
		return failure != nil || c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == o.Metadata.Generation
	})
	return errors.Join(err, failure)
}

var errOverrideFailed = errors.New("an override failed")

func applyAndWait(ctx context.Context, hub rig.API, o object, resource, name, condition string) (time.Duration, error) {
	return timed(func() error {
		if err := apply(ctx, hub, o); err != nil {
			return err
		}
		return awaitCondition(ctx, hub, resource, name, condition)
	})
}

// awaitColumn follows a table as `kubectl get -w` does, until a column has
// shown True for n objects whose names have a prefix. It returns when each did.
func awaitColumn(ctx context.Context, hub rig.API, resource, column, prefix string, n int) (map[string]time.Time, error) {
	at, index := map[string]time.Time{}, 0
	err := watchEvents(ctx, hub, resource, "application/json;as=Table;v=v1;g=meta.k8s.io", "", func(table *metav1.Table) bool {
		for i, definition := range table.ColumnDefinitions {
			if definition.Name == column {
				index = i
			}
		}
		for _, row := range table.Rows {
			if name := row.Cells[0].(string); row.Cells[index] == "True" && strings.HasPrefix(name, prefix) && at[name].IsZero() {
				at[name] = time.Now()
			}
		}
		return len(at) == n
	})
	return at, err
}
