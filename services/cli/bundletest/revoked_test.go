package bundletest

import "testing"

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
