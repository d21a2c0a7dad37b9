package bundletest

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func TestARevokedAuthorsBundleTakesNothingNew(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	f.run(0, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", "apply -f -")
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	f.as("dana", "system:masters").apply(teamBundle)
	f.run(0, "", "revoke dana")
	f.git.Commit("More", files{"b.yaml": configMap("b", "1")})
	f.run(1, "", "fetch shop/app", `"dana" was revoked`)

	// A new certificate does not revive what the old one wrote.
	dana := f.as("dana", "system:masters")
	f.run(1, "", "fetch shop/app", `"dana" was revoked`)
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a Namespace/shop")
	dana.run(0, teamBundle, "apply -f -")
	dana.run(0, "", "fetch shop/app --wait")
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a ConfigMap/shop/b Namespace/shop")
}

func TestImpersonationHidesNoAuthor(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	dana := f.as("dana", "system:masters")
	kubeconfig, err := clientcmd.LoadFromFile(dana.kubeconfig)
	f.must(err)
	for _, user := range kubeconfig.AuthInfos {
		user.Impersonate, user.ImpersonateGroups = "someone", []string{"system:masters"}
	}
	f.must(clientcmd.WriteToFile(*kubeconfig, dana.kubeconfig))
	config, err := clientcmd.BuildConfigFromFlags("", dana.kubeconfig)
	f.must(err)

	// A single write, a batch and a command each take their own way to the log.
	_, err = typedcore.NewForConfigOrDie(config).Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{})
	f.must(err)
	dana.run(0, teamBundle, "apply -f - --id first")
	dana.run(0, "", "rollout pause shop/app")
	f.run(0, "", "log --author dana", "Namespace/shop", "Bundle", "paused")
	if log := f.run(0, "", "log --author someone -o json"); strings.Contains(log, "specversion") {
		t.Errorf("under the name that she went by, the log has:\n%s", log)
	}
	dana.run(1, strings.Replace(teamBundle, "$GIT", "$GIT/other", 1), "apply -f - --id first", "other content")

	f.run(0, "", "revoke dana")
	f.git.Commit("More", files{"b.yaml": configMap("b", "1")})
	f.run(1, "", "fetch shop/app", `"dana" was revoked`)
}
