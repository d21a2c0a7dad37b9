package link

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// maxTrials bounds the dry runs that are arriving or running at once.
const maxTrials = 8

// serveTrials answers the hub's requests for dry runs until the session ends.
func (l *Link) serveTrials(s *session) error {
	if l.options.Try == nil {
		return nil
	}
	// The subscription calls its handler for one message at a time.
	arriving := map[string]*wire.Assembler{}
	running := make(chan struct{}, maxTrials)
	_, err := s.conn.Subscribe(wire.TrialOf(s.agent, "*").Answer(), func(msg *nats.Msg) {
		id := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
		if arriving[id] == nil {
			if len(arriving) == maxTrials {
				clear(arriving) // These have lost a part, and will never be whole.
			}
			arriving[id] = new(wire.Assembler)
		}
		request, whole := arriving[id].Add(msg)
		if !whole {
			return
		}
		delete(arriving, id)
		select {
		case running <- struct{}{}:
			go func() {
				defer func() { <-running }()
				tried, err := l.try(s.ctx, request)
				s.answerTrial(id, tried, err)
			}()
		default:
			s.answerTrial(id, wire.Tried{}, errors.New("its agent is busy with other dry runs"))
		}
	})
	return err
}

func (l *Link) try(ctx context.Context, request []byte) (wire.Tried, error) {
	trial, err := wire.DecodeAnswer[wire.Trial](request)
	if err != nil {
		return wire.Tried{}, err
	}
	// What has been tried by then must reach the hub before that gives up.
	ctx, cancel := context.WithTimeout(ctx, wire.TrialTime*2/3)
	defer cancel()
	return l.options.Try(ctx, trial), nil
}

// answerTrial ignores errors, since the hub says so if no answer comes.
func (s *session) answerTrial(id string, tried wire.Tried, err error) {
	var failure *wire.Failure
	if err != nil {
		failure = &wire.Failure{Code: wire.CodeUnavailable, Message: err.Error()}
	}
	parts, _ := wire.EncodeAnswer(wire.TrialOf(s.agent, id).Subject(), &tried, failure)
	for _, part := range parts {
		_ = s.conn.PublishMsg(part)
	}
}
