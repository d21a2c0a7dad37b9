package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
)

const (
	// maxPublishing bounds the events in progress; one more is refused at once.
	maxPublishing  = 128
	publishTimeout = 10 * time.Minute
	maxAttribute   = 1024
)

func (s *Service) servePublished(ctx context.Context) error {
	defer close(s.drained)
	if err := s.prepare(ctx); err != nil {
		return err
	}
	var handlers errgroup.Group
	handlers.SetLimit(maxPublishing)
	defer handlers.Wait() //nolint:errcheck // no handler returns one
	fleet := s.config.Bus.Fleet
	subscription, err := fleet.QueueSubscribeSync(events.PublishSubjects, runner.API)
	if err == nil {
		defer subscription.Unsubscribe() //nolint:errcheck // the connection may have closed first
		err = fleet.Flush()
	}
	if err != nil {
		return fmt.Errorf("subscribe to published events: %w", err)
	}
	close(s.started)
	go s.unsubscribeOnDrain(ctx, subscription)
	for {
		msg, err := subscription.NextMsgWithContext(ctx)
		if errors.Is(err, nats.ErrSlowConsumer) {
			continue // the senders of dropped events time out and send again
		}
		if errors.Is(err, nats.ErrBadSubscription) {
			return nil // It was drained.
		}
		if err != nil {
			return fmt.Errorf("receive published events: %w", err)
		}
		started := handlers.TryGo(func() error {
			s.reply(msg, s.handlePublished(ctx, msg))
			return nil
		})
		if !started {
			s.reply(msg, refused(fmt.Errorf("the hub is working on %d published events: send this one again", maxPublishing)))
		}
	}
}

func (s *Service) handlePublished(ctx context.Context, msg *nats.Msg) *events.Answer {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	who, login, err := s.config.Bus.Sender(msg)
	if err == nil {
		ctx, err = s.config.Gate.Enter(ctx, login)
	}
	if err != nil {
		return refused(apierrors.NewUnauthorized(err.Error()))
	}
	e, err := readPublished(msg)
	if err != nil {
		return refused(apierrors.NewBadRequest(err.Error()))
	}
	b, err := s.newBatch(ctx, who, e.Data)
	if err != nil {
		return refused(err)
	}
	// Encoding the data afresh keeps the sender's spacing from counting as content.
	if err := e.Encode(); err != nil {
		return refused(err)
	}
	b.request = &events.RequestID{Source: e.Source, ID: e.ID, Content: s.config.Vault.Fingerprint(append([]byte(e.Type), e.Raw...))}
	_, answer := b.run(ctx)
	return answer
}

func readPublished(msg *nats.Msg) (*events.Event, error) {
	e, err := events.FromMessage(msg.Header, msg.Data)
	if err != nil || e.Data == nil {
		return e, err
	}
	if len(e.ID) > maxAttribute || len(e.Source) > maxAttribute {
		return nil, fmt.Errorf("an event's id and source may have at most %d bytes each", maxAttribute)
	}
	// A misspelt dryRun must not be ignored.
	strict := json.NewDecoder(bytes.NewReader(e.Raw))
	strict.DisallowUnknownFields()
	if err := strict.Decode(e.Data); err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.Type, err)
	}
	return e, nil
}

// reply answers in the CloudEvents mode of the request.
func (s *Service) reply(request *nats.Msg, answer *events.Answer) {
	if request.Reply == "" {
		return
	}
	e := &events.Event{ID: rand.Text(), Source: runner.API, Time: time.Now().UTC(), Data: answer}
	err := e.Encode()
	msg := e.Message("")
	if err == nil && !isBinary(request.Header) {
		msg.Header = nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}
		msg.Data, err = e.MarshalJSON()
	}
	if err == nil {
		err = s.config.Bus.Reply(request, msg)
	}
	if err != nil {
		slog.Warn("cannot answer a published event", "subject", request.Subject, "err", err)
	}
}

func isBinary(header nats.Header) bool {
	for name := range header {
		if strings.EqualFold(name, "ce-specversion") {
			return true
		}
	}
	return false
}
