package rotation_test

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/members/join"
)

func TestRevocationReachesEveryReplica(t *testing.T) {
	servers := bustest.StartCluster(t, 1)
	first := hubtest.StartWith(t, hub.Options{Keys: servers.KeysDir, NATS: servers.URL(), Services: []string{"api", "members"}})
	second := hubtest.StartWith(t, hub.Options{Keys: servers.KeysDir, NATS: servers.URL(), Services: []string{"api"}})
	admin := user(first.Kubeconfig)
	// Signed with the keys, a certificate is like one from v0.1.0.
	alice := newUser(t, admin, "alice", "--group system:masters --keys", servers.KeysDir, "--server", second.URL)
	unused := newUser(t, admin, "alice", "--group system:masters --keys", servers.KeysDir)
	newUser(t, alice, "friend")
	eventually(t, func() error {
		return lacking(admin.does(t, "users"), "by the hub", "alice system:masters", "first used", "by alice")
	})
	token := must(join.Register(t.Context(), alice.config(t), join.Options{Name: "east"}))(t)

	// She goes by another name, which does not help her.
	config := alice.config(t)
	config.Impersonate = rest.ImpersonationConfig{UserName: "someone", Groups: []string{"system:masters"}}
	var watches []watch.Interface
	for _, protocol := range []string{"h2", "http/1.1"} {
		config.NextProtos = []string{protocol}
		watches = append(watches, must(kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("").Watch(t.Context(), metav1.ListOptions{}))(t))
	}
	client := must(rest.HTTPClientFor(config))(t)
	open := func(path string, header http.Header, status int) io.Reader {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, second.URL+path, nil))(t)
		request.Header = header
		response, err := client.Do(request) //nolint:bodyclose // The cleanup closes it.
		check(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		if response.StatusCode != status {
			t.Fatalf("%s: %s", path, response.Status)
		}
		return response.Body
	}
	follow := open(events.LogPath+"?follow=true", http.Header{}, http.StatusOK)
	socket := open("/api/v1/secrets?watch=true", http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {second.URL},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}, http.StatusSwitchingProtocols)
	subscriber := must(events.NewClient(config))(t)
	next, stop := iter.Pull2(subscriber.Subscribe(t.Context(), events.StreamRequest{Cluster: "east"}))
	defer stop()
	_, err, _ := next()
	check(t, err)
	conn := must(events.Dial(t.Context(), config, "east"))(t)
	defer conn.Close()
	dropped := conn.StatusChanged(nats.RECONNECTING)
	var credential events.Credential
	check(t, json.Unmarshal(must(alice.client(t).RESTClient().Get().AbsPath(events.CredentialPath).DoRaw(t.Context()))(t), &credential))

	admin.does(t, "revoke alice --reason laptop", "revoked alice, with 1 certificate", "to friend")
	admin.applies(t, shop("swordfish"))
	for _, revoked := range []user{alice, unused} {
		revoked.cannot(t, "status") // A replica that lags learns of it now, and cuts the request off without a reason.
		revoked.cannot(t, "status", "revoked")
	}
	for _, w := range watches {
		for event := range w.ResultChan() {
			if event.Type != watch.Error {
				t.Errorf("a watch got %s after the revocation", event.Type)
			}
		}
	}
	if rest, err := io.ReadAll(follow); err == nil || lacking(string(rest), "Secret/shop/db") == nil {
		t.Errorf("following the log ended with %v after:\n%s", err, rest)
	}
	if rest, _ := io.ReadAll(socket); lacking(string(rest), "shop") == nil {
		t.Errorf("a watch over WebSocket got %q", rest)
	}
	if _, err, _ := next(); !apierrors.IsUnauthorized(err) {
		t.Errorf("a subscription went on with %v", err)
	}
	<-dropped
	eventually(t, func() error {
		again, err := nats.Connect(credential.URLs[0], must(events.TrustBus([]byte(credential.CA), nil))(t), nats.Token(credential.Token), nats.Timeout(20*time.Second))
		if err == nil {
			again.Close()
			t.Fatal("the bus let a revoked user in")
		}
		return lacking(err.Error(), "Authorization Violation")
	})
	check(t, lacking(fmt.Sprint(simulated.New(simulated.Options{}).Run(t.Context(), link.Options{Join: token.Encode(), Log: slog.New(slog.DiscardHandler)})), "withdrawn"))
	admin.does(t, "users", "alice - - - revoked", "by admin: laptop")

	admin.cannot(t, "revoke alice --undo", "stay void")
	newUser(t, admin, "alice", "--group system:masters --server", second.URL).does(t, "status")
	alice.cannot(t, "status", "revoked")
}

const revoker = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: revoker, labels: {pennant.dev/hub-policy: "true"}}
rules: [{apiGroups: [pennant.dev], resources: [users], verbs: [revoke]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: revoker, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revoker}
subjects: [{kind: User, name: desk}]
`

func TestTheLastAdministratorStays(t *testing.T) {
	admin := user(hubtest.StartWith(t, hub.Options{Services: []string{"api"}}).Kubeconfig)
	admin.applies(t, revoker)
	desk, nobody := newUser(t, admin, "desk"), newUser(t, admin, "nobody")
	nobody.cannot(t, "revoke desk", "forbidden")
	nobody.cannot(t, "users", "forbidden")
	admin.cannot(t, "revoke admin", "nobody can revoke themselves")
	desk.cannot(t, "revoke admin", "last administrator")
	desk.does(t, "revoke nobody")
	desk.cannot(t, "revoke nobody --undo", "forbidden")

	// Of two administrators who revoke each other at once, one remains.
	second := newUser(t, admin, "second", "--group system:masters")
	results := make(chan error)
	for by, whom := range map[user]string{admin: "second", second: "admin"} {
		go func() {
			_, err := by.run(t, "", "revoke "+whom)
			results <- err
		}()
	}
	if a, b := <-results, <-results; (a == nil) == (b == nil) {
		t.Errorf("the revocations gave %v and %v", a, b)
	}
}
