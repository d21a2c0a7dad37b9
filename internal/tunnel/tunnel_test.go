package tunnel

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestAProxyGetsTheNameAndThePassword(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, password, _ := r.BasicAuth(); password != "p@ss:word" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		// One write, so that the server's greeting arrives with the proxy's answer.
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nINFO from "+r.Host)
		_ = conn.Close()
	}))
	defer proxy.Close()
	dial := func(password string) (string, error) {
		via := &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("agent", password)}
		conn, err := Dialer{Proxy: http.ProxyURL(via)}.Dial("tcp", "bus.test:7422")
		if err != nil {
			return "", err
		}
		defer func() { _ = conn.Close() }()
		greeting, err := io.ReadAll(conn)
		return string(greeting), err
	}

	if got, err := dial("p@ss:word"); got != "INFO from bus.test:7422" {
		t.Errorf("got %q and %v", got, err)
	}
	if _, err := dial("mistyped"); err == nil || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "mistyped") {
		t.Errorf("want the proxy's refusal without the password, got %v", err)
	}
}
