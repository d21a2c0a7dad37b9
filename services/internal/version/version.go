// Package version names the release that this binary is, and holds the one rule
// for which releases work together.
package version

import (
	"fmt"
	"regexp"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Release is vMAJOR.MINOR.PATCH, with -rc.N for a candidate. It is a variable
// so that a release build can set it with -ldflags.
var Release = "v0.2.0"

// Level is the highest feature level of the log that this release can read, and
// the one at which it starts a new log.
const Level = 2

// Window is how many minor releases apart two parts of a fleet may be, in
// either direction: a hub and an agent, or two processes of a hub.
const Window = 2

const number = `(0|[1-9][0-9]{0,8})`

var form = regexp.MustCompile(`^v` + number + `\.` + number + `\.` + number + `(-rc\.` + number + `)?$`)

// Parse reads a release's name, and refuses any other form of version.
func Parse(release string) (*utilversion.Version, error) {
	if !form.MatchString(release) {
		return nil, fmt.Errorf("the version %.64q is neither vMAJOR.MINOR.PATCH nor vMAJOR.MINOR.PATCH-rc.N", release)
	}
	return utilversion.ParseSemantic(release)
}

// Compatible reports whether two releases are within the window. What is not a
// release is compatible with nothing.
func Compatible(a, b string) bool { return within(Window, a, b) }

// SameMinor reports whether two releases must make the same decisions.
func SameMinor(a, b string) bool { return within(0, a, b) }

func within(minors uint, a, b string) bool {
	x, errX := Parse(a)
	y, errY := Parse(b)
	return errX == nil && errY == nil && x.Major() == y.Major() &&
		max(x.Minor(), y.Minor())-min(x.Minor(), y.Minor()) <= minors
}

// Compare orders releases, after whatever is not one.
func Compare(a, b string) int {
	x, errX := Parse(a)
	y, errY := Parse(b)
	switch {
	case errX != nil && errY != nil:
		return 0
	case errX != nil || errY == nil && x.LessThan(y):
		return -1
	case errY != nil || y.LessThan(x):
		return 1
	}
	return 0
}

// CheckAgent returns nil if a hub may give an agent work. Otherwise the error
// names the step to take.
func CheckAgent(hub, agent string) error {
	if _, err := Parse(agent); err != nil {
		return fmt.Errorf("agent: %w; install agent %s", err, hub)
	}
	if Compatible(hub, agent) {
		return nil
	}
	return fmt.Errorf("agent %s and hub %s are more than %d minor releases apart, so the cluster gets no new work; %s",
		agent, hub, Window, Step(hub, agent))
}

// Step says how to bring an agent and a hub together.
func Step(hub, agent string) string {
	if Compare(hub, agent) < 0 {
		return "upgrade the hub, or go back to agent " + hub
	}
	return "upgrade the agent to " + hub
}
