package agent_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestARunningAgentMendsItsMember(t *testing.T) {
	f := startFleet(t, "namespace")
	const (
		value = "get -n shop configmap/a -o jsonpath={.data.k}"
		wait  = "wait --timeout=2m --for=condition=ClusterResourcePlacementAvailable crp/shop"
	)
	edit := func(to string) {
		f.publish(in("shop", configMap("a", "k: "+to)))
		f.shows(f.east.Kubectl, value, to)
	}
	// restart shows that the agent has its key, and still knows that it created an object.
	restart := func(created string) {
		f.shows(f.east.Kubectl, "get -n pennant-system secrets -o name", "pennant-identity", "pennant-state-")
		f.kubectl(f.hub.API, wait)
		f.agent.Kill()
		f.agent = rig.Must(f.agent.Again())(f)
		f.kubectl(f.hub.API, "delete -n shop configmap/"+created)
		f.shows(f.east.Kubectl, "get -n shop configmap/"+created, "NotFound")
	}
	f.publish(in("shop", namespace), placementOf("shop", ""), in("shop", configMap("a", "k: old")),
		in("shop", configMap("dropped", "k: v")), in("shop", configMap("first", "k: v")), in("shop", configMap("second", "k: v")))
	f.kubectl(f.hub.API, wait)

	t.Run("restored from a backup", func(t *testing.T) {
		f.T = t
		restore := rig.Must(f.rig.BackUpEtcd(t.Context(), f.east))(t)
		f.kubectl(f.hub.API, "delete -n shop configmap/dropped")
		f.publish(in("shop", configMap("added", "k: v")))
		f.shows(f.east.Kubectl, "get -n shop configmap/dropped", "NotFound")
		edit("new")
		// The member's versions must be well past the backup's, or its own writes soon make up the difference.
		var noise string
		for i := range 150 {
			noise += "---\n" + in("default", configMap(fmt.Sprint("noise", i), "k: v")) + "\n"
		}
		rig.Must(f.east.Apply(t.Context(), noise))(t)
		edit("newest")
		f.kubectl(f.hub.API, wait)

		rig.Check(t, restore())

		f.shows(f.east.Kubectl, "get -n default configmap/noise0", "NotFound")
		f.shows(f.east.Kubectl, value, "newest")
		f.shows(f.east.Kubectl, "get -n shop configmaps -o name", "added")
		f.shows(f.east.Kubectl, "get -n shop configmap/dropped", "NotFound")
		f.kubectl(f.east.API, `patch -n shop configmap/a -p {"data":{"k":"drifted"}}`)
		f.shows(f.east.Kubectl, value, "newest")
		restart("added")
	})

	t.Run("its namespace deleted", func(t *testing.T) {
		f.T = t
		f.kubectl(f.east.API, "delete namespace/pennant-system")
		restart("first")
	})

	t.Run("its Secrets deleted", func(t *testing.T) {
		f.T = t
		f.kubectl(f.east.API, "delete -n pennant-system secrets --all --wait=false")
		rig.Eventually(t, func() error {
			_, err := f.east.Kubectl(t.Context(), "get", "-n", "pennant-system", "secret/pennant-identity")
			return err
		})
		edit("last") // Its report waits for the store.
		restart("second")
	})
}
