package console

import (
	"context"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/queries"
)

type bundlesPage struct {
	Bundles []bundle
	Pager   pager
}

type bundle struct {
	queries.Bundle
	Buttons *buttons
	// Listed is a page of the objects.
	Listed []events.Key
	Pager  pager
}

// State is Ready, or the reason why not.
func (b bundle) State() string {
	if ready := b.Ready(); ready.Status != metav1.ConditionTrue {
		return ready.Reason
	}
	return "Ready"
}

// bundleName is the name that pennant fetch takes.
func bundleName(key events.Key) string { return path.Join(key.Namespace(), key.Name()) }

func loadBundles(ctx context.Context, p *page) (*bundlesPage, error) {
	all, err := queries.Bundles.Ask(ctx, p.source, queries.BundlesRequest{Namespace: p.Namespace})
	d := new(bundlesPage)
	all, d.Pager = paged(p, "bundles", all, 2*listPerPage)
	for _, b := range all {
		d.Bundles = append(d.Bundles, bundle{Bundle: b})
	}
	return d, err
}

func loadBundle(ctx context.Context, p *page) (*bundle, error) {
	id := p.placementID("id")
	key := events.BundleKey(id.Namespace(), id.Name())
	found, err := queries.Bundles.Ask(ctx, p.source, queries.BundlesRequest{Bundle: key, Namespace: p.Namespace})
	if err != nil {
		return nil, err
	}
	d := &bundle{Bundle: found[0]}
	d.Listed, d.Pager = paged(p, "objects", d.Objects, 2*listPerPage)
	if d.Source != nil {
		d.Buttons = p.offer("bundle", "", editButton("Fetch now", fetch, key, queries.OnBundle("patch", key)).
			asking("Fetch %s now? What has changed in its source goes out to its placements.", id).done("Asked the hub to fetch %s.", id))
	}
	return d, nil
}
