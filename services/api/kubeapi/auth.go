package kubeapi

import (
	"context"
	"net/http"
	"strings"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// loopbackUser is the server's own controllers. It is known by this pointer,
// which no credential can yield.
var loopbackUser user.Info = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup}}

type callerKey struct{}

// withCaller marks a request as coming from inside the process.
func withCaller(ctx context.Context, u user.Info) context.Context {
	return context.WithValue(ctx, callerKey{}, u)
}

func inProcess(ctx context.Context) bool  { return ctx.Value(callerKey{}) != nil }
func isLoopback(ctx context.Context) bool { return ctx.Value(callerKey{}) == loopbackUser }

func isHealthPath(path string) bool {
	return path == "/readyz" || path == "/livez" || path == "/healthz"
}

func (s *Server) authenticate(req *http.Request) (*authenticator.Response, bool, error) {
	if u, ok := req.Context().Value(callerKey{}).(user.Info); ok {
		return &authenticator.Response{User: u}, true, nil
	}
	response, ok, err := s.config.Authenticator.AuthenticateRequest(req)
	if !ok && isHealthPath(req.URL.Path) {
		return &authenticator.Response{User: &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}}, true, nil
	}
	return response, ok, err
}

func (s *Server) authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if isLoopback(ctx) || !a.IsResourceRequest() && (isHealthPath(a.GetPath()) || s.isExtra(a.GetPath())) {
		return authorizer.DecisionAllow, "", nil
	}
	return s.config.Authorizer.Authorize(ctx, a)
}

// isExtra reports whether one of the caller's handlers serves a path.
func (s *Server) isExtra(path string) bool {
	for pattern := range s.config.Handlers {
		if path == pattern || strings.HasSuffix(pattern, "/") && strings.HasPrefix(path, pattern) {
			return true
		}
	}
	return false
}
