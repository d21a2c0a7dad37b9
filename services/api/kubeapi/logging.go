package kubeapi

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// quietLibraries sends the errors that Kubernetes' libraries log to slog, and
// drops their running commentary.
var quietLibraries = sync.OnceFunc(func() { klog.SetLogger(logr.New(errorSink{})) })

type errorSink struct{}

func (errorSink) Init(logr.RuntimeInfo)            {}
func (errorSink) Enabled(int) bool                 { return false }
func (errorSink) Info(int, string, ...any)         {}
func (s errorSink) WithValues(...any) logr.LogSink { return s }
func (s errorSink) WithName(string) logr.LogSink   { return s }

func (errorSink) Error(err error, message string, keysAndValues ...any) {
	text := fmt.Sprint(message, err)
	// A refused request is the client's news, and its text can quote a Secret.
	for _, noise := range []string{"not an metav1.Status", "context canceled", "http2: stream closed", "SHOULD NOT HAPPEN"} {
		if strings.Contains(text, noise) {
			return
		}
	}
	slog.With(keysAndValues...).Warn(strings.TrimSpace(message), "error", err)
}
