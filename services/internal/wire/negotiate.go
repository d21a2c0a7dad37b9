package wire

import (
	"fmt"
	"slices"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Protocols lists the versions of this protocol that this release speaks. One
// stays for at least two minor releases after the next appears.
var Protocols = []int{1}

// window is how many minor releases apart a hub and an agent may be.
const window = 2

// Negotiate returns the newest protocol that a hub and an agent both speak. The
// error says which of the two to upgrade.
func Negotiate(hubRelease string, hubProtocols []int, hello *Hello) (int, error) {
	hub, err := utilversion.ParseSemantic(hubRelease)
	if err != nil {
		return 0, fmt.Errorf("the hub's release: %w", err)
	}
	agent, err := utilversion.ParseSemantic(hello.Release)
	if err != nil || len(hello.Release) > 64 {
		return 0, fmt.Errorf("the agent's release %.64q is not vMAJOR.MINOR.PATCH; install a released agent", hello.Release)
	}
	step := fmt.Sprintf("upgrade the agent to v%s", hub)
	if hub.LessThan(agent) {
		step = fmt.Sprintf("upgrade the hub, or go back to agent v%s", hub)
	}
	if hub.Major() != agent.Major() || max(hub.Minor(), agent.Minor())-min(hub.Minor(), agent.Minor()) > window {
		return 0, fmt.Errorf("agent v%s and hub v%s are more than %d minor releases apart, so the cluster gets no new work; %s", agent, hub, window, step)
	}
	best := 0
	for _, protocol := range hubProtocols {
		if slices.Contains(hello.Protocols, protocol) {
			best = max(best, protocol)
		}
	}
	if best == 0 {
		return 0, fmt.Errorf("agent v%s and hub v%s share no protocol, so the cluster gets no new work; %s", agent, hub, step)
	}
	return best, nil
}
