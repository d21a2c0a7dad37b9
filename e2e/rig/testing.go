package rig

import (
	"errors"
	"testing"
)

// ForTest returns a rig that closes with the test, and shows its processes' last output if the test failed.
func ForTest(t testing.TB) *Rig {
	t.Helper()
	r := Must(New())(t)
	t.Cleanup(func() {
		if t.Failed() {
			for _, p := range r.started() {
				t.Logf("last output of %s:\n%s", p.Name, p.Tail())
			}
		}
		Check(t, r.Close())
	})
	return r
}

// Must ends the test on an error and otherwise gives the value: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check ends the test on an error. A test that cannot run on a given cluster is skipped.
func Check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrGivenCluster) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually ends the test unless check returns nil within Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Check(t, Poll(t.Context(), check))
}
