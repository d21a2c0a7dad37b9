// Package properties keeps track of a member's properties: its health, versions and resources.
package properties

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// probeEvery is how often the server is asked for its health and version, which cannot be watched.
	probeEvery = 3 * time.Second
	// gather is how long changes to nodes and pods are left to add up.
	gather = 500 * time.Millisecond
	// maxNamespaces keeps the facts within the size that a hub takes.
	maxNamespaces = 500
)

type quantities = map[string]resource.Quantity

type node struct {
	Spec struct {
		Unschedulable bool               `json:"unschedulable"`
		Taints        []events.NodeTaint `json:"taints"`
	} `json:"spec"`
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Status struct {
		Capacity    quantities                      `json:"capacity"`
		Allocatable quantities                      `json:"allocatable"`
		Conditions  []struct{ Type, Status string } `json:"conditions"`
		NodeInfo    struct {
			KubeletVersion string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`

	// These are all that is kept of Metadata.
	labels  nodeLabels
	virtual bool
}

// usable reports whether a node can take new pods.
func (n *node) usable() bool {
	return !n.Spec.Unschedulable && !slices.ContainsFunc(n.Status.Conditions, func(c struct{ Type, Status string }) bool {
		return c.Type == "Ready" && c.Status != "True"
	})
}

// collector holds a few numbers for each node and pod, and no objects.
type collector struct {
	changed wake.Signal

	mu    sync.Mutex
	nodes map[events.Key]node
	usage usage
	// namespaces holds those that are not being deleted.
	namespaces map[events.Key]bool
}

// Run calls report with the cluster's facts, first when they are complete and
// then whenever they change, until ctx ends. It shares its watch of all pods with pods.
func Run(ctx context.Context, client *kube.Client, catalog *kube.Catalog, withNamespaces bool, pods kube.Handler, report func(events.Facts)) {
	c := &collector{changed: wake.New(), nodes: map[events.Key]node{}, usage: newUsage(), namespaces: map[events.Key]bool{}}
	var watches sync.WaitGroup
	defer watches.Wait()
	var lists []wake.Signal
	follow := func(scope kube.Scope, set func(kube.Item), keep func(map[events.Key]bool), others ...kube.Handler) {
		listed := wake.New()
		lists = append(lists, listed)
		watches.Go(func() { client.Follow(ctx, scope, c.handler(listed, set, keep, others)) })
	}
	follow(kube.Scope{Resource: kube.Nodes}, c.setNode, keepOnly(c.nodes))
	follow(kube.Scope{Resource: kube.Pods}, c.usage.set, c.usage.keep, pods)
	if withNamespaces {
		follow(kube.Scope{Resource: kube.Namespaces, MetadataOnly: true}, c.setNamespace, keepOnly(c.namespaces))
	}
	for _, listed := range lists {
		listed.Wait(ctx)
	}

	var last events.Facts
	for ctx.Err() == nil {
		facts := c.sum()
		facts.Kubernetes, facts.Healthy = probe(ctx, client, catalog, last.Kubernetes)
		if ctx.Err() == nil && !equality.Semantic.DeepEqual(facts, last) {
			last = facts
			report(facts)
		}
		select {
		case <-ctx.Done():
		case <-time.After(probeEvery):
		case <-c.changed:
			kube.Sleep(ctx, gather)
		}
	}
}

// probe returns the server's version, or the known one if it does not answer, and whether it is ready.
func probe(ctx context.Context, client *kube.Client, catalog *kube.Catalog, known string) (string, bool) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	kubernetes, err := catalog.Version(ctx)
	if err != nil {
		return known, false
	}
	return kubernetes, client.Ready(ctx) == nil
}

func (c *collector) handler(listed wake.Signal, set func(kube.Item), keep func(map[events.Key]bool), others []kube.Handler) kube.Handler {
	return kube.Handler{
		Item: func(item kube.Item) {
			for _, other := range others {
				other.Item(item)
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			set(item)
			c.changed.Send()
		},
		Listed: func(keys map[events.Key]bool, err error) {
			for _, other := range others {
				other.Listed(keys, err)
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			if err == nil {
				keep(keys)
			}
			listed.Send()
		},
	}
}

func (c *collector) setNode(item kube.Item) {
	var n node
	if item.Gone || json.Unmarshal(item.JSON, &n) != nil {
		delete(c.nodes, item.Key)
		return
	}
	n.labels, n.virtual = labelsOf(item.Key.Name(), n.Metadata.Labels), virtual(n.Metadata.Labels, n.Status.NodeInfo.KubeletVersion)
	n.Metadata.Labels = nil
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint events.NodeTaint) bool { return taint.Effect == "PreferNoSchedule" })
	c.nodes[item.Key] = n
}

func (c *collector) setNamespace(item kube.Item) {
	if item.Gone || item.DeletionTimestamp != "" {
		delete(c.namespaces, item.Key)
	} else {
		c.namespaces[item.Key] = true
	}
}

func keepOnly[V any](known map[events.Key]V) func(map[events.Key]bool) {
	return func(listed map[events.Key]bool) {
		maps.DeleteFunc(known, func(key events.Key, _ V) bool { return !listed[key] })
	}
}

func (c *collector) sum() events.Facts {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A cluster with no nodes has none of these two, which differs from not knowing.
	zero := quantities{"cpu": {Format: resource.DecimalSI}, "memory": {Format: resource.BinarySI}}
	facts := events.Facts{
		Agent:        version.Release,
		Properties:   map[string]string{cluster.PropertyNodeCount: strconv.Itoa(len(c.nodes))},
		NodeVersions: map[string]int{},
		Capacity:     maps.Clone(zero), Allocatable: maps.Clone(zero), Available: quantities{},
	}
	var usable []vacancy
	used := quantities{}
	for _, key := range slices.Sorted(maps.Keys(c.nodes)) {
		n := c.nodes[key]
		if n.usable() {
			requested := c.usage.byNode[unique.Make(key.Name())]
			usable = append(usable, vacancy{n.labels, n.Spec.Taints, freeOn(n.Status.Allocatable, requested)})
			add(facts.Capacity, n.Status.Capacity)
			add(facts.Allocatable, n.Status.Allocatable)
			add(used, requested)
		}
		if kubelet := n.Status.NodeInfo.KubeletVersion; kubelet != "" && !n.virtual {
			facts.NodeVersions[kubelet]++
		}
	}
	facts.Properties[cluster.PropertyUsableNodeCount] = strconv.Itoa(len(usable))
	facts.Nodes = describeRoom(usable)
	for name, allocatable := range facts.Allocatable {
		free := allocatable.DeepCopy()
		free.Sub(used[name])
		if free.Sign() < 0 {
			free.Set(0)
		}
		facts.Available[name] = free
	}
	for _, key := range slices.Sorted(maps.Keys(c.namespaces))[:min(len(c.namespaces), maxNamespaces)] {
		facts.Namespaces = append(facts.Namespaces, key.Name())
	}
	facts.MoreNamespaces = len(c.namespaces) > maxNamespaces
	return facts
}

func add(sums, more quantities) {
	for name, quantity := range more {
		sum := sums[name].DeepCopy()
		sum.Add(quantity)
		sums[name] = sum
	}
}
