package wire

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// MaxRequest is the size of the largest request that the hub reads.
	MaxRequest = 2 << 20
	// MaxAsked is the number of manifests or keys in the largest [Fetch] or [Claims].
	MaxAsked = 2000
)

// Enrol asks for a certificate: the first, with a token, or a renewal.
type Enrol struct {
	Key   []byte `json:"key"`
	Token string `json:"token,omitempty"`
}

// Enrolled answers [Enrol].
type Enrolled struct {
	Certificate []byte        `json:"certificate"`
	Lifetime    time.Duration `json:"lifetime"`
	// CA, in PEM, takes the place of the CAs that the agent trusts. v0.1.0 sends none.
	CA string `json:"ca,omitempty"`
}

// Hello opens a session, and repairs it after a gap. Its form and that of a
// [Failure] are the same in every protocol version.
type Hello struct {
	Release   string `json:"release"`
	Protocols []int  `json:"protocols"`
	// Cursor is where the agent stands in its member stream.
	Cursor events.Cursor `json:"cursor"`
	// Snapshot asks for everything, and not only what follows Cursor.
	Snapshot bool `json:"snapshot,omitempty"`
	// Reported is from the last [Receipt]. It shows whether the log has lost reports.
	Reported events.Position `json:"reported,omitzero"`
	// Keys is what the agent has stored.
	Keys events.AgentKeys `json:"keys,omitzero"`
	// Assigned is what the agent has. It is sent only after [CodeUnmatched].
	Assigned map[events.PlacementID]events.Digest `json:"assigned,omitzero"`
}

// Welcome answers [Hello].
type Welcome struct {
	Protocol int `json:"protocol"`
	// Heartbeat is the time between heartbeats.
	Heartbeat time.Duration `json:"heartbeat"`
	// Spread is the time over which the fleet spreads its reconnections.
	Spread time.Duration `json:"spread"`
	// APIs is the digest of the served kinds that the hub has on record.
	APIs events.Digest `json:"apis,omitempty"`
	// Rewound says that the agent's cursor is from another history, and that
	// its unsent reports name releases which this log does not have.
	Rewound bool `json:"rewound,omitempty"`
	// Keys, if set, is what the agent should have. It gets that with an [Enrol].
	Keys events.AgentKeys `json:"keys,omitzero"`
	// Update is what the agent missed, without manifests.
	Update events.MemberUpdate `json:"update"`
}

// Heartbeat says that the agent is there. It has no answer.
type Heartbeat struct {
	Cursor events.Cursor `json:"cursor"`
	// Copies is the number of the session's last [Copies].
	Copies uint64 `json:"copies,omitempty"`
}

// Fetch asks for manifests of the cluster's current assignments.
type Fetch struct {
	Wanted map[events.PlacementID][]events.Digest `json:"wanted"`
	// Compressed says that the agent can read compressed manifests.
	Compressed bool `json:"compressed,omitempty"`
}

// Fetched answers [Fetch], with as much as fits. The agent asks again for the rest.
type Fetched struct {
	Manifests  []events.Manifest           `json:"manifests,omitempty"`
	Compressed []events.CompressedManifest `json:"compressed,omitempty"`
	Secrets    map[events.SealedRef]string `json:"secrets,omitempty"`
	// Blocked says why a manifest's secret values cannot be opened.
	Blocked map[events.Digest]string `json:"blocked,omitempty"`
}

// Report carries news. An agent has one in flight, and repeats it unchanged
// until it is answered.
type Report struct {
	// Counter rises with each report of a session.
	Counter uint64 `json:"counter"`
	// SendsCopies says that mirrored statuses also come as [Copies], so the log can do without them.
	SendsCopies bool `json:"sendsCopies,omitempty"`
	events.MemberReport
}

// Receipt answers [Report] once the news is on disk.
type Receipt struct {
	// Counter is the report's, since reports share a request id.
	Counter  uint64          `json:"counter"`
	Position events.Position `json:"position"`
}

// Claims asks which of the objects that a placement has let go are about to be
// placed again. The answer has the same form.
//
// With Rival set, it asks instead about objects of which the two placements have
// released different manifests, and the answer has Agreed.
type Claims struct {
	Placement events.PlacementID `json:"placement"`
	Keys      []events.Key       `json:"keys"`
	Rival     events.PlacementID `json:"rival,omitempty"`
	// Agreed holds the manifests that both placements are rolling out.
	Agreed map[events.Key]events.Digest `json:"agreed,omitempty"`
}

// Failure is the answer to a request that was not carried out.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Message }

// Code tells an agent what to do about a [Failure].
type Code string

// The codes. An agent treats one that it does not know as CodeUnavailable.
const (
	// CodeUnavailable and CodeSlowDown ask to try again later.
	CodeUnavailable Code = "Unavailable"
	CodeSlowDown    Code = "SlowDown"
	// CodeInvalid says that the request will never be accepted.
	CodeInvalid Code = "Invalid"
	// CodeStale asks for a new hello.
	CodeStale Code = "Stale"
	// CodeUnmatched asks for a hello that lists what the agent has.
	CodeUnmatched Code = "Unmatched"
	// CodeRefused gives the agent no work for now: its cluster is held, its
	// release is too far from the hub's, or another agent has its name.
	CodeRefused Code = "Refused"
	// CodeRevoked says that the key does not speak for the cluster.
	CodeRevoked Code = "Revoked"
)
