package console

import (
	"html/template"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/api/queries"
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
		"the link again":                 {send("GET", g.entry()), http.StatusUnauthorized},
		"the link again, in its browser": {send("GET", g.entry(), "Cookie", session), http.StatusSeeOther},
		"the link without its token":     {send("GET", g.prefix+"/", "Cookie", session), http.StatusSeeOther},
		"no cookie":                      {send("GET", g.prefix+"/fleet"), http.StatusUnauthorized},
		"another cookie":                 {send("POST", act, "Cookie", cookieName+"=x"), http.StatusUnauthorized},
		"the page's own post":            {send("POST", act, "Cookie", session, "Sec-Fetch-Site", "same-origin"), http.StatusOK},
		"another port's post":            {send("POST", act, "Cookie", session, "Sec-Fetch-Site", "same-site"), http.StatusForbidden},
		"an older browser's":             {send("POST", act, "Cookie", session, "Origin", "http://127.0.0.1:9000"), http.StatusForbidden},
		"another host name":              {send("GET", g.prefix+"/fleet", "Cookie", session, "Host", "example.test:8000"), http.StatusForbidden},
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
	r, w := httptest.NewRequest("POST", "/act", strings.NewReader("action=join-token")), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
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

func TestASilentClusterIsNotReadyToATenant(t *testing.T) {
	got := clustersOf(cells{"a/one": {"east": status.Stale, "west": status.Available}, "a/two": {"east": status.Removing}})
	if len(got) != 2 || got[0].State != status.ClusterStale || got[1].State != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAWaitThatHasEndedIsNotShown(t *testing.T) {
	now := time.Now()
	parts := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/parts/*.html"))
	for until, want := range map[time.Time]int{now.Add(time.Minute): 2, now.Add(-time.Second): 0, {}: 0} {
		var out strings.Builder
		waiting := timeline{Message: "soaks", Until: until, Stages: []timelineStage{{State: "Soaking", SoakEnd: until}}}
		err := parts.ExecuteTemplate(&out, "timeline", bound{&page{Shown: queries.LogHead{Time: now}}, waiting})
		if err != nil || strings.Count(out.String(), "<time") != want {
			t.Errorf("until %s: %v in %s", until, err, &out)
		}
	}
}
