package api

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
)

func TestARefusalNamesItsObjectOnce(t *testing.T) {
	err := apierrors.NewForbidden(schema.GroupResource{Group: "pennant.dev", Resource: "clusterbundles"}, "a", errors.New("no"))
	for key, want := range map[events.Key]string{
		"ClusterBundle.pennant.dev/a": "forbidden: no",
		"ConfigMap/shop/a":            `clusterbundles "a" is forbidden: no`,
		"":                            `clusterbundles "a" is forbidden: no`,
	} {
		if got := refusals(err, nil, key); len(got) != 1 || got[0].Message != want {
			t.Errorf("for %q: got %+v, want %s", key, got, want)
		}
	}
}
