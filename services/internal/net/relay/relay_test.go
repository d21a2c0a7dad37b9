package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var east = wire.Agent{Cluster: "east", Key: "key"}

// ends are the two connections of a read.
type ends struct {
	*testing.T
	hub, agent *nats.Conn
	// jam is held while nothing that the agent sends gets through.
	jam *sync.Mutex
}

func connect(t *testing.T) ends {
	t.Parallel()
	e := ends{T: t, jam: new(sync.Mutex)}
	s, err := natsserver.NewServer(&natsserver.Options{Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, NoSigs: true, NoLog: true})
	e.check(err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	e.hub, err = nats.Connect(s.ClientURL(), nats.Timeout(time.Minute))
	e.check(err)
	t.Cleanup(e.hub.Close)
	e.agent, err = nats.Connect(s.ClientURL(), nats.Timeout(time.Minute), nats.SetCustomDialer(e))
	e.check(err)
	t.Cleanup(e.agent.Close)
	return e
}

// Dial returns a connection that takes any amount at once, as a deep socket buffer would.
func (e ends) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	queue := make(chan []byte, 1<<16)
	go func() {
		for {
			select {
			case data := <-queue:
				e.jam.Lock()
				_, _ = conn.Write(data) // The reading side notices a broken connection.
				e.jam.Unlock()
			case <-e.Context().Done():
				return
			}
		}
	}()
	return queuedConn{conn, queue}, nil
}

type queuedConn struct {
	net.Conn
	queue chan []byte
}

func (c queuedConn) Write(p []byte) (int, error) {
	c.queue <- bytes.Clone(p)
	return len(p), nil
}

func (e ends) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e ends) serve(body func(context.Context, wire.Read) io.Reader) {
	e.check(Serve(e.Context(), e.agent, east, func(ctx context.Context, read wire.Read) (*http.Response, error) {
		header := http.Header{"Content-Type": {"text/plain"}, "Set-Cookie": {"a=b"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body(ctx, read))}, nil
	}))
	e.check(e.agent.FlushTimeout(time.Minute))
}

// open returns a read that is closed with the test.
func (e ends) open() (io.ReadCloser, error) {
	response, err := Open(e.Context(), e.hub, east, wire.Read{})
	if err != nil {
		return nil, err
	}
	e.Cleanup(func() { _ = response.Body.Close() })
	if len(response.Header) != 1 {
		e.Errorf("the header is %v", response.Header)
	}
	return response.Body, nil
}

func (e ends) await(done func() bool) {
	e.Helper()
	e.check(wait.PollUntilContextTimeout(e.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnAnswerArrivesWholeOrFails(t *testing.T) {
	e := connect(t)
	bodies := make(chan io.Reader, 1)
	e.serve(func(context.Context, wire.Read) io.Reader { return <-bodies })
	random := rand.NewChaCha8([32]byte{1})
	for i, size := range []int{0, 1, frameSize, frameSize + 1, window * frameSize, 1 << 20, 0, 100, 500 << 10} {
		want, end := make([]byte, size), io.EOF
		_, _ = random.Read(want)
		if i >= 6 {
			end = errors.New("reset")
		}
		bodies <- io.MultiReader(iotest.HalfReader(bytes.NewReader(want)), iotest.ErrReader(end))
		body, err := e.open()
		e.check(err)
		got, err := io.ReadAll(body)
		if !bytes.Equal(got, want) || (err == nil) != errors.Is(end, io.EOF) {
			t.Errorf("%d bytes that end in %v came as %d that end in %v", size, end, len(got), err)
		}
	}
}

func TestAnUnreadAnswerWaitsAtTheMember(t *testing.T) {
	e := connect(t)
	var taken atomic.Int64
	ended := make(chan struct{})
	e.serve(func(ctx context.Context, _ wire.Read) io.Reader {
		context.AfterFunc(ctx, func() { close(ended) })
		return readerFunc(func(p []byte) (int, error) { taken.Add(1); return len(p), nil })
	})
	body, err := e.open()
	e.check(err)
	e.await(func() bool { return taken.Load() >= window })
	time.Sleep(200 * time.Millisecond)
	if got := taken.Load(); got > window+1 {
		t.Errorf("%d frames were taken from the member", got)
	}
	e.check(body.Close())
	<-ended
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	e := connect(t)
	e.serve(func(context.Context, wire.Read) io.Reader { return rand.NewChaCha8([32]byte{}) })
	body, err := e.open()
	e.check(err)
	// The whole limit would take a minute at an agent's pace.
	body.(*receiver).size = MaxAnswer - 3*frameSize
	if n, err := io.Copy(io.Discard, body); n != 3*frameSize || err == nil {
		t.Errorf("%d more bytes came, and then %v", n, err)
	}
}

func TestLittleQueuesAheadOfAHeartbeat(t *testing.T) {
	e := connect(t)
	flood := make(chan struct{})
	e.serve(func(context.Context, wire.Read) io.Reader {
		return readerFunc(func(p []byte) (int, error) { <-flood; return len(p), nil })
	})
	var bodies []io.Reader
	for range 20 {
		body, err := e.open()
		e.check(err)
		bodies = append(bodies, body)
	}
	e.check(e.agent.FlushTimeout(time.Minute))
	e.jam.Lock()
	before := e.agent.Stats().OutBytes
	close(flood)
	e.await(func() bool { return e.agent.Stats().OutBytes-before >= maxInTransit-frameSize })
	time.Sleep(300 * time.Millisecond)
	if queued := e.agent.Stats().OutBytes - before; queued > maxInTransit+4<<10 {
		t.Errorf("%d bytes wait in the connection", queued)
	}
	e.jam.Unlock()
	for _, body := range bodies {
		_, err := io.CopyN(io.Discard, body, frameSize)
		e.check(err)
	}
}

func TestOpenReadsAreBounded(t *testing.T) {
	e := connect(t)
	e.serve(func(ctx context.Context, _ wire.Read) io.Reader {
		return readerFunc(func([]byte) (int, error) { <-ctx.Done(); return 0, ctx.Err() })
	})
	var last io.Closer
	for range maxOpen {
		body, err := e.open()
		e.check(err)
		last = body
	}
	if _, err := e.open(); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("one read too many gave %v", err)
	}
	e.check(last.Close())
	e.await(func() bool {
		_, err := e.open()
		return err == nil
	})
}

func TestAnAgentThatIsAbsentSilentOrGarbled(t *testing.T) {
	e := connect(t)
	if _, err := e.open(); !errors.Is(err, ErrUnheard) {
		t.Errorf("with no agent: %v", err)
	}
	answers := make(chan func(subject string) *nats.Msg, 1)
	_, err := e.agent.Subscribe(east.ReadControl("*"), func(open *nats.Msg) {
		if open.Reply == "" {
			return
		}
		if frame := <-answers; frame != nil {
			_ = e.agent.PublishMsg(frame(open.Reply)) // The test fails if it is lost.
		}
	})
	e.check(errors.Join(err, e.agent.FlushTimeout(time.Minute)))
	good := []byte(`{"code": 200}`)
	for name, frame := range map[string]func(string) *nats.Msg{
		"a gap":         func(to string) *nats.Msg { return frameMessage(to, frameHead, 1, good) },
		"no head":       func(to string) *nats.Msg { return frameMessage(to, frameData, 0, good) },
		"an early end":  func(to string) *nats.Msg { return frameMessage(to, frameEnd, 0, nil) },
		"a bad code":    func(to string) *nats.Msg { return frameMessage(to, frameHead, 0, []byte(`{"code": 101}`)) },
		"a bad failure": func(to string) *nats.Msg { return frameMessage(to, frameFailure, 0, []byte(`{}`)) },
		"a large frame": func(to string) *nats.Msg { return frameMessage(to, frameAlive, 0, make([]byte, frameSize+1)) },
	} {
		answers <- frame
		if _, err := e.open(); !errors.Is(err, errGarbled) {
			t.Errorf("with %s: %v", name, err)
		}
	}
	answers <- nil
	if _, err := e.open(); !errors.Is(err, ErrSilent) {
		t.Errorf("with no answer: %v", err)
	}
}
