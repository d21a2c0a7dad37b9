package eventlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// readAhead is how much a reader holds that its caller has not asked for yet.
	// A larger event is fetched alone.
	readAhead = 1 << 20
	// A short heartbeat finds out soon when the consumer's server has gone.
	heartbeat = time.Second
	pullTime  = 20 * time.Second
	// pullEvents is more than fit in readAhead.
	pullEvents = readAhead / 64
)

// errIdle means that the consumer is alive and has had nothing to send for a while.
var errIdle = errors.New("no event has come")

// feed pulls messages from a consumer of its own. The client's own ways to pull
// need a buffer that holds the largest event, and keep it full while the reader
// stalls: tens of megabytes for each reader.
type feed struct {
	log              *Log
	stream, consumer string
	// server is the name of the one that the consumer reads from, in a cluster.
	server string
	// backlog is the number of messages that were waiting when the feed was opened.
	backlog uint64
	inbox   *nats.Subscription
	// left is how many bytes the open pull may still bring. It is 0 if none is open.
	left int
	// oversize is set if the next message does not fit in readAhead.
	oversize bool
}

func (l *Log) openFeed(ctx context.Context, stream string, config jetstream.ConsumerConfig) (*feed, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	config.AckPolicy, config.InactiveThreshold, config.Replicas, config.MemoryStorage = jetstream.AckNonePolicy, 30*time.Second, 1, true
	consumer, err := l.js.CreateConsumer(ctx, stream, config)
	if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	f := &feed{log: l, stream: stream, consumer: info.Name, backlog: info.NumPending}
	if info.Cluster != nil {
		f.server = info.Cluster.Leader
	}
	f.inbox, err = l.js.Conn().SubscribeSync(nats.NewInbox())
	return f, err
}

func (f *feed) close() {
	_ = f.inbox.Unsubscribe() // It fails only if the connection is closed.
	// If this fails, the server drops the consumer once it has been idle.
	go func() { _ = f.log.js.DeleteConsumer(context.Background(), f.stream, f.consumer) }()
}

// next returns the next message, or errIdle after idleCheck without one.
func (f *feed) next(ctx context.Context) (*nats.Msg, error) {
	for began := time.Now(); time.Since(began) < idleCheck; {
		if err := f.pull(); err != nil {
			return nil, err
		}
		message, err := f.receive(ctx)
		if err != nil {
			return nil, err
		}
		switch status, why := message.Header.Get("Status"), message.Header.Get("Description"); {
		case status == "":
			f.left = max(0, f.left-message.Size())
			return message, nil
		case status == "100": // a heartbeat
		case status == "408": // the pull has expired
			f.left = 0
		case status == "409" && strings.HasSuffix(why, "MaxBytes"):
			f.left, f.oversize = 0, f.left == readAhead
		default:
			return nil, fmt.Errorf("NATS ended the read: %s %s", status, why)
		}
	}
	return nil, errIdle
}

// pull asks for more, unless the last request is still open.
func (f *feed) pull() error {
	if f.left > 0 {
		return nil
	}
	request := struct {
		Batch     int           `json:"batch"`
		MaxBytes  int           `json:"max_bytes,omitempty"`
		Expires   time.Duration `json:"expires"`
		Heartbeat time.Duration `json:"idle_heartbeat"`
	}{pullEvents, readAhead, pullTime, heartbeat}
	if f.oversize {
		request.Batch, request.MaxBytes = 1, 0
	}
	f.left, f.oversize = max(request.MaxBytes, 1), false
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return f.log.js.Conn().PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+f.stream+"."+f.consumer, f.inbox.Subject, data)
}

func (f *feed) receive(ctx context.Context) (*nats.Msg, error) {
	patience := 2 * heartbeat
	if f.left == 1 { // a large message is on its way
		patience += time.Duration(f.log.js.Conn().MaxPayload()) * time.Second / slowestRate
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return f.inbox.NextMsgWithContext(ctx)
}
