package hub_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func TestAHubThatStopsAnswersWhatItHasBegun(t *testing.T) {
	const delay = 300 * time.Millisecond
	// The grace is longer than a test may take, so the stop must not wait for the watch.
	h := hubtest.StartWith(t, hub.Options{ShutdownDelay: delay, ShutdownGrace: time.Hour})
	client, url := must(rest.HTTPClientFor(h.Config))(t), h.URL+"/api/v1/namespaces/default/configmaps"
	watch, err := client.Get(url + "?watch=true")
	check(t, err)
	defer func() { check(t, watch.Body.Close()) }()

	// The server asks for the body once its handler has the request.
	body, send := io.Pipe()
	begun, answered := make(chan struct{}), make(chan error, 1)
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{Got100Continue: func() { close(begun) }})
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, body))(t)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	go func() {
		response, err := client.Do(request)
		if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusCreated {
			err = errors.New(response.Status)
		}
		answered <- err
	}()
	<-begun

	stopped := make(chan struct{})
	go func() { h.Stop(); close(stopped) }()
	if _, err := io.ReadAll(watch.Body); err != nil {
		t.Errorf("the watch did not end cleanly: %v", err)
	}
	must(io.Copy(send, strings.NewReader(`{"metadata": {"name": "last"}}`)))(t)
	check(t, errors.Join(send.Close(), <-answered))
	<-stopped
}
