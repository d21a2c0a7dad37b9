package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"
)

func anyEvent(t *rapid.T) *Event {
	text := rapid.StringN(1, 20, -1)
	e := &Event{
		ID: rapid.StringMatching(`[a-z0-9-]{1,20}`).Draw(t, "id"), Source: "api",
		Subject: rapid.StringMatching(`([A-Za-z./%"é-]{1,20})?`).Draw(t, "subject"), Author: text.Draw(t, "author"), Release: "v0.1.0",
		Time:  time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC(),
		Basis: Position{Seq: rapid.Uint64().Draw(t, "basis"), Hash: "00ff"}, Cause: rapid.Uint64().Draw(t, "cause"),
		Remaining: rapid.IntRange(0, 20000).Draw(t, "remaining"), Seq: rapid.Uint64().Draw(t, "seq"),
		Data: &ObjectDeleted{Key: Key(text.Draw(t, "key"))},
	}
	if err := e.Encode(); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestBothModesKeepEveryAttribute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := anyEvent(t)
		message := e.Message("subject")
		for name, values := range message.Header {
			if strings.ContainsFunc(values[0], func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
				t.Fatalf("header %s is not percent-encoded: %q", name, values[0])
			}
		}
		binary, errBinary := FromMessage(message.Header, message.Data)
		structured, errStructured := FromMessage(nil, e.AppendJSON(nil))
		if err := errors.Join(errBinary, errStructured); err != nil {
			t.Fatal(err)
		}
		// A lone comma looks like the end of an attribute, and is left to the SDK.
		plain := !needsEscape(e.Author+e.Subject) && e.Author != ","
		if quick, ok := fromOwnJSON(e.AppendJSON(nil)); ok != plain || ok && !reflect.DeepEqual(quick, e) {
			t.Fatalf("sent %#v\nread quickly %#v", e, quick)
		}
		if !reflect.DeepEqual(binary, e) || !reflect.DeepEqual(structured, e) {
			t.Fatalf("sent %#v\nbinary %#v\nstructured %#v", e, binary, structured)
		}
	})
}

func TestTheSDKAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := anyEvent(t)
		var ce event.Event
		if err := errors.Join(ce.UnmarshalJSON(e.AppendJSON(nil)), ce.Validate()); err != nil {
			t.Fatal(err)
		}
		written, err := ce.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if read, err := FromMessage(nil, written); err != nil || !reflect.DeepEqual(read, e) {
			t.Fatalf("sent %#v\nthrough the SDK %#v (%v)", e, read, err)
		}
		// Binary mode has a header for each attribute that the SDK sees.
		var attributes map[string]json.RawMessage
		if err := json.Unmarshal(written, &attributes); err != nil {
			t.Fatal(err)
		}
		header := e.Message("subject").Header
		for name := range header {
			var want string
			got, err := url.PathUnescape(header.Get(name))
			if err = errors.Join(err, json.Unmarshal(attributes[strings.TrimPrefix(name, "ce-")], &want)); err != nil || got != want {
				t.Fatalf("header %s is %q, and the SDK has %q (%v)", name, got, want, err)
			}
		}
		if len(header) != len(attributes)-1 {
			t.Fatalf("%d headers for %s", len(header), written)
		}
	})
}

func TestWhatIsNoEventIsRefused(t *testing.T) {
	const deleted = "dev.pennant.object.deleted.v1"
	binary := func(name, value string) nats.Header {
		header := nats.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"s"}, "Ce-Type": {deleted}}
		header[name] = []string{value}
		return header
	}
	if _, err := FromMessage(binary("Ce-Cause", "7"), []byte(`{}`)); err != nil {
		t.Errorf("capitalized headers: %v", err)
	}
	for name, message := range map[string]nats.Msg{
		"nothing":        {},
		"plain JSON":     {Data: []byte(`{"kind":"ConfigMap"}`)},
		"older spec":     {Data: []byte(`{"specversion":"0.3","id":"1","source":"s","type":"t"}`)},
		"no source":      {Data: []byte(`{"specversion":"1.0","id":"1","type":"t"}`)},
		"empty id":       {Header: binary("Ce-Id", ""), Data: []byte(`{}`)},
		"bad time":       {Header: binary("Ce-Time", "noon"), Data: []byte(`{}`)},
		"bad number":     {Header: binary("Ce-Cause", "-1"), Data: []byte(`{}`)},
		"bad escape":     {Header: binary("Ce-Subject", "100%"), Data: []byte(`{}`)},
		"data of a list": {Header: binary("Ce-Cause", "1"), Data: []byte(`[]`)},
	} {
		if _, err := FromMessage(message.Header, message.Data); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestTheHashCoversEveryField(t *testing.T) {
	base := Event{ID: "a", Type: "b", Source: "c", Seq: 2, Time: time.Unix(1, 0), Raw: []byte(`{}`)}
	before := Position{Seq: 1, Hash: "00"}
	for name, edit := range map[string]func(*Event){
		"id": func(e *Event) { e.ID = "x" }, "type": func(e *Event) { e.Type = "x" }, "source": func(e *Event) { e.Source = "x" },
		"subject": func(e *Event) { e.Subject = "x" }, "author": func(e *Event) { e.Author = "x" }, "release": func(e *Event) { e.Release = "x" },
		"time": func(e *Event) { e.Time = e.Time.Add(1) }, "basis": func(e *Event) { e.Basis.Seq++ }, "basis hash": func(e *Event) { e.Basis.Hash = "x" },
		"cause": func(e *Event) { e.Cause++ }, "remaining": func(e *Event) { e.Remaining++ }, "data": func(e *Event) { e.Raw = []byte(`{ }`) },
	} {
		edited := base
		edit(&edited)
		if before.Next(&edited) == before.Next(&base) {
			t.Errorf("the hash misses a change of %s", name)
		}
	}
}

// No released type has a second version, so these exist only here.
type (
	resizedV1 struct{ Kilobytes int }
	resizedV2 struct{ Bytes int }
)

func (*resizedV1) EventType() string { return "test.resized.v1" }
func (*resizedV2) EventType() string { return "test.resized.v2" }
func (d *resizedV1) Converted() Data { return &resizedV2{Bytes: d.Kilobytes * 1000} }

func TestAnOlderVersionIsConvertedAndNotRewritten(t *testing.T) {
	register[resizedV1]()
	defer delete(registry, new(resizedV1).EventType())
	stored := []byte(`{"specversion":"1.0","id":"1","type":"test.resized.v1","source":"s","datacontenttype":"application/json","data":{"Kilobytes":2}}`)
	e, err := FromMessage(nil, stored)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(e.Data, &resizedV2{Bytes: 2000}) || !bytes.Equal(e.AppendJSON(nil), stored) {
		t.Errorf("read as %#v, and written as %s", e.Data, e.AppendJSON(nil))
	}
}

func FuzzReadLines(f *testing.F) {
	f.Add([]byte(`{"specversion":"1.0","id":"1","type":"dev.pennant.log.created.v1","source":"api","sequence":"01","datacontenttype":"application/json","data":{"log":"a"}}`))
	f.Add([]byte("\ufeff\r\n{\"specversion\":\"1.0\",\"id\":\"\\u0000\",\"type\":\"t\",\"source\":\"s\"}\n{"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for e, err := range ReadLines(bytes.NewReader(text)) {
			if (e == nil) == (err == nil) || e != nil && (e.ID == "" || e.Type == "") {
				t.Fatalf("got %#v and %v", e, err)
			}
		}
	})
}
