package events

func init() { register[ZoneRecorded]() }

// ZoneRecorded holds the rules of a time zone that a maintenance window names, so
// that no decision depends on the zone files of the machine that makes it.
type ZoneRecorded struct {
	// Zone is an IANA name such as Europe/Berlin.
	Zone string `json:"zone"`
	// Offsets is in the order of time. The first also holds before its start, and
	// the last for ever.
	Offsets []ZoneOffset `json:"offsets"`
}

// ZoneOffset is how far a zone's clocks are ahead of UTC from some moment on.
type ZoneOffset struct {
	// From is a Unix time.
	From    int64 `json:"from"`
	Seconds int   `json:"seconds"`
}

// EventType implements Data.
func (*ZoneRecorded) EventType() string { return "dev.pennant.zone.recorded.v1" }

// FeatureLevel implements Leveled.
func (*ZoneRecorded) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*ZoneRecorded) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *ZoneRecorded) Summary() string { return "rules of the time zone " + d.Zone + " recorded" }
