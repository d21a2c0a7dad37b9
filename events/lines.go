package events

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// LineError is a line that holds no event.
type LineError struct {
	// Line counts from 1.
	Line int
	Err  error

	text []byte
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// ReadLines yields the events of an exported log, as `pennant log -o json`
// writes it: one structured CloudEvent a line. It ends with the first error.
func ReadLines(r io.Reader) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		lines := bufio.NewReaderSize(r, 64<<10)
		for n, ended := 1, false; !ended; n++ {
			line, err := lines.ReadBytes('\n')
			ended = errors.Is(err, io.EOF)
			if err != nil && !ended {
				yield(nil, err)
				return
			}
			line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
			if len(line) == 0 {
				continue
			}
			e := new(Event)
			if err := e.UnmarshalJSON(line); err != nil {
				yield(nil, &LineError{Line: n, Err: err, text: line})
				return
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}
