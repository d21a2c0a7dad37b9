package bus_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// serveUsers admits users, who name themselves in a bearer token and may read
// the stream of east. It answers each request with the sender's name and groups.
func serveUsers(t *testing.T, b *bus.Bus) func(name string) *rest.Config {
	must(t, b.Admit(nil, bustest.AnyUser))
	handler := b.Credentials(authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetSubresource() == "stream" && a.GetName() == "east" {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	}))
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := &user.DefaultInfo{Name: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Groups: []string{"dev"}}
		handler.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), who)))
	}))
	t.Cleanup(api.Close)
	_, err := b.Fleet.Subscribe(events.PublishSubjects, func(msg *nats.Msg) {
		who, _, err := b.Sender(msg)
		if err != nil {
			_ = b.Reply(msg, &nats.Msg{Data: []byte(err.Error())})
			return
		}
		_ = b.Reply(msg, &nats.Msg{Data: []byte(who.GetName() + " in " + who.GetGroups()[0])})
	})
	must(t, errors.Join(err, b.Fleet.Flush()))
	return func(name string) *rest.Config {
		return &rest.Config{Host: api.URL, BearerToken: name, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	}
}

func dial(t *testing.T, config *rest.Config, clusters ...string) *events.Conn {
	t.Helper()
	conn, err := events.Dial(t.Context(), config, clusters...)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestUsers(t *testing.T) {
	embedded, keys := bustest.Embedded(t)
	websocket, err := bus.Open(t.Context(), bus.Options{Keys: keys, StoreDir: t.TempDir(), Listen: "127.0.0.1:0", WebSocketListen: "127.0.0.1:0"})
	must(t, err)
	t.Cleanup(websocket.Close)
	external := bustest.StartCluster(t, 1)
	t.Run("embedded", func(t *testing.T) { testUsers(t, embedded, keys) })
	t.Run("websocket", func(t *testing.T) { testUsers(t, websocket, keys) })
	t.Run("external", func(t *testing.T) { testUsers(t, external.Open(t), external.Keys) })
}

func testUsers(t *testing.T, b *bus.Bus, keys *pki.Keys) {
	as := serveUsers(t, b)
	const odd = "a.b *>@example.com"
	first, second := dial(t, as(odd)), dial(t, as("second"), "east")

	asked := &nats.Msg{}
	answer, err := first.Ask(t.Context(), asked)
	must(t, err)
	if string(answer.Data) != odd+" in dev" {
		t.Errorf("the hub took the sender for %q", answer.Data)
	}
	answer, err = second.RequestMsgWithContext(t.Context(), &nats.Msg{Subject: events.PublishSubject("second"), Header: asked.Header})
	must(t, err)
	if !strings.Contains(string(answer.Data), "another user's") {
		t.Errorf("a borrowed credential got %q", answer.Data)
	}

	if _, err := events.Dial(t.Context(), as("second"), "west"); !apierrors.IsForbidden(err) {
		t.Errorf("asking for a forbidden stream: %v", err)
	}
	trust, err := events.TrustBus(keys.CAPEM(), nil)
	must(t, err)
	for _, token := range []string{"", "x" + asked.Header.Get(events.CredentialHeader)} {
		_, err = nats.Connect(b.URLs("")[0], trust, nats.Token(token), nats.Timeout(time.Minute))
		// Over WebSocket the closing of the connection can overtake its reason.
		if err == nil || !errors.Is(err, nats.ErrAuthorization) && !strings.HasPrefix(b.URLs("")[0], "wss") {
			t.Errorf("connecting with the token %.8q: %v", token, err)
		}
	}

	for _, subject := range []string{events.PublishSubject("second"), events.MemberSubject("east"), "$JS.API.INFO", "$SYS.REQ.USER.INFO"} {
		must(t, errors.Join(first.Publish(subject, nil), first.Flush()))
		wantError(t, first.LastError(), subject)
	}
	for _, subject := range []string{events.MemberSubject("east"), events.InboxPrefix("second") + ".>", events.PublishSubjects, ">"} {
		_, err := first.SubscribeSync(subject)
		must(t, errors.Join(err, first.Flush()))
		wantError(t, first.LastError(), `Subscription to "`+subject)
	}

	// An answer to a forged reply subject would arrive before the marker.
	stream, err := second.SubscribeSync(events.MemberSubject("east"))
	must(t, errors.Join(err, second.Flush()))
	must(t, first.PublishRequest(events.PublishSubject(odd), stream.Subject, nil))
	_, err = first.Ask(t.Context(), &nats.Msg{})
	must(t, errors.Join(err, b.Fleet.Publish(stream.Subject, []byte("marker"))))
	msg, err := stream.NextMsg(time.Minute)
	must(t, err)
	if string(msg.Data) != "marker" {
		t.Errorf("a forged reply subject put %q in a member stream", msg.Data)
	}

	reconnected := second.StatusChanged(nats.CONNECTED)
	must(t, b.Disconnect(t.Context(), func(name string) bool { return strings.HasPrefix(name, "user/second/") }))
	select {
	case <-reconnected:
	case <-time.After(time.Minute):
		t.Fatal("the connection was not dropped and made again")
	}
	if n := first.Stats().Reconnects; n != 0 {
		t.Errorf("another user was dropped %d times", n)
	}
}
