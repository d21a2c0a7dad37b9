package events

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// PublishSource is the source of the events that a [Client] publishes.
	PublishSource = "pennant-client"

	answerTimeout  = 30 * time.Second
	publishTimeout = 3 * time.Minute
)

// Publish sends an [Apply] or a [Delete], and returns once the hub has it on
// disk. If the hub refuses, the error comes with the answer that lists why.
func (c *Client) Publish(ctx context.Context, request Data) (*Answer, error) {
	return c.PublishOnce(ctx, rand.Text(), request)
}

// PublishOnce is Publish with an id of the caller's choice. For 24 hours the
// hub answers this user's further requests of that id as duplicates.
//
// Both send the event again while its outcome is open, for up to three minutes.
func (c *Client) PublishOnce(ctx context.Context, id string, request Data) (*Answer, error) {
	if id == "" {
		return nil, errors.New("publish: the id is empty")
	}
	e := &Event{ID: id, Source: PublishSource, Time: time.Now(), Data: request}
	if err := e.Encode(); err != nil {
		return nil, err
	}
	conn, err := c.bus(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for {
		answer, err := ask(ctx, conn, e)
		switch {
		case errors.Is(err, nats.ErrMaxPayload):
			return nil, fmt.Errorf("publish: the request takes %d bytes and the hub accepts %d; split it", len(e.Raw), conn.MaxPayload())
		case answer != nil && len(answer.Errors) > 0 && answer.Errors[0].Code == http.StatusUnauthorized && pause(ctx):
			// The key that signed the credential may have been retired. If it is the
			// user who is refused, the request for a new credential says so.
			conn.distrust()
		case answer != nil && !answer.open():
			return answer, err
		case answer == nil && (!passing(err) || conn.IsClosed()):
			return nil, fmt.Errorf("publish: %w", err)
		case !pause(ctx):
			return nil, fmt.Errorf("publish: the hub has not confirmed event %s, which may or may not be stored (%w): %w", id, err, ctx.Err())
		}
	}
}

func ask(ctx context.Context, conn *Conn, e *Event) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	message, err := conn.Ask(ctx, e.Message(""))
	if err != nil {
		return nil, err
	}
	answer, err := dataOf[*Answer](message)
	if err != nil {
		return nil, err
	}
	return answer, answer.Err()
}

// open reports whether the hub could not tell if it stored the request.
func (a *Answer) open() bool {
	return len(a.Errors) > 0 && a.Errors[0].Code == http.StatusServiceUnavailable
}

// dataOf reads a message that must hold a T.
func dataOf[T Data](message *nats.Msg) (data T, _ error) {
	e, err := FromMessage(message.Header, message.Data)
	if err != nil {
		return data, err
	}
	data, ok := e.Data.(T)
	if !ok {
		return data, fmt.Errorf("the hub sent the type %s, which needs Pennant %s or later", e.Type, e.Release)
	}
	return data, nil
}
