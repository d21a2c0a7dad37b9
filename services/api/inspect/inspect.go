// Package inspect is the hub's side of reading members: each member's Kubernetes
// API under a path of its own, and the list of a placement's pods.
//
// It checks the user's rights, keeps to limits, and puts each use on record. Any api
// replica can ask any agent, so it needs no members service in the process.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/relay"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// firstAgent is the first release whose agent serves reads.
const firstAgent = "v0.2.0"

// Service serves reads of members on one api replica.
type Service struct {
	runner   *runner.Runner
	fleet    *nats.Conn
	policy   *access.Policy
	limits   *limits
	recorder *recorder
	// asking bounds the clusters that are being asked for their pods.
	asking *semaphore.Weighted
}

// New returns a service that asks agents on the connection to the fleet's account.
func New(r *runner.Runner, fleet *nats.Conn, policy *access.Policy) *Service {
	return &Service{runner: r, fleet: fleet, policy: policy, limits: newLimits(), recorder: newRecorder(r), asking: semaphore.NewWeighted(maxAsking)}
}

// Routes returns what the API is to serve.
func (s *Service) Routes() []rpc.Route {
	return []rpc.Route{rpc.Prefix(pods.MembersPath, s.serveMember), pods.List.Answer(s.listPods)}
}

// Run writes users' reads to the log until ctx ends.
func (s *Service) Run(ctx context.Context) error { return s.recorder.run(ctx) }

// view calls read with a state that holds every acknowledged grant and revocation.
func (s *Service) view(ctx context.Context, read func(*state.State) error) (err error) {
	if err := s.runner.View(ctx, func(st *state.State) { err = read(st) }); err != nil {
		return apierrors.NewServiceUnavailable("the hub cannot read its policy: " + err.Error())
	}
	return err
}

// agentOf returns a cluster's agent, or why it is no use to ask it.
func agentOf(st *state.State, cluster string) (wire.Agent, error) {
	agent := wire.Agent{Cluster: cluster, Key: facts.Of(st).Identities.Agents[cluster].Key}
	c, err := query.FindCluster(st, cluster)
	switch {
	case err != nil:
	case c.Joined.IsZero() || agent.Key == "":
		err = errors.New("no agent has joined")
	case !c.Lost.IsZero():
		err = fmt.Errorf("its agent has been silent since %s", c.Lost.UTC().Format(time.RFC3339))
	case version.Compare(c.Facts.Agent, firstAgent) < 0 && !version.SameMinor(c.Facts.Agent, firstAgent):
		err = fmt.Errorf("its agent is %s, and reading pods and logs needs %s or later", c.Facts.Agent, firstAgent)
	}
	return agent, err
}

// ask sends a read to a cluster's agent. Its errors do not name the cluster.
func (s *Service) ask(ctx context.Context, cluster string, read wire.Read) (_ *http.Response, err error) {
	var agent wire.Agent
	s.runner.Read(func(st *state.State) { agent, err = agentOf(st, cluster) })
	if err != nil {
		return nil, err
	}
	return relay.Open(ctx, s.fleet, agent, read)
}
