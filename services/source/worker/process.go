package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/render"
)

// memoryVariable makes a program a worker, and holds its limit on memory.
const memoryVariable = "PENNANT_SOURCE_WORKER_MEMORY"

// A program that was started as a worker does that job here, and never reaches
// its main function. So any program that can host a Worker can also be one.
func init() {
	memory, err := strconv.Atoi(os.Getenv(memoryVariable))
	if err != nil {
		return
	}
	go holdMemory(memory)
	// Libraries print warnings, which must not mix with the replies.
	replies := os.Stdout
	os.Stdout = os.Stderr
	// Kustomize downloads through this. Package fetch has a transport of its own.
	http.DefaultTransport = noNetwork{}
	s := &server{encoder: gob.NewEncoder(replies), requests: make(chan *request)}
	go s.listen(os.Stdin)
	for {
		s.serve(<-s.requests)
	}
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("the hub fetches no remote file for Kustomize")
}

// holdMemory ends the process once it holds more than the limit. The garbage
// collector aims lower, so that only live data can get there.
func holdMemory(limit int) {
	const exitCode, every = 3, 5 * time.Millisecond
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(int64(limit) / 4 * 3)
	debug.SetMaxStack(limit / 4)
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(every) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()+samples[1].Value.Uint64() > uint64(limit) {
			os.Exit(exitCode)
		}
	}
}

// server is the process's side of a Worker.
type server struct {
	encoder  *gob.Encoder
	requests chan *request
	renderer *render.Renderer
	// last gives the place of each object in the last rendering.
	last map[string]int
}

// listen ends the process when the hub has gone, even in the middle of a rendering.
func (s *server) listen(in io.Reader) {
	for decoder := gob.NewDecoder(in); ; {
		message := new(request)
		if decoder.Decode(message) != nil {
			os.Exit(1)
		}
		s.requests <- message
	}
}

func (s *server) send(answer *reply) {
	if s.encoder.Encode(answer) != nil {
		os.Exit(1)
	}
}

func (s *server) serve(message *request) {
	job := s.render
	if message.Load != nil {
		job = s.load
	} else if message.Probe != nil {
		job = s.probe
	}
	answer, err := job(context.Background(), message)
	if err != nil {
		const maxFailure = 64 << 10
		answer = &reply{Failure: err.Error()[:min(len(err.Error()), maxFailure)]}
	}
	s.send(answer)
}

func (s *server) probe(ctx context.Context, message *request) (*reply, error) {
	mark, err := probe(ctx, message.Probe, message.Limits)
	return &reply{Mark: mark}, err
}

func (s *server) load(ctx context.Context, message *request) (*reply, error) {
	job := message.Load
	client, err := fetch.NewClient(job.Source, job.Allowed, job.Credentials, message.Limits.Limits)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	checkout, err := client.Get(ctx, job.Source)
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{Origin: checkout.Origin, Format: render.FormatOf(checkout.Tree, checkout.Path)}
	s.send(&reply{Loaded: loaded})
	switch loaded.Format {
	case render.Helm:
		loaded.Chart, err = render.LoadChart(ctx, checkout.Tree, checkout.Path, job.ValuesFiles, client.Get)
	case render.Kustomize:
		loaded.Objects, err = render.Kustomization(checkout.Tree, checkout.Path)
	default:
		loaded.Objects, err = render.Manifests(checkout.Tree, checkout.Path)
	}
	if err != nil {
		return nil, err
	}
	return &reply{Loaded: loaded}, checkOutput(loaded.Objects, message.Limits.Output)
}

// checkOutput measures the JSON, which YAML's aliases can make far larger than the text.
func checkOutput(objects []render.Object, limit int) error {
	size := 0
	for _, object := range objects {
		size += len(object.JSON)
	}
	if size > limit {
		return fmt.Errorf("the output passes the limit of %d MiB", limit>>20)
	}
	return nil
}

func (s *server) render(ctx context.Context, message *request) (*reply, error) {
	if message.Chart != nil {
		s.renderer = render.NewRenderer(message.Chart, message.Limits.Output)
	}
	rendering, err := s.renderer.Render(ctx, *message.Release, func(apiVersion, kind, namespace, name string) ([][]byte, error) {
		s.send(&reply{Lookup: []string{apiVersion, kind, namespace, name}})
		return (<-s.requests).Found, nil
	})
	if err != nil {
		return nil, err
	}
	if err := checkOutput(rendering.Objects, message.Limits.Output); err != nil {
		return nil, err
	}
	answer, places := &reply{Rendering: rendering, Repeats: map[int]int{}}, map[string]int{}
	for at, object := range rendering.Objects {
		places[string(object.JSON)] = at
		if before, repeated := s.last[string(object.JSON)]; repeated {
			answer.Repeats[at], rendering.Objects[at].JSON = before, nil
		}
	}
	s.last = places
	return answer, nil
}
