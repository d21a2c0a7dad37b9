package api_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/selector"
)

func TestViews(t *testing.T) {
	ctx, h := t.Context(), startHub(t, selector.Decider)
	snapshots := h.dynamic.Resource(crps.GroupVersion().WithResource("clusterresourcesnapshots"))
	latest := metav1.ListOptions{LabelSelector: "kubernetes-fleet.io/parent-CRP=shop,kubernetes-fleet.io/is-latest-snapshot=true"}
	latest.ResourceVersion = must(snapshots.List(ctx, latest))(t).GetResourceVersion()
	w := must(snapshots.Watch(ctx, latest))(t)
	defer w.Stop()
	expect := func(want ...string) {
		t.Helper()
		for len(want) > 0 {
			if e := next(t, w); e.Type != watch.Modified {
				u, _ := e.Object.(*unstructured.Unstructured)
				if u == nil || fmt.Sprint(e.Type, " ", u.GetName()) != want[0] {
					t.Fatalf("got %v, want %s", e, want[0])
				}
				want = want[1:]
			}
		}
	}

	check(t, h.publisher(t, "admin").publish(t, namespace("shop"), crp("shop", "shop"),
		`{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}, stringData: {k: `+password+`}}`).Err())
	expect("ADDED shop-0-snapshot")
	must(h.apply(t, configMap("shop", "a", "")))(t)
	expect("ADDED shop-1-snapshot", "DELETED shop-0-snapshot")

	// A view is no way around the right to read Secrets.
	if text := fmt.Sprint(must(snapshots.Get(ctx, "shop-0-snapshot", metav1.GetOptions{}))(t)); leaks(text) || !strings.Contains(text, events.SealedMarker) {
		t.Errorf("the snapshot is %s", text)
	}
	first := must(snapshots.List(ctx, metav1.ListOptions{Limit: 1}))(t)
	// The later pages are those of the first one's moment.
	must(h.apply(t, crp("tardy", "shop")))(t)
	eventually(t, "its snapshot", func() bool { return len(must(snapshots.List(ctx, metav1.ListOptions{}))(t).Items) == 3 })
	second := must(snapshots.List(ctx, metav1.ListOptions{Limit: 1, Continue: first.GetContinue()}))(t)
	if len(second.Items) != 1 || second.Items[0].GetName() != "shop-1-snapshot" || second.GetContinue() != "" {
		t.Errorf("the second page is %v", second)
	}
	if err := snapshots.Delete(ctx, "shop-0-snapshot", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("deleting a view: %v", err)
	}
	check(t, h.dynamic.Resource(crps).Delete(ctx, "shop", metav1.DeleteOptions{}))
	expect("DELETED shop-1-snapshot")
}
