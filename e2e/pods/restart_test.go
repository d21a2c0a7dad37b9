package pods

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func (o operator) addNATSImage() {
	t, ctx := o.t, o.t.Context()
	values := rig.Must(os.ReadFile("../../deploy/charts/pennant-hub/values.yaml"))(t)
	nats := rig.Image{
		Name:     string(regexp.MustCompile(`image: (nats:.*)`).FindSubmatch(values)[1]),
		Programs: map[string]string{"/nats-server": rig.Must(o.rig.NATSServer(ctx))(t)}, Entrypoint: []string{"/nats-server"},
	}
	rig.Check(t, o.cluster.AddImage(ctx, nats))
}

func TestARollingRestartOfTheHubFailsNoRequest(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs five pods, and restarts two twice")
	}
	o, ctx := newOperator(t), t.Context()
	o.addNATSImage()
	o.followNotes(o.Run(installHub+" --set nats.enabled=true", "NOTES"))
	// The hub's pods started before NATS, and waited for it.
	o.Run("kubectl --namespace pennant get pods -o jsonpath={..containerStatuses[*].restartCount}", "^0 0 0 0 0$")

	config := rig.Must(rig.Connect(filepath.Join(o.Dir, "admin.kubeconfig")))(t).Config
	config.Host = "https://" + rig.Must(o.cluster.Expose(ctx, "pennant", "pennant", 443))(t)
	load, stop := context.WithCancel(ctx)
	var users sync.WaitGroup
	defer users.Wait()
	defer stop()
	for name, use := range map[string]func(n int) error{
		"HTTP/2":          writeAndRead(config, "h2", &http.Transport{ForceAttemptHTTP2: true}),
		"HTTP/1.1":        writeAndRead(config, "h1", &http.Transport{}),
		"new connections": writeAndRead(config, "new", &http.Transport{DisableKeepAlives: true}),
		"pennant apply":   o.applyInAPod(),
	} {
		users.Go(func() {
			n := 0
			for ; load.Err() == nil; n++ {
				if err := use(n); err != nil {
					t.Errorf("%s, round %d: %v", name, n, err)
					return
				}
				time.Sleep(20 * time.Millisecond)
			}
			t.Logf("%s: %d rounds", name, n)
		})
	}
	for range 2 {
		o.Run("kubectl --namespace pennant rollout restart statefulset/pennant\nkubectl --namespace pennant rollout status statefulset/pennant", "complete")
	}
}

// writeAndRead uses a plain HTTP client, since Kubernetes' own hides failures by trying again.
func writeAndRead(config *rest.Config, prefix string, transport *http.Transport) func(int) error {
	var err error
	transport.TLSClientConfig, err = rest.TLSConfigFor(config)
	client := &http.Client{Transport: transport, Timeout: rig.Patience}
	check := func(response *http.Response, err error) error {
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	}
	return func(n int) error {
		if err != nil {
			return err
		}
		name, url := fmt.Sprint(prefix, "-", n), config.Host+"/api/v1/namespaces/default/configmaps"
		//nolint:bodyclose // check closes it.
		if err := check(client.Post(url, "application/json", strings.NewReader(`{"metadata": {"name": "`+name+`"}}`))); err != nil {
			return err
		}
		return check(client.Get(url + "/" + name)) //nolint:bodyclose // As above.
	}
}

// applyInAPod publishes on the bus from within the cluster, where the default names of the API and the bus resolve.
func (o operator) applyInAPod() func(int) error {
	o.Run(`pennant user admin --group system:masters --keys keys --server https://pennant.pennant.svc --out inside.kubeconfig
kubectl create namespace client
kubectl --namespace client run client --image `+pennantImage(o.t).Name+` --command -- sleep 3600
kubectl --namespace client wait --for condition=Ready --timeout 2m pod/client
kubectl --namespace client exec --stdin client -- sh -c 'cat >/tmp/kubeconfig' <inside.kubeconfig`, "condition met")
	return func(n int) error {
		_, err := o.cluster.KubectlWithInput(o.t.Context(), fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: published-%d, namespace: default}}", n),
			"--namespace", "client", "exec", "--stdin", "client", "--", "/pennant", "--kubeconfig", "/tmp/kubeconfig", "apply", "-f", "-")
		return err
	}
}
