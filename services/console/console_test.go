package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/api/status"
)

func TestTheLinkAdmitsOneBrowser(t *testing.T) {
	g := newGate(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	send := func(method, path string, header ...string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(method, "http://127.0.0.1:8000"+path, nil), httptest.NewRecorder()
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
		if host := r.Header.Get("Host"); host != "" {
			r.Host = host
		}
		g.ServeHTTP(w, r)
		return w
	}
	for _, early := range []*httptest.ResponseRecorder{send("GET", "/"), send("GET", "/?token=guess"), send("HEAD", g.entry())} {
		if early.Code != http.StatusUnauthorized || strings.Contains(early.Body.String(), g.prefix) {
			t.Fatalf("before the link: %d %s", early.Code, early.Body)
		}
	}
	cookie, err := http.ParseSetCookie(send("GET", g.entry()).Header().Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.Path != g.prefix+"/" {
		t.Fatalf("the cookie is %v (%v)", cookie, err)
	}
	session, act := cookie.Name+"="+cookie.Value, g.prefix+"/act"
	for name, c := range map[string]struct {
		got  *httptest.ResponseRecorder
		want int
	}{
		"the link again":      {send("GET", g.entry()), http.StatusUnauthorized},
		"no cookie":           {send("GET", g.prefix+"/fleet"), http.StatusUnauthorized},
		"another cookie":      {send("POST", act, "Cookie", cookieName+"=x"), http.StatusUnauthorized},
		"the page's own post": {send("POST", act, "Cookie", session, "Sec-Fetch-Site", "same-origin"), http.StatusOK},
		"another port's post": {send("POST", act, "Cookie", session, "Sec-Fetch-Site", "same-site"), http.StatusForbidden},
		"an older browser's":  {send("POST", act, "Cookie", session, "Origin", "http://127.0.0.1:9000"), http.StatusForbidden},
		"another host name":   {send("GET", g.prefix+"/fleet", "Cookie", session, "Host", "example.test:8000"), http.StatusForbidden},
	} {
		if c.got.Code != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got.Code, c.want)
		}
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "8080"} {
		if _, err := listen(address); err == nil || !strings.Contains(err.Error(), "loopback") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestOnlyButtonsCommandsAreSent(t *testing.T) {
	r, w := httptest.NewRequest("POST", "/act?command=join-token", nil), httptest.NewRecorder()
	new(console).routes().ServeHTTP(w, r)
	if w.Code != http.StatusBadRequest {
		t.Errorf("got %d", w.Code)
	}
}

func TestEveryHealthHasAShape(t *testing.T) {
	seen := map[string]bool{"idle": true}
	for _, health := range status.Healths {
		if seen[tone(health)] {
			t.Errorf("%s looks like another health", health)
		}
		seen[tone(health)] = true
	}
}
