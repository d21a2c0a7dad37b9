package agent_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
)

func TestOwnedObjectsArePrunedLikeCreatedOnes(t *testing.T) {
	m := start(t)
	m.post(claims, "argocd-controller", claim("data"))
	all := []string{claim("data")}
	for _, name := range []string{"released", "pruned", "later", "abandoned"} {
		m.post(configMaps, "argocd-controller", configMap(name, "k: v"))
		all = append(all, configMap(name, "k: v"))
	}
	released, abandoned, data := m.uid(configMaps+"released"), m.uid(configMaps+"abandoned"), m.uid(claims+"data")
	m.applied(all...)
	m.applied(all[0], all[2], all[3], all[4])
	m.expectAlive(configMaps+"released", released)

	const own = "{ownAdopted: true, comparisonOption: FullComparison}"
	m.Assign("q", "", m.expand(all[4]))
	m.appliedWith(own, all[0], all[2], all[3], all[4])
	m.Send(m.Withdrawal("q", true))
	m.Await("q", events.PhaseRemoved)
	m.patch(configMaps+"later", "someone", "metadata: {annotations: {k8s.io/note: x}}")
	m.appliedWith(own, all[0], all[3], all[4])
	m.expectGone(configMaps + "pruned")
	m.expectNoDifference()

	// They stay Pennant's own without the setting, and across a restart. What holds data is still kept.
	m.applied(all[0], all[3], all[4])
	m.Restart()
	m.Withdraw("p")
	m.awaitKept("PersistentVolumeClaim/NS/data")
	m.expectGone(configMaps + "later")
	m.expectAlive(configMaps+"abandoned", abandoned)
	m.expectAlive(claims+"data", data)
}

func TestAFieldThatArgoCDWroteCanBeDropped(t *testing.T) {
	m := start(t)
	m.post(configMaps, "argocd-controller", configMap("a", "k: v, old: v"))
	m.place("", configMap("a", "k: v, old: v"))
	m.place("", configMap("a", "k: v"))
	m.expect(configMaps+"a", "/data", "map[k:v]")
}

func (f *fleet) movingIn() {
	const wait = "wait --timeout=1m --for=condition=ClusterResourcePlacementAvailable crp/moved"
	documents := []string{in("moved", namespace), in("moved", configMap("before", "k: v")), in("moved", configMap("after", "k: v"))}
	for _, document := range documents {
		rig.Must(f.east.Apply(f.Context(), "---\n"+document))(f)
	}
	f.publish(append(documents, placementOf("moved", ""))...)
	f.kubectl(f.hub.API, wait)
	f.kubectl(f.hub.API, "delete -n moved configmap/before")
	f.kubectl(f.hub.API, wait)

	f.kubectl(f.hub.API, `patch crp/moved --type merge -p {"spec":{"strategy":{"applyStrategy":{"ownAdopted":true}}}}`)
	f.kubectl(f.hub.API, wait)
	f.kubectl(f.hub.API, "delete -n moved configmap/after")

	f.shows(f.east.Kubectl, "get -n moved configmap/after", "NotFound")
	f.kubectl(f.east.API, "get -n moved configmap/before")
}
