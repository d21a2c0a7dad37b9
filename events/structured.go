package events

import (
	"bytes"
	"encoding/json"
	"strings"
)

// AppendJSON appends e in structured mode, on one line and with its attributes
// in a fixed order. The data goes in byte for byte, since the running hash
// covers it. Call Encode first.
func (e *Event) AppendJSON(line []byte) []byte {
	line = append(line, `{"specversion":"1.0"`...)
	e.attributes(func(name, value string) {
		line = append(append(append(line, `,"`...), name...), `":`...)
		line = appendString(line, value)
	})
	line = append(line, `,"datacontenttype":"application/json"`...)
	if len(e.Raw) > 0 {
		// JSON can hold a line break only between its tokens.
		data := e.Raw
		if bytes.IndexByte(data, '\n') >= 0 {
			data = bytes.ReplaceAll(data, []byte("\n"), nil)
		}
		line = append(append(line, `,"data":`...), data...)
	}
	return append(line, '}')
}

func appendString(line []byte, text string) []byte {
	if needsEscape(text) {
		quoted, _ := json.Marshal(text) // every string has a JSON form
		return append(line, quoted...)
	}
	return append(append(append(line, '"'), text...), '"')
}

// fromOwnJSON reads what AppendJSON writes, much sooner than the SDK. It
// reports false for all else, and for an attribute that needed an escape.
func fromOwnJSON(line []byte) (*Event, bool) {
	const start, end = `{"`, `","datacontenttype":"application/json","data":`
	head, data, found := bytes.Cut(line, []byte(end))
	data, closed := bytes.CutSuffix(bytes.TrimSpace(data), []byte("}"))
	if !found || !closed || !bytes.HasPrefix(head, []byte(start)) {
		return nil, false
	}
	attributes := make([][2]string, 0, 16)
	for pair := range strings.SplitSeq(string(head[len(start):]), `","`) {
		name, value, ok := strings.Cut(pair, `":"`)
		if !ok || needsEscape(name) || needsEscape(value) {
			return nil, false
		}
		attributes = append(attributes, [2]string{name, value})
	}
	e, err := fromAttributes(func(name string) string {
		for _, attribute := range attributes {
			if attribute[0] == name {
				return attribute[1]
			}
		}
		return ""
	}, bytes.Clone(data))
	// Decoding checks that nothing follows the data, unless its type is unknown.
	return e, err == nil && e.Decode() == nil && (e.Data != nil || json.Valid(data))
}

func needsEscape(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}
