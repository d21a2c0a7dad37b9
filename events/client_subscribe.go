package events

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

// StreamPath is where the hub's API answers a [StreamRequest], by POST, with a
// [MemberUpdate].
const StreamPath = "/pennant/queries/stream"

// StreamRequest says where to start in a cluster's member stream.
type StreamRequest struct {
	Cluster string `json:"cluster"`
	// From is the cursor of the last update seen. With none, the stream starts now.
	From Cursor `json:"from,omitzero"`
	// Snapshot starts with all that the cluster should have.
	Snapshot bool `json:"snapshot,omitempty"`
}

// Subscribe yields a cluster's member stream, without disturbing its agent and
// with secret values sealed.
//
// The first update comes at once: it holds what followed the request's cursor,
// which may be nothing. Each later one follows on from the one before, also
// after a broken connection or a slow reader, when one update stands for all
// that were missed. Such updates name their manifests and do not carry them.
func (c *Client) Subscribe(ctx context.Context, request StreamRequest) iter.Seq2[*MemberUpdate, error] {
	return func(yield func(*MemberUpdate, error) bool) {
		if err := c.subscribe(ctx, request, yield); err != nil {
			yield(nil, fmt.Errorf("subscribe to %s: %w", request.Cluster, err))
		}
	}
}

func (c *Client) subscribe(ctx context.Context, request StreamRequest, yield func(*MemberUpdate, error) bool) error {
	conn, err := Dial(ctx, c.config, request.Cluster)
	if err != nil {
		return err
	}
	defer conn.Close()
	w := &watcher{client: c, conn: conn, cluster: request.Cluster, messages: make(chan *nats.Msg, 64), lost: make(chan struct{}, 1)}
	conn.SetReconnectHandler(func(*nats.Conn) { w.lose() })
	conn.SetDisconnectErrHandler(func(*nats.Conn, error) { w.lose() })
	conn.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) { w.lose() })
	if _, err := conn.ChanSubscribe(MemberSubject(request.Cluster), w.messages); err != nil {
		return err
	}
	update, err := w.fetch(ctx, request)
	for err == nil && yield(update, nil) {
		update, err = w.next(ctx, update.Cursor)
	}
	return err
}

// watcher mends a subscription with what the hub's API says it has missed.
type watcher struct {
	client   *Client
	conn     *Conn
	cluster  string
	messages chan *nats.Msg
	// lost says that messages may have been dropped.
	lost chan struct{}
}

func (w *watcher) lose() {
	select {
	case w.lost <- struct{}{}:
	default:
	}
}

// next returns the update that follows a cursor.
func (w *watcher) next(ctx context.Context, after Cursor) (*MemberUpdate, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.lost:
		case message := <-w.messages:
			update, err := dataOf[*MemberUpdate](message)
			if err != nil {
				return nil, err
			}
			if update.Previous == after && !update.Incomplete {
				return update, update.Expand()
			}
			if update.Cursor.Log == after.Log && update.Cursor.Seq <= after.Seq {
				continue
			}
		}
		update, err := w.fetch(ctx, StreamRequest{Cluster: w.cluster, From: after})
		switch {
		case err == nil && update.Cursor != after:
			return update, nil
		case err != nil && !passing(err):
			return nil, err
		case err != nil:
			w.lose()
			pause(ctx)
		}
	}
}

func (w *watcher) fetch(ctx context.Context, request StreamRequest) (*MemberUpdate, error) {
	if !w.conn.IsConnected() {
		// A user who was revoked never connects again, and learns why from the API.
		_, refusal := w.conn.current(ctx)
		return nil, cmp.Or(refusal, nats.ErrDisconnected)
	}
	// Once the server has the subscription, nothing falls between it and the answer.
	if err := w.conn.Flush(); err != nil {
		return nil, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	response, err := w.client.request(ctx, http.MethodPost, StreamPath, nil, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	update := new(MemberUpdate)
	return update, json.NewDecoder(response.Body).Decode(update)
}

// String returns the cursor as LOG:SEQ:HASH.
func (c Cursor) String() string { return fmt.Sprintf("%s:%d:%s", c.Log, c.Seq, c.Hash) }

// ParseCursor reverses [Cursor.String].
func ParseCursor(text string) (Cursor, error) {
	if parts := strings.Split(text, ":"); len(parts) == 3 && parts[0] != "" {
		if seq, err := strconv.ParseUint(parts[1], 10, 64); err == nil {
			return Cursor{Log: parts[0], Position: Position{Seq: seq, Hash: parts[2]}}, nil
		}
	}
	return Cursor{}, fmt.Errorf("the cursor %q is not LOG:SEQ:HASH", text)
}
