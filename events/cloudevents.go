package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/nats-io/nats.go"
)

// attributes calls set with each CloudEvents attribute that e has.
func (e *Event) attributes(set func(name, value string)) {
	text := func(name, value string) {
		if value != "" {
			set(name, value)
		}
	}
	number := func(name string, n uint64) {
		if n != 0 {
			set(name, strconv.FormatUint(n, 10))
		}
	}
	text("id", e.ID)
	text("type", e.Type)
	text("source", e.Source)
	text("subject", e.Subject)
	if !e.Time.IsZero() {
		set("time", e.Time.UTC().Format(time.RFC3339Nano))
	}
	text("authtype", authType(e.Author))
	text("authid", e.Author)
	text("release", e.Release)
	number("basis", e.Basis.Seq)
	text("basishash", e.Basis.Hash)
	number("cause", e.Cause)
	number("remaining", uint64(e.Remaining))
	if e.Seq != 0 {
		// The sequence extension compares as text, hence the padding.
		set("sequence", fmt.Sprintf("%020d", e.Seq))
	}
}

// authType returns the kind of an author, which the Auth Context extension
// requires beside authid. It is derived from the name, so events that were
// stored without it have it too, and the running hash need not cover it.
func authType(author string) string {
	switch {
	case author == "":
		return ""
	case strings.HasPrefix(author, "system:serviceaccount:"):
		return "service_account"
	case strings.HasPrefix(author, "system:"):
		return "system"
	}
	return "user"
}

// fromAttributes is the reverse of attributes. It leaves Data nil.
func fromAttributes(get func(name string) string, data []byte) (*Event, error) {
	var errs []error
	number := func(name string, bits int) uint64 {
		text := get(name)
		if text == "" {
			return 0
		}
		n, err := strconv.ParseUint(text, 10, bits)
		if err != nil {
			errs = append(errs, fmt.Errorf("attribute %s: %w", name, err))
		}
		return n
	}
	e := &Event{
		ID: get("id"), Type: get("type"), Source: get("source"), Subject: get("subject"),
		Author: get("authid"), Release: get("release"),
		Basis: Position{Seq: number("basis", 64), Hash: get("basishash")},
		Cause: number("cause", 64), Remaining: int(number("remaining", 31)), Seq: number("sequence", 64),
		Raw: data,
	}
	if text := get("time"); text != "" {
		at, err := time.Parse(time.RFC3339Nano, text)
		e.Time, errs = at.UTC(), append(errs, err)
	}
	if get("specversion") != event.CloudEventsVersionV1 || e.ID == "" || e.Type == "" || e.Source == "" {
		return nil, errors.New("not a CloudEvent: it needs specversion 1.0, id, source and type")
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return e, nil
}

// Message returns e as a NATS message in binary mode. Call Encode first.
func (e *Event) Message(subject string) *nats.Msg {
	header := nats.Header{"ce-specversion": {event.CloudEventsVersionV1}, "ce-datacontenttype": {event.ApplicationJSON}}
	e.attributes(func(name, value string) { header["ce-"+name] = []string{escapeHeader(value)} })
	return &nats.Msg{Subject: subject, Header: header, Data: e.Raw}
}

// FromMessage reads a CloudEvent in binary or structured mode.
func FromMessage(header nats.Header, body []byte) (*Event, error) {
	e, err := Undecoded(header, body)
	if err != nil {
		return nil, err
	}
	return e, e.Decode()
}

// Undecoded is FromMessage, but may leave Data nil until [Event.Decode]. It is
// for passing events on, where decoding would take most of the time.
func Undecoded(header nats.Header, body []byte) (*Event, error) {
	header = lowerCase(header)
	if _, binary := header["ce-specversion"]; !binary {
		e := new(Event)
		return e, e.UnmarshalJSON(body)
	}
	var escapeErr error
	e, err := fromAttributes(func(name string) string {
		value, err := url.PathUnescape(header.Get("ce-" + name))
		if err != nil {
			escapeErr = fmt.Errorf("header ce-%s: %w", name, err)
		}
		return value
	}, body)
	if escapeErr != nil {
		return nil, escapeErr
	}
	return e, err
}

// lowerCase returns a header whose attributes are in lower case. NATS headers
// are case-sensitive, and other clients capitalize them.
func lowerCase(header nats.Header) nats.Header {
	for name := range header {
		if len(name) > 3 && strings.EqualFold(name[:3], "ce-") && name != strings.ToLower(name) {
			lower := make(nats.Header, len(header))
			for name, values := range header {
				lower[strings.ToLower(name)] = values
			}
			return lower
		}
	}
	return header
}

// escapeHeader percent-encodes what the NATS binding of CloudEvents asks for.
func escapeHeader(value string) string {
	unsafe := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '%' }
	if !strings.ContainsFunc(value, unsafe) {
		return value
	}
	var escaped []byte
	for _, b := range []byte(value) {
		if unsafe(rune(b)) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// CloudEvent returns e as the CloudEvents SDK's type. Call Encode first.
func (e *Event) CloudEvent() event.Event {
	ce := event.New()
	e.attributes(func(name, value string) {
		switch name {
		case "id":
			ce.SetID(value)
		case "type":
			ce.SetType(value)
		case "source":
			ce.SetSource(value)
		case "subject":
			ce.SetSubject(value)
		case "time":
			ce.SetTime(e.Time)
		default:
			ce.SetExtension(name, value)
		}
	})
	ce.SetDataContentType(event.ApplicationJSON)
	ce.DataEncoded = e.Raw
	return ce
}

// MarshalJSON writes e in structured mode.
func (e *Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

// UnmarshalJSON reads e from structured mode.
func (e *Event) UnmarshalJSON(doc []byte) error {
	if own, ok := fromOwnJSON(doc); ok {
		*e = *own
		return nil
	}
	// The SDK would read the first of several events, and drop the rest.
	if !json.Valid(doc) {
		return errors.New("not a CloudEvent: it is not one whole JSON document")
	}
	var ce event.Event
	if err := ce.UnmarshalJSON(doc); err != nil {
		return fmt.Errorf("not a CloudEvent: %w", err)
	}
	if err := ce.Validate(); err != nil {
		return fmt.Errorf("not a CloudEvent: %w", err)
	}
	attrs := map[string]string{
		"specversion": ce.SpecVersion(), "id": ce.ID(), "type": ce.Type(), "source": ce.Source(), "subject": ce.Subject(),
	}
	if !ce.Time().IsZero() {
		attrs["time"] = ce.Time().Format(time.RFC3339Nano)
	}
	for name, value := range ce.Extensions() {
		text, err := types.Format(value)
		if err != nil {
			return fmt.Errorf("attribute %s: %w", name, err)
		}
		attrs[name] = text
	}
	parsed, err := fromAttributes(func(name string) string { return attrs[name] }, ce.Data())
	if err != nil {
		return err
	}
	*e = *parsed
	return e.Decode()
}
