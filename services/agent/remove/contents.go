package remove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// definedKind returns the Kind.group that a CRD defines.
func definedKind(crd *kube.Object) string {
	return schema.GroupKind{
		Group: fmt.Sprint(fields.Path{"spec", "group"}.In(crd.Object)),
		Kind:  fmt.Sprint(fields.Path{"spec", "names", "kind"}.In(crd.Object)),
	}.String()
}

// contained returns a test for the objects that go with a Namespace or CRD. It is nil for any other kind.
func contained(container events.Key, live *kube.Object) func(events.Key) bool {
	switch container.GroupKind() {
	case kube.NamespaceKind:
		return func(key events.Key) bool { return key.Namespace() == container.Name() }
	case kube.CRDKind:
		defined := definedKind(live)
		return func(key events.Key) bool { return key.GroupKind() == defined }
	}
	return nil
}

// occupant describes something of other people's that deleting a Namespace or CRD would destroy, or returns "".
func (m *Remover) occupant(ctx context.Context, live *kube.Object) (string, error) {
	if wave.OfRemoval(m.Turn.Key) != wave.RemoveContainers {
		return "", nil
	}
	served, err := m.Catalog.Refresh(ctx)
	if err != nil {
		return "", err
	}
	c := &contents{
		client: m.Client, served: served, container: live,
		items: map[types.UID]kube.Item{}, doomed: map[types.UID]bool{}, data: map[types.UID]bool{},
	}
	if m.Turn.Key.GroupKind() == kube.CRDKind {
		err = c.listKind(ctx, definedKind(live), live)
	} else {
		err = c.listNamespace(ctx, m.Turn.Key.Name())
	}
	if err != nil {
		return "", err
	}
	return c.survivor(ctx)
}

// contents holds the metadata of all that is in a Namespace or of a CRD's kind.
type contents struct {
	client    *kube.Client
	served    *kube.Served
	container *kube.Object
	items     map[types.UID]kube.Item
	// doomed says, for each object looked at so far, whether it goes away even if the container stays.
	doomed map[types.UID]bool
	// data says which objects hold data themselves.
	data map[types.UID]bool
}

func (c *contents) listKind(ctx context.Context, kind string, crd *kube.Object) error {
	r, ok := c.served.Find(kind, "")
	if ok && r.Definition() == kube.CRDs.Key("", crd.GetName()) {
		return c.list(ctx, kube.Scope{Resource: r})
	}
	// A CRD whose kind was never accepted has no objects. Any other may, served or not.
	if accepted, _ := (fields.Path{"status", "acceptedNames", "kind"}).In(crd.Object).(string); accepted == "" {
		return nil
	}
	return fmt.Errorf("no version of %s is served", kind)
}

func (c *contents) listNamespace(ctx context.Context, namespace string) error {
	for _, group := range slices.Sorted(maps.Keys(c.served.Failed)) {
		if group != "metrics.k8s.io" { // It stores nothing, and is often down.
			return c.served.Failed[group]
		}
	}
	var failures error
	for _, r := range c.served.Contents() {
		if r.Kind != "Event" || r.Group != "" && r.Group != "events.k8s.io" {
			failures = errors.Join(failures, c.list(ctx, kube.Scope{Resource: r, Namespace: namespace}))
		}
	}
	return failures
}

func (c *contents) list(ctx context.Context, scope kube.Scope) error {
	scope.MetadataOnly = true
	var undecodable error
	_, err := c.client.List(ctx, scope, func(item kube.Item) {
		var obj metav1.PartialObjectMetadata
		undecodable = errors.Join(undecodable, json.Unmarshal(item.JSON, &obj))
		c.data[item.UID] = keep.IsData(item.Key, &obj)
		// If the container opts out, its data does not hold it here. The guard still stops at data that is marked to stay.
		optedOut := keep.OptedOut(&obj) || c.data[item.UID] && keep.OptedOut(c.container)
		c.doomed[item.UID] = item.DeletionTimestamp != "" || c.furniture(item) || optedOut
		item.JSON = nil
		c.items[item.UID] = item
	})
	return errors.Join(err, undecodable)
}

// survivor describes the objects that would outlive what Pennant placed. It names one that holds data, if there is any.
func (c *contents) survivor(ctx context.Context) (string, error) {
	var survivors, data []events.Key
	for _, item := range c.items {
		doomed, err := c.isDoomed(ctx, item, 0)
		// One survivor is enough to keep the container, so the twins of the others are not looked for.
		if err == nil && !doomed && len(survivors) == 0 {
			doomed, err = c.inEveryNamespace(ctx, item)
		}
		if err != nil {
			return "", err
		}
		if doomed {
			continue
		}
		survivors = append(survivors, item.Key)
		if c.data[item.UID] {
			data = append(data, item.Key)
		}
	}
	switch len(survivors) {
	case 0:
		return "", nil
	case 1:
		return fmt.Sprintf("%s, which Pennant did not create", survivors[0]), nil
	}
	named := slices.Min(survivors)
	if len(data) > 0 {
		named = slices.Min(data)
	}
	return fmt.Sprintf("%s and %d more that Pennant did not create", named, len(survivors)-1), nil
}

// isDoomed reports whether the garbage collector would take an object, as all
// its owners are gone or going. What holds data counts until it is really deleted.
func (c *contents) isDoomed(ctx context.Context, item kube.Item, depth int) (bool, error) {
	const cycle = 32
	if c.doomed[item.UID] || len(item.OwnerReferences) == 0 || c.data[item.UID] || depth > cycle {
		return c.doomed[item.UID], nil
	}
	for _, ref := range item.OwnerReferences {
		doomed, known := c.doomed[ref.UID]
		var err error
		if owner, listed := c.items[ref.UID]; listed {
			doomed, err = c.isDoomed(ctx, owner, depth+1)
		} else if !known {
			doomed, err = c.isGone(ctx, item.Namespace, ref)
			c.doomed[ref.UID] = doomed
		}
		if err != nil || !doomed {
			return false, err
		}
	}
	c.doomed[item.UID] = true
	return true, nil
}

// isGone asks after an owner that was not listed. It may be elsewhere, or newer than the list.
func (c *contents) isGone(ctx context.Context, namespace string, ref metav1.OwnerReference) (bool, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	r, served := c.served.Find(kind.String(), "")
	if !served || ref.UID == c.container.GetUID() {
		return served, nil
	}
	if !r.Namespaced {
		namespace = ""
	}
	owner, err := c.client.Get(ctx, r, r.Key(namespace, ref.Name))
	return owner == nil || owner.GetUID() != ref.UID || owner.GetDeletionTimestamp() != nil, err
}
