package pods

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

// The cluster cannot even resolve the ingress's name, so the only way to it is the proxy.
func TestAnAgentJoinsThroughAProxyAndAnIngress(t *testing.T) {
	const host = "bus.fleet.invalid"
	o, ctx := newOperator(t), t.Context()
	websocket := porttest.One(t)
	hub := rig.Must(o.rig.Hub(ctx, "--bus-websocket-listen", websocket))(t)
	rig.Must(hub.Pennant(ctx, "join", "east", "--bus-url", "wss://"+host+":443", "--out", filepath.Join(o.Dir, "east.join")))(t)

	// The ingress ends TLS with a certificate of its own.
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: websocket})
	forward.Transport = &http.Transport{TLSClientConfig: rig.Must(rest.TLSConfigFor(rest.AnonymousClientConfig(hub.Config)))(t)}
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	rig.Check(t, err)
	ingress := httptest.NewUnstartedServer(forward)
	ingress.TLS = &tls.Config{Certificates: []tls.Certificate{rig.Must(tls.X509KeyPair(certificate, key))(t)}}
	ingress.StartTLS()
	t.Cleanup(ingress.Close)

	var open atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != host+":443" {
			t.Errorf("the proxy was asked for %s", r.Host)
		}
		if r.Host != host+":443" || !open.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		tunnel(w, ingress.Listener.Addr().String())
	}))
	t.Cleanup(proxy.Close)
	rig.Check(t, o.cluster.Reach(3128, proxy.Listener.Addr().String()))

	rig.Check(t, os.WriteFile(filepath.Join(o.Dir, "ca.pem"), certificate, 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(o.Dir, "values.yaml"), []byte(`
userID: 1000680000
extraEnv:
- {name: HTTPS_PROXY, value: "http://proxy.test:3128"}
- {name: SSL_CERT_FILE, value: /trust/ca.pem}
extraVolumes: [{name: trust, configMap: {name: trust}}]
extraVolumeMounts: [{name: trust, mountPath: /trust}]
`), 0o600))
	o.Run("kubectl --namespace pennant-system create configmap trust --from-file ca.pem\n"+installAgent+" --values values.yaml", "deployed")
	o.awaitKubectl("the proxy proxy.test:3128: it answered", "--namespace", "pennant-system", "logs", "deployment/pennant-agent")
	o.awaitKubectl("Readiness probe failed: HTTP probe failed with statuscode: 503", "--namespace", "pennant-system", "get", "events")
	o.Run("kubectl --namespace pennant-system get deployment", "0/1")

	open.Store(true)
	o.Run("kubectl --namespace pennant-system rollout status deployment/pennant-agent\n"+
		"kubectl --namespace pennant-system exec deployment/pennant-agent -- id -u", "1000680000")
	rig.Must(hub.Kubectl(ctx, "wait", "--for=condition=Joined", "--timeout=2m", "membercluster/east"))(t)
}

// tunnel answers a CONNECT request by connecting it to an address. The client learns of any failure from the close.
func tunnel(w http.ResponseWriter, address string) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}
