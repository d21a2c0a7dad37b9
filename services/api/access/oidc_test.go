package access_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	"gopkg.in/go-jose/go-jose.v2/jwt"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// startProvider serves the discovery document and the public half of key.
func startProvider(t *testing.T, key *ecdsa.PrivateKey) access.OIDC {
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(struct {
			jose.JSONWebKeySet
			Issuer  string `json:"issuer"`
			KeysURL string `json:"jwks_uri"`
		}{jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: "ES256"}}}, "https://" + r.Host, "https://" + r.Host + "/keys"})
	}))
	t.Cleanup(provider.Close)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	return access.OIDC{IssuerURL: provider.URL, ClientID: "pennant", CAFile: ca}
}

func TestOIDC(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	provider := startProvider(t, key)
	h := hubtest.StartWith(t, hub.Options{OIDC: provider, Services: []string{"api"}})
	connect(t, h.Kubeconfig).mustApply(t, role("", "all", everything),
		binding("default", "group", "ClusterRole/all", "Group/oidc:shop"), binding("", "certificate", "ClusterRole/all", "User/alice"))

	signIn := func(key *ecdsa.PrivateKey, audience string, lifetime time.Duration) *user {
		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))(t)
		token := must(jwt.Signed(signer).Claims(jwt.Claims{
			Issuer: provider.IssuerURL, Subject: "alice", Audience: jwt.Audience{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(lifetime)),
		}).Claims(map[string]any{"groups": []string{"shop", "system:masters"}}).CompactSerialize())(t)
		kubeconfig, path := must(clientcmd.LoadFromFile(h.Kubeconfig))(t), filepath.Join(t.TempDir(), "kubeconfig")
		for name := range kubeconfig.AuthInfos {
			kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
		}
		check(t, clientcmd.WriteToFile(*kubeconfig, path))
		return connect(t, path)
	}
	alice := signIn(key, "pennant", time.Hour)
	// The hub fetches the provider's keys in the background.
	for deadline := time.Now().Add(time.Minute); alice.listConfigMaps(t, "default") != nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	alice.mustApply(t, configMap("default", "mine"))
	refused(t, alice.apply(t, namespace("mine")), `User "oidc:alice"`)

	admin := connect(t, h.Kubeconfig)
	must(admin.run(t, "", "revoke", "oidc:alice"))(t)
	refused(t, signIn(key, "pennant", time.Hour).listConfigMaps(t, "default"), "Unauthorized")
	must(admin.run(t, "", "revoke", "oidc:alice", "--undo"))(t)
	check(t, alice.listConfigMaps(t, "default"))

	otherKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	for _, stranger := range []*user{signIn(otherKey, "pennant", time.Hour), signIn(key, "another", time.Hour), signIn(key, "pennant", -time.Hour)} {
		refused(t, stranger.listConfigMaps(t, "default"), "Unauthorized")
	}
	_, err := access.OIDC{ClientID: "pennant"}.Authenticators(t.Context())
	refused(t, err, "--oidc-issuer-url")
}
