// Package worker fetches and renders in a process of its own, because neither
// a Go template nor Kustomize can be stopped or held to an amount of memory
// within the hub's. The process is another copy of the running program, and
// talks gob over its standard input and output.
package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/address"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/render"
)

// Limits bound what one bundle may cost.
type Limits struct {
	fetch.Limits
	// FetchTime bounds a download with its dependencies, and RenderTime one rendering.
	FetchTime, RenderTime time.Duration
	// Output bounds one rendering, and Memory the process, in bytes.
	Output, Memory int
}

// DefaultLimits are those that the manual states.
var DefaultLimits = Limits{
	Limits:    fetch.Limits{Download: 100 << 20, Unpacked: 256 << 20, Files: 100_000},
	FetchTime: 2 * time.Minute, RenderTime: 30 * time.Second,
	Output: 64 << 20, Memory: 1 << 30,
}

// Load asks for a source to be fetched.
type Load struct {
	Source      *pennant.BundleSource
	Allowed     fetch.Allowed
	Credentials fetch.Credentials
	// ValuesFiles are patterns for the files of values to keep with a chart.
	ValuesFiles []string
}

// Loaded is a source's content: a chart, or else objects.
type Loaded struct {
	Origin  pennant.Origin
	Format  render.Format
	Chart   *render.Chart
	Objects []render.Object
}

// request is a message to the process. One of its parts is set.
type request struct {
	Load, Probe *Load
	// Chart comes with the first release, or with the first of another chart.
	Chart   *render.Chart
	Release *render.Release
	// Found answers a lookup.
	Found  [][]byte
	Limits Limits
}

// reply is a message from the process.
type reply struct {
	// Lookup holds the arguments of a template's lookup.
	Lookup []string
	// Loaded is sent twice: without content when the download is over, and then whole.
	Loaded    *Loaded
	Rendering *render.Rendering
	// Repeats maps the places of objects that were left out of Rendering to their places in the last one.
	Repeats map[int]int
	// Mark answers a probe.
	Mark    string
	Failure string
}

// Worker is a process that starts when it is first needed, and again after it
// has passed a limit. It is not for concurrent use.
type Worker struct {
	Limits Limits

	process *exec.Cmd
	in      io.WriteCloser
	encoder *gob.Encoder
	decoder *gob.Decoder
	// chart and last are what the process was last sent, and what it last rendered.
	chart *render.Chart
	last  []render.Object
}

// ErrLimit marks the failure of a job that had to be stopped.
var ErrLimit = errors.New("passes the limit")

// inherited lists the variables that a fetch needs. There is no PATH, so the process finds no program to run.
var inherited = []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "SYSTEMROOT", "GOCOVERDIR"}

func (w *Worker) start() (err error) {
	// On Linux this stays the running program when an upgrade replaces its file.
	program := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	process := exec.Command(program, "source-worker")
	process.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return !slices.Contains(inherited, strings.ToUpper(name))
	})
	process.Env = append(process.Env, memoryVariable+"="+strconv.Itoa(w.Limits.Memory))
	if w.in, err = process.StdinPipe(); err != nil {
		return err
	}
	out, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start a process to fetch and render: %w", err)
	}
	w.process, w.encoder, w.decoder = process, gob.NewEncoder(w.in), gob.NewDecoder(out)
	return nil
}

// Close ends the process.
func (w *Worker) Close() {
	if w.process != nil {
		_ = w.process.Process.Kill() // it may have ended already
		_ = w.process.Wait()         // which reports the kill
	}
	*w = Worker{Limits: w.Limits}
}

// exchange sends a request, if there is one, and waits for the next reply until a deadline.
func (w *Worker) exchange(ctx context.Context, message *request, step string, limit time.Duration, deadline time.Time) (*reply, error) {
	if w.process == nil {
		if err := w.start(); err != nil {
			return nil, err
		}
	}
	timed, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	process := w.process.Process
	stop := context.AfterFunc(timed, func() { _ = process.Kill() }) // it may have ended already
	var answer reply
	var err error
	if message != nil {
		message.Limits = w.Limits
		err = w.encoder.Encode(message)
	}
	if err == nil {
		err = w.decoder.Decode(&answer)
	}
	switch {
	case !stop():
		w.Close()
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s %w of %s", step, ErrLimit, limit))
	case err != nil:
		// The process ends itself at the limit, and Go ends it for a stack or an allocation that is far too large.
		w.Close()
		return nil, fmt.Errorf("%s %w of %d MiB of memory, or crashed", step, ErrLimit, w.Limits.Memory>>20)
	case answer.Failure != "":
		return nil, errors.New(answer.Failure)
	}
	return &answer, nil
}

// Probe is [fetch.Client.Probe]. Only SSH needs the process, since its library cannot be stopped.
func (w *Worker) Probe(ctx context.Context, load Load) (string, error) {
	if u, err := address.Parse(fetch.URLOf(load.Source)); err == nil && u.Scheme == "ssh" {
		answer, err := w.exchange(ctx, &request{Probe: &load}, "the fetch", w.Limits.FetchTime, time.Now().Add(w.Limits.FetchTime))
		if err != nil {
			return "", err
		}
		return answer.Mark, nil
	}
	timed, cancel := context.WithTimeout(ctx, w.Limits.FetchTime)
	defer cancel()
	mark, err := probe(timed, &load, w.Limits)
	if timed.Err() != nil {
		return "", cmp.Or(ctx.Err(), fmt.Errorf("the fetch %w of %s", ErrLimit, w.Limits.FetchTime))
	}
	return mark, err
}

func probe(ctx context.Context, load *Load, limits Limits) (string, error) {
	client, err := fetch.NewClient(load.Source, load.Allowed, load.Credentials, limits.Limits)
	if err != nil {
		return "", err
	}
	defer client.Close()
	return client.Probe(ctx, load.Source)
}

// Load fetches a source and, unless it is a chart, renders it. The origin is
// set if the download succeeded, even if there is an error.
func (w *Worker) Load(ctx context.Context, load Load) (*Loaded, error) {
	fetched, err := w.exchange(ctx, &request{Load: &load}, "the fetch", w.Limits.FetchTime, time.Now().Add(w.Limits.FetchTime))
	if err != nil {
		return &Loaded{}, err
	}
	step, limit := "the rendering", w.Limits.RenderTime
	if fetched.Loaded.Format == render.Helm {
		step, limit = "the fetch of the chart's dependencies", w.Limits.FetchTime
	}
	done, err := w.exchange(ctx, nil, step, limit, time.Now().Add(limit))
	if err != nil {
		return fetched.Loaded, err
	}
	return done.Loaded, nil
}

// Render renders a chart for one release. Objects that the last rendering had
// too share their JSON with it.
func (w *Worker) Render(ctx context.Context, chart *render.Chart, release render.Release, lookup render.Lookup) (*render.Rendering, error) {
	message := &request{Release: &release}
	if chart != w.chart {
		message.Chart, w.chart = chart, chart
	}
	for deadline := time.Now().Add(w.Limits.RenderTime); ; {
		answer, err := w.exchange(ctx, message, "the rendering", w.Limits.RenderTime, deadline)
		if err != nil {
			return nil, err
		}
		if answer.Lookup == nil {
			for at, before := range answer.Repeats {
				answer.Rendering.Objects[at].JSON = w.last[before].JSON
			}
			w.last = answer.Rendering.Objects
			return answer.Rendering, nil
		}
		message = new(request)
		if message.Found, err = lookup(answer.Lookup[0], answer.Lookup[1], answer.Lookup[2], answer.Lookup[3]); err != nil {
			w.Close()
			return nil, err
		}
	}
}
