package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	reviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	// maxRequest bounds the address of a read, and the body of an access review.
	maxRequest = 64 << 10
	// recheckPause is how long an open watch or log can outlast the right to it.
	recheckPause = 2 * time.Second
)

// serveMember answers a request to a member's Kubernetes API.
func (s *Service) serveMember(w http.ResponseWriter, r *http.Request) error {
	who, _ := request.UserFrom(r.Context())
	done, err := s.limits.admit(who.GetName())
	if err != nil {
		return err
	}
	defer done()
	if len(r.RequestURI) > maxRequest {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the address passes the limit of %d KiB", maxRequest>>10))
	}
	cluster, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, pods.MembersPath), "/")
	path = "/" + path
	if r.Method == http.MethodPost && path == reviewPath {
		return s.review(w, r, who, cluster)
	}
	read, err := parse(r, path)
	read.User = who.GetName()
	allowed := func(st *state.State) error { return s.authorize(st, who, cluster, read.Objects) }
	if err == nil {
		err = s.view(r.Context(), allowed)
	}
	log := slog.With("user", read.User, "cluster", cluster, "method", r.Method, "path", path)
	if err != nil {
		log.Info("refused a request to a member", "why", err)
		return err
	}
	if read.Objects != nil {
		log.Info("a user reads a member", "verb", read.Objects.Verb)
	}

	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	go s.recheck(ctx, allowed, stop)
	response, err := s.ask(ctx, cluster, read)
	if err != nil {
		status := rpc.Status(err, apierrors.NewServiceUnavailable(err.Error()))
		status.Message = fmt.Sprintf("cluster %s: %s", cluster, status.Message)
		return &apierrors.StatusError{ErrStatus: status}
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if read.Objects != nil && response.StatusCode == http.StatusOK {
		s.recorder.note(pki.Author(ctx, read.User), rightFor(cluster, read.Objects), time.Now())
	}
	pass(w, response, read.Objects)
	return nil
}

// authorize checks a read of objects or, given nil, of a document. It does not tell whether the cluster exists.
func (s *Service) authorize(st *state.State, who user.Info, cluster string, o *wire.ObjectsRead) error {
	if o != nil {
		return s.policy.CheckMemberRead(st, who, rightFor(cluster, o))
	}
	if !s.policy.ReadsMember(st, who, cluster) {
		return wire.Forbid("user %q may not read anything on cluster %s", who.GetName(), cluster)
	}
	return nil
}

// recheck stops a read once its user has lost the right to it.
func (s *Service) recheck(ctx context.Context, allowed func(*state.State) error, stop context.CancelCauseFunc) {
	wait.UntilWithContext(ctx, func(context.Context) {
		s.runner.Read(func(st *state.State) {
			if err := allowed(st); err != nil {
				stop(err)
			}
		})
	}, recheckPause)
}

// pass sends on, as it comes, a member's answer to a read of objects or, given nil, of a document.
func pass(w http.ResponseWriter, response *http.Response, o *wire.ObjectsRead) {
	maps.Copy(w.Header(), response.Header)
	// What a member sends must not run as a page of the hub's.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.WriteHeader(response.StatusCode)
	out := &flushingWriter{w: w}
	_, _ = out.Write(nil) // A watch's client waits for the header. The next write fails if this one does.
	_, err := io.Copy(out, response.Body)
	if errors.Is(err, context.Canceled) {
		// A watch may end at any time, and that is how most do.
		if o != nil && o.Verb == "watch" {
			return
		}
		err = errors.New("the hub ended the request")
	}
	if err != nil && o != nil && o.IsLog() {
		out.writeLine(pods.CutOff + err.Error())
	}
	// Ending as usual would pass off a part as the whole.
	if err != nil && !out.gone {
		panic(http.ErrAbortHandler)
	}
}

type flushingWriter struct {
	w       http.ResponseWriter
	midLine bool
	// gone is set once the client takes no more.
	gone bool
}

func (f *flushingWriter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		f.midLine = p[len(p)-1] != '\n'
	}
	n, err := f.w.Write(p)
	err = errors.Join(err, http.NewResponseController(f.w).Flush())
	f.gone = f.gone || err != nil
	return n, err
}

// writeLine writes a line of its own. A failure shows in gone.
func (f *flushingWriter) writeLine(line string) {
	if f.midLine {
		line = pods.Torn + "\n" + line
	}
	_, _ = f.Write([]byte(line + "\n"))
}

// review answers `kubectl auth can-i`, which k9s also asks before each view. The member is not asked.
func (s *Service) review(w http.ResponseWriter, r *http.Request, who user.Info, cluster string) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		return err
	}
	review := new(authorizationv1.SelfSubjectAccessReview)
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, review); err != nil {
		return err
	}
	refusal := errors.New("only rights to resources can be asked about")
	if a := review.Spec.ResourceAttributes; a != nil {
		o := &wire.ObjectsRead{Verb: a.Verb, Group: a.Group, Resource: a.Resource, Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name}
		refusal = o.Check()
		if refusal == nil {
			refusal = s.view(r.Context(), func(st *state.State) error { return s.authorize(st, who, cluster, o) })
		}
	}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: refusal == nil}
	if refusal != nil {
		review.Status.Reason = refusal.Error()
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(review) // Only a client that has gone makes it fail.
	return nil
}
