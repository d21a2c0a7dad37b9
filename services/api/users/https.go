package users

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Guard goes around the whole HTTPS server. Once a request's login has ended, so
// has its context, and no further byte of its answer is sent.
func (g *Gate) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, v := begin(r.Context())
		defer v.end(nil)
		guarded := &guardedWriter{w, ctx}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(guarded), r.WithContext(ctx))
		if guarded.ended() {
			// The client must not take part of an answer for the whole.
			panic(http.ErrAbortHandler)
		}
	})
}

type guardedWriter struct {
	http.ResponseWriter
	ctx context.Context
}

func (w *guardedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *guardedWriter) ended() bool { return errors.Is(context.Cause(w.ctx), errEnded) }

func (w *guardedWriter) Write(p []byte) (int, error) {
	if w.ended() {
		return 0, errEnded
	}
	return w.ResponseWriter.Write(p)
}

// Hijack serves a watch over WebSocket, whose writes do not pass through w.
func (w *guardedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		context.AfterFunc(w.ctx, func() { _ = conn.Close() }) // The handler may have closed it.
	}
	return conn, buffered, err
}

// Authenticator knows users by their certificate, or else by one of the given
// authenticators of tokens. It works only inside [Gate.Guard].
func (g *Gate) Authenticator(tokens ...authenticator.Request) authenticator.Request {
	return group.NewAuthenticatedGroupAdder(authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		v := r.Context().Value(visitKey{}).(*visit)
		var login pki.Login
		trust := x509.VerifyOptions{Roots: g.keys.Pool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		certificates := x509request.New(trust, x509request.UserConversionFunc(func(chain []*x509.Certificate) (*authenticator.Response, bool, error) {
			response, ok, err := x509request.CommonNameUserConversion(chain)
			if ok {
				v.certificate, login = chain[0], pki.LoginWith(chain[0], pki.IDOf(chain[len(chain)-1]))
			}
			return response, ok, err
		}))
		response, ok, err := union.New(append([]authenticator.Request{certificates}, tokens...)...).AuthenticateRequest(r)
		if !ok {
			return nil, false, err
		}
		login.User = response.User.GetName()
		if err := g.admit(r.Context(), v, login); err != nil {
			return nil, false, err
		}
		return response, true, nil
	}))
}
