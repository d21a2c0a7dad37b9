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
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(text) // every string has a JSON form
		return append(line, quoted...)
	}
	return append(append(append(line, '"'), text...), '"')
}
