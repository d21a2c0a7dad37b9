package api

import "testing"

func TestMirroredStatusMustFitItsKind(t *testing.T) {
	const head = `{"apiVersion":"apps/v1","kind":"Deployment","status":`
	for status, want := range map[string]string{`{"replicas":2}`: `{"replicas":2}`, `{"replicas":"two"}`: `{}`} {
		if got := string(withMirroredStatus([]byte(head+`{}}`), []byte(status))); got != head+want+`}` {
			t.Errorf("%s gives %s", status, got)
		}
	}
}
