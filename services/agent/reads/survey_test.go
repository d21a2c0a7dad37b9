package reads

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

func TestAListIsCutToTheLimitsAndCountsTheRest(t *testing.T) {
	const pods = 5000
	list := wire.PodList{Pods: slices.Repeat([]wire.Pod{{Message: strings.Repeat("x", maxMessage)}}, pods)}
	for limit, least := range map[int]int{-1: 0, 10: 10, 2 * pods: pods / 3} {
		read := &wire.PodsRead{Limit: limit}
		body, err := encode(list, read)
		var got wire.PodList
		if err != nil || json.Unmarshal(body, &got) != nil || len(body) > read.MaxBytes() {
			t.Fatalf("limit %d: %d bytes, %v", limit, len(body), err)
		}
		if n := len(got.Pods); n < least || n > max(limit, 0) || n+got.More != pods {
			t.Errorf("limit %d: %d pods and %d more", limit, n, got.More)
		}
	}
}
