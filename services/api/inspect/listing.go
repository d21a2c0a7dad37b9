package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// A listing has at most maxPods, in equal shares for its clusters, but minShare for each.
	maxPods, minShare = 10000, 5
	listingTime       = 30 * time.Second
)

// inertKinds neither own pods nor get warnings. A namespace in which a placement has only such objects is not searched.
var inertKinds = []string{"ConfigMap", "Secret", "ServiceAccount", "ResourceQuota", "LimitRange", "NetworkPolicy.networking.k8s.io"}

// part is one cluster's part of a listing.
type part struct {
	cluster  string
	answered bool
	list     wire.PodList
	missing  []string
}

func (s *Service) listPods(ctx context.Context, req pods.Request) (listing pods.Listing, _ error) {
	who, _ := request.UserFrom(ctx)
	done, err := s.limits.admit(who.GetName())
	if err != nil {
		return listing, err
	}
	defer done()
	var variants map[string]*state.Variant
	if err := s.view(ctx, func(st *state.State) (err error) {
		variants, err = releasedVariants(st, req)
		return err
	}); err != nil {
		return listing, err
	}
	slog.Info("a user lists a placement's pods", "user", who.GetName(), "placement", req.Placement, "clusters", prose.First(8, state.SortedKeys(variants)))

	ctx, cancel := context.WithTimeoutCause(ctx, listingTime, fmt.Errorf("no answer came within %s", listingTime))
	defer cancel()
	var parts []*part
	var asking sync.WaitGroup
	namespaces := map[*state.Variant][]string{}
	for _, cluster := range state.SortedKeys(variants) {
		variant, p := variants[cluster], &part{cluster: cluster}
		if _, known := namespaces[variant]; !known {
			namespaces[variant] = namespacesOf(variant.Objects())
		}
		read := wire.PodsRead{Placement: req.Placement, Namespaces: namespaces[variant], Limit: max(maxPods/len(variants), minShare)}
		parts = append(parts, p)
		asking.Go(func() { s.fill(ctx, who, p, read) })
	}
	asking.Wait()
	return join(parts), nil
}

// releasedVariants returns what a placement has released to each cluster that is asked about.
func releasedVariants(st *state.State, req pods.Request) (map[string]*state.Variant, error) {
	p, err := query.FindPlacement(st, req.Placement)
	if err != nil {
		return nil, err
	}
	variants := map[string]*state.Variant{}
	for cluster, target := range p.Targets {
		if target.Released() {
			variants[cluster] = p.Variants[target.Variant]
		}
	}
	if req.Cluster == "" {
		return variants, nil
	}
	if variants[req.Cluster] == nil {
		return nil, query.NotFound("release of "+string(req.Placement)+" on a cluster", req.Cluster, state.SortedKeys(variants))
	}
	return map[string]*state.Variant{req.Cluster: variants[req.Cluster]}, nil
}

// namespacesOf returns the namespaces in which some objects may have pods or warnings.
func namespacesOf(objects []events.ManifestRef) []string {
	namespaces := map[string]bool{}
	for _, ref := range objects {
		if key := ref.Key; key.Namespace() != "" && key.Group() != rbacv1.GroupName && !slices.Contains(inertKinds, key.GroupKind()) {
			namespaces[key.Namespace()] = true
		}
	}
	return state.SortedKeys(namespaces)
}

// fill asks a cluster for as much of a read as the user may see.
func (s *Service) fill(ctx context.Context, who user.Info, p *part, read wire.PodsRead) {
	if len(read.Namespaces) == 0 {
		p.answered = true
		return
	}
	read.Namespaces = s.narrow(who, p, "pods", read.Namespaces)
	read.EventNamespaces = s.narrow(who, p, "events", read.Namespaces)
	if len(read.Namespaces) == 0 {
		return
	}
	list, err := s.askPods(ctx, p.cluster, wire.Read{User: who.GetName(), Pods: &read})
	if err != nil {
		p.missing = append(p.missing, err.Error())
		return
	}
	p.answered, p.list = true, list
	if list.More > 0 {
		p.missing = append(p.missing, fmt.Sprintf("only the first %d pods are listed, troubled ones first", len(list.Pods)))
	}
	for resource, namespaces := range map[string][]string{"pods": read.Namespaces, "events": read.EventNamespaces} {
		for _, namespace := range namespaces {
			s.recorder.note(pki.Author(ctx, who.GetName()), access.MemberRead{Cluster: p.cluster, Namespace: namespace, Resource: resource}, time.Now())
		}
	}
}

// narrow returns the namespaces in which the user may list a resource, and notes the others as missing.
func (s *Service) narrow(who user.Info, p *part, resource string, namespaces []string) (allowed []string) {
	var refused []string
	s.runner.Read(func(st *state.State) {
		for _, namespace := range namespaces {
			if s.policy.CheckMemberRead(st, who, access.MemberRead{Cluster: p.cluster, Namespace: namespace, Verb: "list", Resource: resource}) == nil {
				allowed = append(allowed, namespace)
			} else {
				refused = append(refused, namespace)
			}
		}
	})
	if len(refused) > 0 {
		p.missing = append(p.missing, fmt.Sprintf("user %q may not list %s in %s there", who.GetName(), resource, prose.First(3, refused)))
	}
	return allowed
}

func (s *Service) askPods(ctx context.Context, cluster string, read wire.Read) (list wire.PodList, _ error) {
	if s.asking.Acquire(ctx, 1) != nil {
		return list, context.Cause(ctx)
	}
	defer s.asking.Release(1)
	response, err := s.ask(ctx, cluster, read)
	if err != nil {
		return list, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if err := json.NewDecoder(io.LimitReader(response.Body, int64(read.Pods.MaxBytes()))).Decode(&list); err != nil {
		return list, fmt.Errorf("read its agent's answer: %w", err)
	}
	list.Cut(read.Pods.Limit) // One agent must not crowd out the others.
	return list, nil
}

// join makes one listing of the clusters' parts, which are in order.
func join(parts []*part) pods.Listing {
	listing := pods.Listing{Time: time.Now().UTC(), Pods: []pods.Pod{}}
	missing := map[string][]string{}
	for _, p := range parts {
		if p.answered {
			listing.Answered++
		}
		for _, pod := range p.list.Pods {
			listing.Pods = append(listing.Pods, pods.Pod{Cluster: p.cluster, Pod: pod})
		}
		for _, warning := range p.list.Warnings {
			listing.Warnings = append(listing.Warnings, pods.Warning{Cluster: p.cluster, Warning: warning})
		}
		for _, why := range p.missing {
			missing[why] = append(missing[why], p.cluster)
		}
	}
	slices.SortStableFunc(listing.Pods, func(a, b pods.Pod) int { return a.CompareTrouble(&b.Pod) })
	for _, why := range state.SortedKeys(missing) {
		listing.Missing = append(listing.Missing, pods.Missing{Clusters: missing[why], Why: why})
	}
	slices.SortStableFunc(listing.Missing, func(a, b pods.Missing) int { return strings.Compare(a.Clusters[0], b.Clusters[0]) })
	return listing
}
