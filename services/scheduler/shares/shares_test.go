package shares

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

// request describes clusters by position. A list that is left out means weights of 1, no limit of room, and no replicas so far.
func request(division placement.Division, replicas int32, n int, weights, room, has []int32) Request {
	req := Request{Workload: "web", Division: division, Replicas: replicas}
	for i := range n {
		c := Cluster{Name: fmt.Sprint("c", i), Weight: 1, Room: Unlimited}
		if weights != nil {
			c.Weight = weights[i]
		}
		if room != nil {
			c.Room = room[i]
		}
		if has != nil {
			c.Has = has[i]
		}
		req.Clusters = append(req.Clusters, c)
	}
	return req
}

func TestDivide(t *testing.T) {
	type n = []int32
	for _, c := range []struct {
		name                     string
		division                 placement.Division
		replicas, least          int32
		weights, room, has, want n
	}{
		{name: "equal weights", division: placement.Weighted, replicas: 12, want: n{4, 4, 4}},
		{name: "the heaviest gets what is over", division: placement.Weighted, replicas: 13, weights: n{3, 2, 1}, want: n{7, 4, 2}},
		{name: "no weight, no replicas", division: placement.Weighted, replicas: 2, weights: n{1, 0}, want: n{2, 0}},
		{name: "growth goes to who is behind", division: placement.Weighted, replicas: 15, has: n{6, 6, 0}, want: n{6, 6, 3}},
		{name: "who is ahead shrinks first", division: placement.Weighted, replicas: 9, has: n{8, 3, 1}, want: n{5, 3, 1}},
		{name: "a cluster that lost its weight shrinks first", division: placement.Weighted, replicas: 5, weights: n{1, 0}, room: n{9, 0}, has: n{4, 4}, want: n{4, 1}},
		{name: "the largest count", division: placement.Weighted, replicas: math.MaxInt32, weights: n{math.MaxInt32 - 1, 1}, want: n{math.MaxInt32 - 1, 1}},
		{name: "by room", division: placement.Capacity, replicas: 12, room: n{6, 8, 10}, want: n{3, 4, 5}},
		{name: "only the increase goes by room", division: placement.Capacity, replicas: 24, room: n{10, 10, 10}, has: n{2, 4, 6}, want: n{6, 8, 10}},
		{name: "shrinking keeps the proportions", division: placement.Capacity, replicas: 6, room: n{1, 1, 1}, has: n{2, 4, 6}, want: n{1, 2, 3}},
		{name: "what fits is placed", division: placement.Capacity, replicas: 12, room: n{3, 3, 3}, want: n{3, 3, 3}},
		{name: "the same count moves nothing", division: placement.Capacity, replicas: 6, room: n{0, 90}, has: n{6, 0}, want: n{6, 0}},
		{name: "the two roomiest", division: placement.Packed, replicas: 12, room: n{6, 8, 10}, want: n{0, 5, 7}},
		{name: "holders before a roomier cluster", division: placement.Packed, replicas: 24, room: n{6, 6, 20}, has: n{4, 8, 0}, want: n{10, 14, 0}},
		{name: "shrinking empties the smaller", division: placement.Packed, replicas: 6, room: n{1, 1, 1}, has: n{4, 8, 0}, want: n{0, 6, 0}},
		{name: "a minimum comes before weights", division: placement.Weighted, replicas: 10, least: 2, weights: n{50, 1, 1}, want: n{6, 2, 2}},
		{name: "a minimum comes before packing", division: placement.Packed, replicas: 10, least: 1, room: n{5, 20, 0}, want: n{1, 9, 0}},
		{name: "the largest gives a newcomer its minimum", division: placement.Capacity, replicas: 12, least: 2, room: n{5, 5, 5}, has: n{8, 4, 0}, want: n{6, 4, 2}},
	} {
		req := request(c.division, c.replicas, len(c.want), c.weights, c.room, c.has)
		req.MinPerCluster = c.least
		if got := Divide(req); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestTiesFavourNoCluster(t *testing.T) {
	req, extras := request(placement.Weighted, 7, 4, []int32{2, 1, 1, 1}, nil, nil), make([]int, 4)
	for i := range 300 {
		req.Workload = fmt.Sprint("web-", i)
		got := Divide(req)
		if got[0] != 3 || !slices.Equal(slices.Sorted(slices.Values(got[1:])), []int32{1, 1, 2}) {
			t.Fatalf("got %v", got)
		}
		extras[slices.Index(got, 2)]++
	}
	if slices.Min(extras[1:]) < 70 {
		t.Errorf("of 300 ties, the clusters won %v", extras[1:])
	}
}

var anyRequest = rapid.Custom(func(t *rapid.T) Request {
	most := rapid.SampledFrom([]int32{3, 20, 5000}).Draw(t, "scale")
	req := Request{
		Workload: rapid.StringMatching("[a-z]").Draw(t, "workload"), Replicas: rapid.Int32Range(0, 4*most).Draw(t, "replicas"),
		Division:      rapid.SampledFrom([]placement.Division{placement.Weighted, placement.Capacity, placement.Packed}).Draw(t, "division"),
		MinPerCluster: rapid.Int32Range(0, 3).Draw(t, "minimum"),
	}
	for i := range rapid.IntRange(0, 8).Draw(t, "clusters") {
		req.Clusters = append(req.Clusters, Cluster{
			Name: fmt.Sprint("c", i), Weight: rapid.Int32Range(0, 5).Draw(t, "weight"),
			Has: rapid.Int32Range(0, most).Draw(t, "has"), Room: rapid.Int32Range(0, most).Draw(t, "room"),
		})
	}
	return req
})

func byName(req Request) map[string]int32 {
	shares := map[string]int32{}
	for i, share := range Divide(req) {
		shares[req.Clusters[i].Name] = share
	}
	return shares
}

// settled returns the request that follows once the clusters have their shares.
func settled(req Request) Request {
	shares := Divide(req)
	req.Clusters = slices.Clone(req.Clusters)
	for i, share := range shares {
		c := &req.Clusters[i]
		c.Has, c.Room = share, c.Has+c.Room-share
	}
	return req
}

func TestSharesAddUpAndStayWithinRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := anyRequest.Draw(t, "request")
		var sum, room int32
		for i, share := range Divide(req) {
			c := req.Clusters[i]
			if share < 0 || share > c.Has+c.Room {
				t.Fatalf("%s gets %d", c.Name, share)
			}
			sum, room = sum+share, room+c.Has+c.Room
		}
		if sum != min(req.Replicas, room) {
			t.Fatalf("the shares add up to %d, with room for %d", sum, room)
		}
	})
}

func TestOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := anyRequest.Draw(t, "request")
		shuffled := req
		shuffled.Clusters = rapid.Permutation(req.Clusters).Draw(t, "order")
		if a, b := byName(req), byName(shuffled); !maps.Equal(a, b) {
			t.Fatalf("got %v and %v", a, b)
		}
	})
}

func TestScalingMovesEveryShareOneWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := settled(anyRequest.Draw(t, "request"))
		change := rapid.Int32Range(-req.Replicas, 50).Draw(t, "change")
		req.Replicas += change
		for i, share := range Divide(req) {
			if had := req.Clusters[i].Has; change >= 0 && share < had || change <= 0 && share > had {
				t.Fatalf("a change of %d takes %s from %d to %d", change, req.Clusters[i].Name, had, share)
			}
		}
	})
}

func TestNobodyHasMoreThanTheMinimumWhileAnotherLacksIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := settled(anyRequest.Draw(t, "request"))
		lacks := func(c Cluster) bool {
			return c.Has < req.MinPerCluster && c.Room > 0 && (c.Weight > 0 || req.Division != placement.Weighted)
		}
		if slices.ContainsFunc(req.Clusters, lacks) && slices.ContainsFunc(req.Clusters, func(c Cluster) bool { return c.Has > req.MinPerCluster }) {
			t.Fatalf("got %+v", req.Clusters)
		}
	})
}

// The step that gives out most replicas at once must not change the result.
func TestApportioningAtOnceEqualsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var claims []claim
		for i := range rapid.IntRange(1, 6).Draw(t, "claims") {
			claims = append(claims, claim{
				count: rapid.Int64Range(0, 50).Draw(t, "count"), limit: rapid.Int64Range(0, 400).Draw(t, "limit"),
				weight: rapid.Int64Range(0, math.MaxInt32).Draw(t, "weight"), rank: i,
			})
		}
		singly, n := slices.Clone(claims), rapid.Int64Range(0, 1000).Draw(t, "n")
		apportion(claims, n)
		for range n {
			apportion(singly, 1)
		}
		if !slices.Equal(claims, singly) {
			t.Fatalf("got %v, and one by one %v", claims, singly)
		}
	})
}
