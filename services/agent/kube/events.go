package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// EventsAbout returns the Events about one object. Kubernetes folds those that repeat, so they are few.
func (c *Client) EventsAbout(ctx context.Context, namespace string, uid types.UID) ([]corev1.Event, error) {
	events := Resource{Version: "v1", Plural: "events"}
	data, err := do(ctx, events.in(c.rest.Get(), namespace).Param("fieldSelector", "involvedObject.uid="+string(uid)))
	var list corev1.EventList
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list events: %w", err)
	}
	return list.Items, nil
}
