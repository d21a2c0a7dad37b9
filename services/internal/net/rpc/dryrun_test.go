package rpc

import (
	"context"
	"slices"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// countingFold counts how often the fold was made to wait.
type countingFold struct{ reads int }

func (*countingFold) Sync(context.Context) error { return nil }

func (f *countingFold) Read(read func(*state.State)) {
	f.reads++
	read(state.New())
}

// touch does something to any cluster but the one named idle.
var touch = query.NewCommand(query.Command[string]{
	Name:  "touch",
	Needs: func(cluster string) []query.Permission { return []query.Permission{query.OnCluster("patch", cluster)} },
	Decide: func(_ *state.State, cluster string, _ time.Time) ([]events.Data, error) {
		if cluster == "idle" {
			return nil, nil
		}
		return []events.Data{&events.ClustersLost{Clusters: []string{cluster}}}, nil
	},
})

func TestADryRunHoldsTheFoldForOneCommandAtATime(t *testing.T) {
	authz := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetName() == "barred" {
			return authorizer.DecisionNoOpinion, "", nil
		}
		return authorizer.DecisionAllow, "", nil
	})
	var attempts []Attempt
	for _, cluster := range []string{`"east"`, `"idle"`, `"barred"`, `"west"`} {
		attempts = append(attempts, Attempt{Command: touch.Name, Request: []byte(cluster)})
	}
	fold := new(countingFold)
	works, err := dryRun(request.WithUser(t.Context(), &user.DefaultInfo{Name: "alice"}), fold, authz, attempts)
	if want := []bool{true, false, false, true}; err != nil || !slices.Equal(works, want) {
		t.Errorf("got %v and %v, want %v", works, err, want)
	}
	if fold.reads != 3 {
		t.Errorf("the three commands that are allowed took the state %d times", fold.reads)
	}
}
