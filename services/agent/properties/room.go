package properties

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/room"
)

// These bounds keep the description of a cluster of any size within what a hub takes as facts.
const (
	maxLabelGroups = 48
	maxLabelBytes  = 8 << 10
	maxEntries     = 132
	maxRoomBytes   = 24 << 10
)

// nodeLabels shares its texts with those of other nodes.
type nodeLabels map[unique.Handle[string]]unique.Handle[string]

// labelsOf leaves out the labels that name the node itself.
func labelsOf(name string, all map[string]string) nodeLabels {
	labels := make(nodeLabels, len(all))
	for key, value := range all {
		if key != corev1.LabelHostname && value != name {
			labels[unique.Make(key)] = unique.Make(value)
		}
	}
	return labels
}

// amounts holds resources in the units of events.FreeNodes, and no zeros.
type amounts = map[string]int64

// vacancy is what one usable node has to offer.
type vacancy struct {
	labels nodeLabels
	taints []events.NodeTaint
	free   amounts
}

// freeOn rounds down, so that like nodes have equal amounts and a small pod changes nothing.
// Bytes keep five binary digits and the rest two decimal ones, so that round amounts stay exact.
func freeOn(allocatable, used quantities) amounts {
	free := amounts{}
	for name, quantity := range allocatable {
		n := room.AmountOf(name, quantity) - room.AmountOf(name, used[name])
		if n <= 0 {
			continue
		}
		n = min(n, events.MaxFree)
		step := int64(1)
		if name == "memory" || name == "ephemeral-storage" || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
			step <<= max(0, bits.Len64(uint64(n))-5)
		} else {
			for n/step >= 100 {
				step *= 10
			}
		}
		free[name] = n - n%step
	}
	return free
}

// describeRoom groups nodes. Where it has to be brief, it understates what is free.
func describeRoom(nodes []vacancy) (described []events.NodeGroup) {
	keys, classes := telling(nodes)
	type group struct {
		events.NodeGroup
		nodes []amounts
	}
	var groups []*group
	index := map[string]*group{}
	for i, n := range nodes {
		id := fmt.Sprint(classes[i], n.taints)
		if index[id] == nil {
			index[id] = &group{NodeGroup: events.NodeGroup{Labels: n.labels.only(keys), Taints: n.taints}}
			groups = append(groups, index[id])
		}
		index[id].nodes = append(index[id].nodes, n.free)
	}
	// If some groups do not fit, the smallest are left out.
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(len(b.nodes), len(a.nodes)) })
	size := 0
	for _, g := range groups {
		g.Free = summarize(g.nodes, max(1, maxEntries*len(g.nodes)/len(nodes)))
		text, _ := json.Marshal(g.NodeGroup) // Strings and numbers always encode.
		if size+len(text) < maxRoomBytes {
			size, described = size+len(text)+1, append(described, g.NodeGroup)
		}
	}
	return described
}

func (l nodeLabels) only(keys []unique.Handle[string]) map[string]string {
	labels := map[string]string{}
	for _, key := range keys {
		if value, has := l[key]; has {
			labels[key.Value()] = value.Value()
		}
	}
	return labels
}

// commonLabels are those that pods select nodes by most often, with the first to keep at the end.
var commonLabels = []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelArchStable, corev1.LabelOSStable}

// telling chooses as many labels as fit, and numbers the nodes so that those which agree
// on all of them have one number. It prefers common labels, and then short ones, since
// people write those and programs the long ones.
func telling(nodes []vacancy) (kept []unique.Handle[string], classes []int) {
	longest := map[unique.Handle[string]]int{}
	for _, n := range nodes {
		for key, value := range n.labels {
			longest[key] = max(longest[key], len(key.Value())+len(value.Value())+len(`"":"",`))
		}
	}
	candidates := slices.SortedFunc(maps.Keys(longest), func(a, b unique.Handle[string]) int {
		return cmp.Or(cmp.Compare(slices.Index(commonLabels, b.Value()), slices.Index(commonLabels, a.Value())),
			cmp.Compare(len(a.Value()), len(b.Value())), cmp.Compare(a.Value(), b.Value()))
	})
	classes = make([]int, len(nodes))
	size := 0
	for _, key := range candidates {
		type part struct {
			class int
			value unique.Handle[string]
		}
		numbers, finer := map[part]int{}, make([]int, len(nodes))
		for i, n := range nodes {
			p := part{classes[i], n.labels[key]}
			if _, known := numbers[p]; !known {
				numbers[p] = len(numbers)
			}
			finer[i] = numbers[p]
		}
		if len(numbers) <= maxLabelGroups && len(numbers)*(size+longest[key]) <= maxLabelBytes {
			kept, classes, size = append(kept, key), finer, size+longest[key]
		}
	}
	return kept, classes
}

// bucket is some nodes that are described by the least that any of them has.
type bucket struct {
	nodes []amounts
	least amounts
	// worst is the resource of which that description hides the greatest share, and loss is the share.
	worst string
	loss  float64
}

func newBucket(nodes []amounts, totals amounts) bucket {
	b := bucket{nodes: nodes, least: amounts{}}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		least, sum := nodes[0][name], int64(0)
		for _, n := range nodes {
			least, sum = min(least, n[name]), sum+n[name]
		}
		if least > 0 {
			b.least[name] = least
		}
		if loss := float64(sum-least*int64(len(nodes))) / float64(totals[name]); loss > b.loss {
			b.worst, b.loss = name, loss
		}
	}
	return b
}

// split parts the nodes at the mean of the worst resource.
func (b bucket) split() (low, high []amounts) {
	var sum int64
	for _, n := range b.nodes {
		sum += n[b.worst]
	}
	for _, n := range b.nodes {
		if n[b.worst] > sum/int64(len(b.nodes)) {
			high = append(high, n)
		} else {
			low = append(low, n)
		}
	}
	return low, high
}

// summarize describes nodes in at most so many entries, and exactly if that is enough.
func summarize(nodes []amounts, most int) (entries []events.FreeNodes) {
	totals := amounts{}
	for _, n := range nodes {
		for name, amount := range n {
			totals[name] += amount
		}
	}
	buckets := []bucket{newBucket(nodes, totals)}
	for {
		slices.SortStableFunc(buckets, func(a, b bucket) int { return cmp.Compare(b.loss, a.loss) })
		if len(buckets) == most || buckets[0].loss == 0 {
			break
		}
		low, high := buckets[0].split()
		buckets = append(buckets[1:], newBucket(low, totals), newBucket(high, totals))
	}
	for _, b := range buckets {
		entries = append(entries, events.FreeNodes{Nodes: len(b.nodes), Resources: b.least})
	}
	return entries
}
