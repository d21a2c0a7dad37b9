package api

import (
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// addPruned appends the objects that an apply deletes. None may be one that it
// applies, or the Namespace or the CRD of one.
func (b *batch) addPruned(docs []json.RawMessage, namespace string) {
	needed := map[events.Key]events.Key{}
	for _, it := range b.items {
		if it.err == nil {
			needed[it.key], needed[state.NamespaceKey(it.key.Namespace())] = it.key, it.key
			needed[keyOf(kubeapi.Ref{Kind: kubeapi.CRDKind, Name: it.resource.Resource + "." + it.resource.Group})] = it.key
		}
	}
	for _, it := range b.service.readItems(docs, namespace, true) {
		if by, isNeeded := needed[it.key]; isNeeded {
			it.err = apierrors.NewBadRequest(fmt.Sprintf("it cannot be pruned while %s is applied", by))
		}
		it.pruned = true
		b.items = append(b.items, it)
	}
}
