package shares

import (
	"cmp"
	"container/heap"
	"math"
)

// claim is one cluster's part in an apportionment.
type claim struct {
	// count is what it has so far, and never passes limit.
	count, limit int64
	weight       int64
	// rank breaks ties, the lower first. No two claims have the same.
	rank int
}

func (c *claim) open() bool { return c.weight > 0 && c.count < c.limit }

// apportion gives out up to n more by Webster's method, and returns how many nobody
// could take. Each goes to the claim with the greatest weight ÷ (2 × count + 1).
func apportion(claims []claim, n int64) (left int64) {
	if n > 2*int64(len(claims)) {
		n -= apportionMost(claims, n)
	}
	var waiting queue
	for i := range claims {
		if claims[i].open() {
			waiting = append(waiting, &claims[i])
		}
	}
	heap.Init(&waiting)
	for ; n > 0 && len(waiting) > 0; n-- {
		waiting[0].count++
		if waiting[0].open() {
			heap.Fix(&waiting, 0)
		} else {
			heap.Pop(&waiting)
		}
	}
	return n
}

// apportionMost gives out in one step nearly all of n, so that the time does not grow with it, and
// returns how many. It stays one short for each claim, which leaves ties and rounding to exact arithmetic.
func apportionMost(claims []claim, n int64) (given int64) {
	countAt := func(c *claim, scale float64) int64 {
		return max(c.count, int64(min(float64(c.limit), math.Round(scale*float64(c.weight)))))
	}
	low, high := 0.0, float64(math.MaxUint32)
	for range 72 {
		scale, sum := (low+high)/2, int64(0)
		for i := range claims {
			sum += countAt(&claims[i], scale) - claims[i].count
		}
		if sum <= n {
			low = scale
		} else {
			high = scale
		}
	}
	for i := range claims {
		c := &claims[i]
		more := max(0, countAt(c, low)-1-c.count)
		c.count, given = c.count+more, given+more
	}
	return given
}

// queue is a heap of claims, the next to get one first.
type queue []*claim

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(c any)   { *q = append(*q, c.(*claim)) }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	return cmp.Or(cmp.Compare(b.weight*(2*a.count+1), a.weight*(2*b.count+1)), cmp.Compare(a.count, b.count), cmp.Compare(a.rank, b.rank)) < 0
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
