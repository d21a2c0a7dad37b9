package version

import (
	"strings"
	"testing"
)

func TestParseTakesOnlyReleases(t *testing.T) {
	for _, good := range []string{Release, "v0.0.0", "v1.20.3", "v2.0.0-rc.11"} {
		if _, err := Parse(good); err != nil {
			t.Error(err)
		}
	}
	for _, bad := range []string{"", "1.2.3", "v1.2", "v01.2.3", "v1.2.3-beta.1", "v1.2.3-rc1", "v1.2.3-rc.01", "v1.2.3+build", " v1.2.3", "v1.2.3\n"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestWindow(t *testing.T) {
	for _, c := range []struct{ hub, agent, step string }{
		{"v0.5.0", "v0.3.9", ""},
		{"v0.5.0", "v0.7.0-rc.1", ""},
		{"v0.5.0", "v0.2.9", "upgrade the agent to v0.5.0"},
		{"v0.5.0", "v0.8.0", "upgrade the hub"},
		{"v1.0.0", "v2.0.0", "upgrade the hub"},
		{"v0.5.0", "latest", "install agent v0.5.0"},
	} {
		err := CheckAgent(c.hub, c.agent)
		if (err == nil) != (c.step == "") || err != nil && !strings.Contains(err.Error(), c.step) {
			t.Errorf("hub %s, agent %s: got %v, want the step %q", c.hub, c.agent, err, c.step)
		}
	}
}

func TestCompare(t *testing.T) {
	ordered := []string{"unknown", "v0.9.0", "v0.10.0-rc.2", "v0.10.0-rc.10", "v0.10.0"}
	for i, newer := range ordered[1:] {
		if older := ordered[i]; Compare(older, newer) != -1 || Compare(newer, older) != 1 || Compare(newer, newer) != 0 {
			t.Errorf("%s does not sort before %s", older, newer)
		}
	}
}
