// Package wake lets one goroutine tell another that there is work.
package wake

import "context"

// Signal holds at most one wake-up, so any number that are sent before the
// receiver looks count as one. Receive from it to wait.
type Signal chan struct{}

// New returns a signal that has not been sent.
func New() Signal { return make(Signal, 1) }

// Send wakes the receiver. It never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns true once the signal is sent, and false if ctx ends first.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s:
		return true
	}
}
