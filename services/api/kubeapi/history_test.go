package kubeapi

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestHistoryIsBoundedPerKind(t *testing.T) {
	for name, tc := range map[string]struct{ size, kept int }{"count": {1, historyChanges}, "bytes": {historyBytes / 4, 4}} {
		h, data, last := NewHistory(1), make([]byte, tc.size), uint64(2*tc.kept)
		for version := uint64(2); version <= last; version++ {
			h.Append(Change{Version: version, Old: &Record{Ref: Ref{Kind: CRDKind}, Data: data}})
		}
		oldest := last - uint64(tc.kept)
		if changes, _, _, err := h.since(CRDKind, oldest); err != nil || len(changes) != tc.kept {
			t.Errorf("%s: %d changes, %v", name, len(changes), err)
		}
		if _, _, _, err := h.since(CRDKind, oldest-1); !apierrors.IsResourceExpired(err) {
			t.Errorf("%s: beyond the ring: %v", name, err)
		}
		if _, head, _, err := h.since(NamespaceKind, 1); err != nil || head != last {
			t.Errorf("%s: a quiet kind is at %d, %v", name, head, err)
		}
	}
}
