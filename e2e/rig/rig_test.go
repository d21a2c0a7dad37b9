package rig_test

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestClusterKeepsObjectsAcrossAnUpgrade(t *testing.T) {
	ctx := t.Context()
	old := rig.Must(rig.OldAPIServer())(t)
	c := rig.Must(rig.ForTest(t).Cluster(ctx, "east", rig.ClusterOptions{APIServer: old}))(t)
	rig.Must(c.Kubectl(ctx, "create", "namespace", "kept"))(t)
	before := rig.Must(c.Client.Discovery().ServerVersion())(t)

	rig.Check(t, c.Restart(ctx, ""))

	if after := rig.Must(c.Client.Discovery().ServerVersion())(t); after.Minor == before.Minor {
		t.Errorf("the version is still %s", after)
	}
	rig.Must(c.Kubectl(ctx, "get", "namespace", "kept"))(t)
}

func TestMissingToolSaysHowToGetIt(t *testing.T) {
	if _, err := rig.Tool("no-such-tool"); err == nil || !strings.Contains(err.Error(), "make e2e") {
		t.Errorf("got %v", err)
	}
}
