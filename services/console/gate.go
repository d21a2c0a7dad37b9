package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

const cookieName = "pennant-console"

// policy allows nothing from elsewhere, no inline script or style, and no framing.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// gate admits the one browser that opened the link.
type gate struct {
	token, session string
	used           atomic.Bool
	// prefix begins every page's path, and is the cookie's. Browsers send a
	// host's cookies to all its ports, and no other server there knows this path.
	prefix string
	pages  http.Handler
}

func newGate(pages http.Handler) *gate {
	g := &gate{token: rand.Text(), session: rand.Text(), prefix: "/" + strings.ToLower(rand.Text()[:12])}
	g.pages = http.NewCrossOriginProtection().Handler(http.StripPrefix(g.prefix, pages))
	return g
}

func (g *gate) entry() string { return g.prefix + "/?token=" + g.token }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	cookie, err := r.Cookie(cookieName)
	admitted := err == nil && equal(cookie.Value, g.session)
	byLink := r.Method == http.MethodGet && equal(r.URL.Query().Get("token"), g.token)
	switch {
	case !loopback((&url.URL{Host: r.Host}).Hostname()): // Another site's name may resolve to loopback.
		http.Error(w, "The console answers only at a loopback address.", http.StatusForbidden)
	case byLink && (admitted || g.used.CompareAndSwap(false, true)):
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.session, Path: g.prefix + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, g.prefix+"/fleet", http.StatusSeeOther)
	case !admitted:
		http.Error(w, "The console's link admits one browser. Run pennant console for a new link.", http.StatusUnauthorized)
	case r.URL.Path == g.prefix+"/":
		http.Redirect(w, r, g.prefix+"/fleet", http.StatusSeeOther)
	default:
		g.pages.ServeHTTP(w, r)
	}
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
