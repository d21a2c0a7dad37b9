// Package shares is the arithmetic of dividing replicas over clusters. It knows
// nothing of the fleet: the scheduler says what each cluster has and can take.
package shares

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Unlimited is the Room of a cluster whose room is not counted.
const Unlimited = math.MaxInt32

// Cluster is what a division needs to know of one cluster.
type Cluster struct {
	Name string
	// Weight is for Weighted.
	Weight int32
	// Has is the share that the cluster starts from, and Room how many more it can take.
	Has, Room int32
	// Silent is set if the cluster cannot be reached. It gives up replicas only when the total falls.
	Silent bool
}

// Request is one workload to divide.
type Request struct {
	// Workload names it, so that a tie does not favour the same cluster for every workload.
	Workload      string
	Division      placement.Division
	Replicas      int32
	MinPerCluster int32
	Clusters      []Cluster
}

// Divide returns each cluster's share, in the order of the request. They add up
// to less than the replicas only if no cluster has room for more.
func Divide(req Request) []int32 {
	clusters, had := slices.Clone(req.Clusters), int64(0)
	for _, c := range clusters {
		had += int64(c.Has)
	}
	ranks := rank(req.Workload, len(clusters), func(i int) string { return clusters[i].Name })
	if had > int64(req.Replicas) {
		// To shrink is to divide the new total within the present shares.
		for i, c := range clusters {
			clusters[i].Has, clusters[i].Room = 0, c.Has
		}
		had = 0
	}
	shares := grow(req, clusters, ranks, int64(req.Replicas)-had)
	meetMinimum(req, ranks, shares)
	return shares
}

// rank orders clusters by a hash of the workload and their names, and returns the place of each.
func rank(workload string, n int, name func(int) string) []int {
	hashes, order := make([]uint64, n), make([]int, n)
	for i := range n {
		sum := sha256.Sum256([]byte(workload + "\x00" + name(i)))
		hashes[i], order[i] = binary.BigEndian.Uint64(sum[:]), i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(hashes[a], hashes[b]), cmp.Compare(name(a), name(b))) })
	ranks := make([]int, n)
	for place, i := range order {
		ranks[i] = place
	}
	return ranks
}

// grow adds up to n replicas to what the clusters have.
func grow(req Request, clusters []Cluster, ranks []int, n int64) []int32 {
	claims := make([]claim, len(clusters))
	for i, c := range clusters {
		claims[i] = claim{count: int64(c.Has), limit: min(int64(req.MinPerCluster), c.most()), weight: 1, rank: ranks[i]}
		if req.Division == placement.Weighted && c.Weight == 0 {
			claims[i].limit = 0
		}
	}
	n = apportion(claims, n)

	// Capacity and Packed divide only what is added, so their claims leave out what a cluster has.
	base := make([]int64, len(clusters))
	for i, c := range clusters {
		if req.Division == placement.Weighted {
			claims[i].weight, claims[i].limit = int64(c.Weight), c.most()
		} else {
			base[i] = int64(c.Has)
			claims[i].count, claims[i].weight, claims[i].limit = claims[i].count-base[i], int64(c.Room), int64(c.Room)
		}
	}
	if req.Division == placement.Packed {
		pack(clusters, claims, n)
	}
	n = apportion(claims, n)
	if n > 0 {
		// Only clusters without a weight still have room, as when they keep what they had.
		for i := range claims {
			claims[i].weight = 1
		}
		apportion(claims, n)
	}
	shares := make([]int32, len(clusters))
	for i := range claims {
		shares[i] = int32(base[i] + claims[i].count)
	}
	return shares
}

func (c Cluster) most() int64 { return min(int64(c.Has)+int64(c.Room), math.MaxInt32) }

// pack closes every claim but the fewest that have room for n. Clusters that have replicas come
// first and silent ones without any last. Among equals the roomiest comes first.
func pack(clusters []Cluster, claims []claim, n int64) {
	order := make([]int, len(clusters))
	for i := range order {
		order[i] = i
	}
	precedence := func(c Cluster) int {
		switch {
		case c.Has > 0:
			return 0
		case !c.Silent:
			return 1
		}
		return 2
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := clusters[i], clusters[j]
		return cmp.Or(cmp.Compare(precedence(a), precedence(b)), cmp.Compare(b.Room, a.Room), cmp.Compare(claims[i].rank, claims[j].rank))
	})
	for _, i := range order {
		if n <= 0 {
			claims[i].limit = claims[i].count
		}
		n -= claims[i].limit - claims[i].count
	}
}

// meetMinimum moves replicas from the largest shares to clusters that are below the minimum and have room.
func meetMinimum(req Request, ranks []int, shares []int32) {
	least := int64(req.MinPerCluster)
	takers, givers := make([]claim, len(shares)), make([]claim, len(shares))
	var wanted, spare int64
	for i, c := range req.Clusters {
		switch share := int64(shares[i]); {
		case c.Silent:
		case share > least:
			givers[i], spare = claim{limit: share - least, weight: 1, rank: ranks[i]}, spare+share-least
		case req.Division != placement.Weighted || c.Weight > 0:
			takers[i] = claim{count: share, limit: min(least, c.most()), weight: 1, rank: ranks[i]}
			wanted += takers[i].limit - share
		}
	}
	moved := min(wanted, spare)
	if moved == 0 {
		return
	}
	apportion(takers, moved)
	apportion(givers, spare-moved) // What they keep is spread evenly, so the largest give.
	for i := range shares {
		if takers[i].weight > 0 {
			shares[i] = int32(takers[i].count)
		} else if givers[i].weight > 0 {
			shares[i] = int32(least + givers[i].count)
		}
	}
}

// Part is one cluster's part in a number that goes with a workload's replicas.
type Part struct {
	Name string
	// Share is its share of the replicas, and Least the least that it gets, even if that passes the total.
	Share, Least int32
}

// Follow divides a number in proportion to the shares of a workload's replicas.
func Follow(workload string, total int32, parts []Part) []int32 {
	ranks := rank(workload, len(parts), func(i int) string { return parts[i].Name })
	claims, n := make([]claim, len(parts)), int64(total)
	for i, part := range parts {
		claims[i] = claim{count: int64(part.Least), limit: Unlimited, weight: int64(part.Share), rank: ranks[i]}
		n -= int64(part.Least)
	}
	apportion(claims, n)
	counts := make([]int32, len(parts))
	for i := range claims {
		counts[i] = int32(claims[i].count)
	}
	return counts
}
