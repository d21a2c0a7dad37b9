package pods

import "testing"

func TestTheChartsKeysAreRotatedWithoutARestartOfTheHub(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs five pods, and restarts three of them three times")
	}
	o := newOperator(t)
	o.addNATSImage()
	o.followNotes(o.Run(installHub+" --set nats.enabled=true", "NOTES"))
	const (
		asAdmin = " --kubeconfig admin.kubeconfig"
		upgrade = "helm upgrade pennant deploy/charts/pennant-hub --namespace pennant --reuse-values --set-file keys="
		hubPods = "kubectl --namespace pennant get pods -l app.kubernetes.io/component=hub -o jsonpath={..containerID}"
	)
	before := o.Run(hubPods, "containerd")
	o.Run("cp -r keys leaked\nkubectl create secret generic db --from-literal v=swordfish"+asAdmin, "created")
	for _, step := range []string{"start", "switch", "retire"} {
		o.Run("pennant rotate "+step+" --keys keys"+asAdmin, "the hub has not read step")
		o.Run(upgrade+"keys/keys.pem\nkubectl --namespace pennant rollout status statefulset/pennant-nats", "complete")
		// The step is not taken twice, and the kubelet updates a mounted Secret within two minutes.
		o.Run("while pennant rotate "+step+" --keys keys"+asAdmin+" | grep -E 'not read|other keys'; do sleep 5; done", "")
		o.Run("pennant user admin --group system:masters --keys keys --out admin.kubeconfig"+asAdmin, "wrote")
	}
	o.Run("pennant rotate status"+asAdmin+" | grep -c -v 'in use'", "^1\n$")
	o.Run("kubectl get secret db -o jsonpath={.data.v}"+asAdmin+" | base64 -d", "swordfish")
	o.Run(hubPods, "^"+before+"$")
	o.Run(upgrade+"leaked/keys.pem 2>&1 || true", "nor the next step of its rotation")
}
