package keep

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const statefulSetKind = "StatefulSet.apps"

// holders maps each object whose deletion would delete data to one example of that data.
type holders map[types.UID]data

// data is an object that holds data itself.
type data struct {
	key events.Key
	// marked is set if it is marked to stay, which no owner can opt out of.
	marked bool
}

// node is the part of an object that a survey needs.
type node struct {
	metav1.ObjectMeta `json:"metadata"`
	resource          kube.Resource
}

// statefulSet is the part of a StatefulSet that says what becomes of its claims.
type statefulSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		VolumeClaimTemplates                 []struct{ Metadata struct{ Name string } }
		PersistentVolumeClaimRetentionPolicy struct{ WhenDeleted string }
	}
}

// survey walks from each object that holds data up to all that would delete it.
// Data is rare, so this costs far less than walking down from an object through
// every kind. Each kind on the way is listed once.
type survey struct {
	client  *kube.Client
	catalog *kube.Catalog
	// namespace is "" for the whole cluster. A namespaced object can own nothing outside its namespace.
	namespace string

	kinds map[string]map[events.Key]*node
	// sets holds each StatefulSet under the keys of its claims, less their ordinals.
	sets  map[events.Key][]*statefulSet
	found holders
	// err collects the failures. The walk goes on, since what it finds is still true.
	err error
}

func findHolders(ctx context.Context, client *kube.Client, catalog *kube.Catalog, namespace string) (holders, error) {
	s := &survey{client: client, catalog: catalog, namespace: namespace, kinds: map[string]map[events.Key]*node{}, found: holders{}}
	for _, kind := range dataKinds {
		nodes := s.list(ctx, kind)
		// The order keeps the example, and so the status, the same from one survey to the next.
		for _, key := range slices.Sorted(maps.Keys(nodes)) {
			n := nodes[key]
			if n.DeletionTimestamp != nil || !IsData(key, n) {
				continue
			}
			held := data{key: key, marked: mark(n) != ""}
			s.climb(ctx, n, held)
			if kind == claimKind {
				s.climbStatefulSets(ctx, held)
			}
		}
	}
	return s.found, s.err
}

// climb visits what would delete an object: its owners, its Namespace and its CRD.
func (s *survey) climb(ctx context.Context, n *node, held data) {
	for _, ref := range n.OwnerReferences {
		s.visitOwner(ctx, n.Namespace, ref, held)
	}
	var containers []events.Key
	if n.Namespace != "" {
		containers = append(containers, kube.Namespaces.Key("", n.Namespace))
	}
	if crd := n.resource.Definition(); s.catalog.Defines(crd) {
		containers = append(containers, crd)
	}
	for _, key := range containers {
		if container := s.list(ctx, key.GroupKind())[key]; container != nil {
			s.visit(ctx, container, held)
		}
	}
}

func (s *survey) visitOwner(ctx context.Context, namespace string, ref metav1.OwnerReference, held data) {
	r, served := s.resourceOf(ref)
	if !served {
		// The garbage collector cannot see past it either. The catalog may be behind, so the owner itself counts.
		s.found[ref.UID] = held
		return
	}
	if !r.Namespaced {
		namespace = ""
	}
	key := r.Key(namespace, ref.Name)
	if owner := s.list(ctx, key.GroupKind())[key]; owner != nil && owner.UID == ref.UID {
		s.visit(ctx, owner, held)
	}
}

func (s *survey) resourceOf(ref metav1.OwnerReference) (kube.Resource, bool) {
	return s.catalog.Served().Find(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind().String(), "")
}

func (s *survey) visit(ctx context.Context, n *node, held data) {
	known, visited := s.found[n.UID]
	if visited && (known.marked || !held.marked) || OptedOut(n) && !held.marked {
		return
	}
	s.found[n.UID] = held
	s.climb(ctx, n, held)
}

// climbStatefulSets covers two ways to lose a StatefulSet's claim that its owner
// references do not show. The set's controller may not have added its reference
// yet. And many operators delete their database's claims themselves.
func (s *survey) climbStatefulSets(ctx context.Context, claim data) {
	cut := strings.LastIndex(string(claim.key), "-")
	if _, err := strconv.Atoi(string(claim.key[cut+1:])); err != nil {
		return
	}
	for _, set := range s.statefulSets(ctx)[claim.key[:cut]] {
		if set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted == "Delete" {
			s.visit(ctx, &node{ObjectMeta: set.ObjectMeta}, claim)
			continue
		}
		for _, ref := range set.OwnerReferences {
			if r, served := s.resourceOf(ref); served && s.catalog.Defines(r.Definition()) {
				s.visitOwner(ctx, set.Namespace, ref, claim)
			}
		}
	}
}

func (s *survey) statefulSets(ctx context.Context) map[events.Key][]*statefulSet {
	if s.sets == nil {
		s.sets = map[events.Key][]*statefulSet{}
		s.each(ctx, statefulSetKind, false, func(_ kube.Resource, item kube.Item) error {
			set := &statefulSet{}
			err := json.Unmarshal(item.JSON, set)
			set.ManagedFields = nil
			for _, template := range set.Spec.VolumeClaimTemplates {
				key := events.NewKey("", claimKind, set.Namespace, template.Metadata.Name+"-"+set.Name)
				s.sets[key] = append(s.sets[key], set)
			}
			return err
		})
	}
	return s.sets
}

// list returns the objects of a kind that are within the survey's scope.
func (s *survey) list(ctx context.Context, kind string) map[events.Key]*node {
	if s.kinds[kind] == nil {
		s.kinds[kind] = map[events.Key]*node{}
		s.each(ctx, kind, true, func(r kube.Resource, item kube.Item) error {
			n := &node{resource: r}
			err := json.Unmarshal(item.JSON, n)
			n.ManagedFields = nil
			s.kinds[kind][item.Key] = n
			return err
		})
	}
	return s.kinds[kind]
}

func (s *survey) each(ctx context.Context, kind string, metadataOnly bool, take func(kube.Resource, kube.Item) error) {
	r, served := s.catalog.Served().Find(kind, "")
	if !served || s.namespace != "" && !r.Namespaced {
		return
	}
	scope := kube.Scope{Resource: r, Namespace: s.namespace, MetadataOnly: metadataOnly}
	_, err := s.client.List(ctx, scope, func(item kube.Item) { s.err = errors.Join(s.err, take(r, item)) })
	s.err = errors.Join(s.err, err)
}
