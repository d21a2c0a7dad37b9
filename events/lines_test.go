package events

import (
	"strings"
	"testing"
)

func TestASecondEventOnALineIsRefusedNotDropped(t *testing.T) {
	e := &Event{ID: "1", Source: "api", Seq: 1, Data: &ObjectDeleted{Key: "ConfigMap/a/b"}}
	if err := e.Encode(); err != nil {
		t.Fatal(err)
	}
	line := string(e.AppendJSON(nil))
	for separator, wantEvents := range map[string]int{"\n": 2, "\r\n": 2, "\r": 0, " ": 0, "": 0} {
		read, failed := 0, false
		for _, err := range ReadLines(strings.NewReader(line + separator + line)) {
			failed = err != nil
			if !failed {
				read++
			}
		}
		if read != wantEvents || failed != (wantEvents == 0) {
			t.Errorf("separated by %q: read %d events, failed %v", separator, read, failed)
		}
	}
}
