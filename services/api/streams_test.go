package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
)

func TestOpenStreamsAreLimitedPerUser(t *testing.T) {
	var handler http.Handler
	serve := func(name, verb, path string) *httptest.ResponseRecorder {
		ctx := request.WithRequestInfo(request.WithUser(t.Context(), &user.DefaultInfo{Name: name}), &request.RequestInfo{Verb: verb})
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
		return w
	}
	for _, sort := range []struct {
		verb, path string
		most       int
	}{{"watch", "/api/v1/configmaps", 2000}, {"get", events.LogPath, 100}} {
		// Each of one user's requests opens the next while it is itself still open.
		open, refusal := 0, ""
		handler = limitStreams(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if who, _ := request.UserFrom(r.Context()); who.GetName() != "greedy" || r.URL.Path != sort.path {
				return
			}
			open++
			if w := serve("greedy", sort.verb, sort.path); w.Code == http.StatusTooManyRequests {
				refusal = w.Body.String()
				if serve("other", sort.verb, sort.path).Code != http.StatusOK || serve("greedy", "list", "/api/v1/secrets").Code != http.StatusOK {
					t.Errorf("the limit on %s refused another request", sort.path)
				}
			}
		}))
		for round := 1; round <= 2; round++ {
			serve("greedy", sort.verb, sort.path)
			if open != round*sort.most || !strings.Contains(refusal, "which is the limit") {
				t.Errorf("%d requests for %s were served in %d rounds, and then: %s", open, sort.path, round, refusal)
			}
		}
	}
}
