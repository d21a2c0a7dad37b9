package events

func init() {
	register[SessionContinued]()
	register[SessionEnded]()
}

// SessionRef names a session: the writes of one kubectl or Helm command, which
// come one by one and should make one revision. Each such write names its session.
type SessionRef struct {
	Session string `json:"session"`
}

// FeatureLevel implements Leveled.
func (SessionRef) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (SessionRef) Scope() Scope { return Scope{} }

// SessionContinued records that a command is still at work, though it has changed
// nothing for a while.
type SessionContinued struct{ SessionRef }

// EventType implements Data.
func (*SessionContinued) EventType() string { return "dev.pennant.session.continued.v1" }

// Summary implements Logged.
func (d *SessionContinued) Summary() string { return "the command " + d.Session + " is still at work" }

// SessionEnded records that a command has made all its writes.
type SessionEnded struct{ SessionRef }

// EventType implements Data.
func (*SessionEnded) EventType() string { return "dev.pennant.session.ended.v1" }

// Summary implements Logged.
func (d *SessionEnded) Summary() string { return "the command " + d.Session + " has ended" }
