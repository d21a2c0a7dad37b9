package events

func init() { register[ListeningResumed]() }

// ListeningResumed records that the hub can hear agents again, after a start or
// a broken connection. A lost cluster's time to failover counts from here, since
// the hub cannot know whether it was silent in between.
type ListeningResumed struct{}

// EventType implements Data.
func (*ListeningResumed) EventType() string { return "dev.pennant.listening.resumed.v1" }

// Scope implements Logged.
func (*ListeningResumed) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (*ListeningResumed) Summary() string { return "the hub listens for lost clusters again" }
