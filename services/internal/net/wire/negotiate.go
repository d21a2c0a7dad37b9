package wire

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Protocols lists the versions of this protocol that this release speaks. One
// stays for at least two minor releases after the next appears.
var Protocols = []int{1}

// Negotiate returns the newest protocol that a hub and an agent both speak. The
// error says which of the two to upgrade.
func Negotiate(hubRelease string, hubProtocols []int, hello *Hello) (int, error) {
	if err := version.CheckAgent(hubRelease, hello.Release); err != nil {
		return 0, err
	}
	best := 0
	for _, protocol := range hubProtocols {
		if slices.Contains(hello.Protocols, protocol) {
			best = max(best, protocol)
		}
	}
	if best == 0 {
		return 0, fmt.Errorf("agent %s and hub %s share no protocol, so the cluster gets no new work; %s",
			hello.Release, hubRelease, version.Step(hubRelease, hello.Release))
	}
	return best, nil
}
