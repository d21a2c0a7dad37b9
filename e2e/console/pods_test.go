package console

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
)

// A real agent runs on a stand-in cluster, which has a crashing pod whose log grows with each read.
func TestPodsAndLogs(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	f := &fleet{T: t, rig: r, hub: rig.Must(r.Hub(ctx))(t), members: map[string]*simulated.Member{}}
	var reads atomic.Int32
	member := rig.Must(kubeapi.StartMember(context.WithoutCancel(ctx), kubeapi.MemberOptions{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) != "log" {
				next.ServeHTTP(w, r)
				return
			}
			for i := range 40 + reads.Add(1) {
				_, _ = fmt.Fprintf(w, "2026-01-01T00:00:00.%03dZ <b>try %d</b> previous=%s\n", i, i, r.FormValue("previous")) // The page shows it if this fails.
			}
		})
	}}))(t)
	t.Cleanup(func() { rig.Check(t, member.Stop()) })
	kubeconfig, join := filepath.Join(r.Dir, "east.kubeconfig"), filepath.Join(r.Dir, "east.join")
	rig.Check(t, member.WriteKubeconfig(kubeconfig))
	f.pennant("", "join", "east", "--out", join)
	rig.Must(r.Start("agent", rig.Must(rig.Binary("pennant-agent"))(t), "--kubeconfig", kubeconfig, "--join", join))(t)
	f.join("west", nil, nil)
	f.apply(app("shop", "strategy: {rollingUpdate: {maxUnavailable: 100%}}"), `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: db}]}}}`)

	api := rig.Must(kubernetes.NewForConfig(member.Config))(t).CoreV1().RESTClient()
	write := func(method, address, object string) {
		rig.Eventually(t, func() error {
			return api.Verb(method).AbsPath("/api/v1/namespaces/shop", address).SetHeader("Content-Type", "application/json").Body([]byte(object)).Do(ctx).Error()
		})
	}
	const pod = `{"metadata": {"name": "db-0", "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1"}]},
 "spec": {"containers": [{"name": "app", "image": "db"}]}, "status": {"phase": "Running", "containerStatuses": [
  {"name": "app", "restartCount": 4, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]}}`
	write("POST", "pods", pod)
	write("PUT", "pods/db-0/status", pod)

	b := openBrowser(t, startConsole(t, r, "--kubeconfig", f.hub.Kubeconfig))
	b.visit("placement?id=shop")
	b.do(chromedp.Click(`#top a[href^="pods"]`, chromedp.ByQuery))
	b.see("db-0", "exited with code 137 (OOMKilled)", "west: its agent is not connected")
	write("POST", "events", `{"metadata": {"name": "quota"}, "involvedObject": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "namespace": "shop"},
 "type": "Warning", "reason": "FailedCreate", "message": "exceeded <quota>"}`)
	b.see("FailedCreate exceeded <quota>")
	b.press("db-0", "previous")
	b.see("<b>try 0</b> previous=true")
	b.press("db-0", "app")
	b.see(fmt.Sprintf("<b>try %d</b> previous=false", 41+reads.Load()))
	b.look("pods", "pods?placement=shop&cluster=east&namespace=shop&pod=db-0&container=app")
	b.visit("pods?placement=shop&cluster=east&namespace=shop&pod=db-1&container=app")
	b.see("pod db-1 is gone")
	b.visit("pods?placement=shop&at=3")
	b.see("only the present can be shown")
}
