package agent_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestModel(t *testing.T) {
	for seed := uint64(100); seed < 103; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			agenttest.RunModel(t, cluster.Config, seed, 60)
		})
	}
}

func TestNoMistakeDeletesData(t *testing.T) {
	for seed := uint64(100); seed < 103; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			agenttest.RunMistakes(t, cluster.Config, seed, 25)
		})
	}
}
