package events

// Disposal is a user's decision about an object that a member has kept.
type Disposal string

// The disposals.
const (
	// DisposalDelete deletes the object with all that it holds.
	DisposalDelete Disposal = "Delete"
	// DisposalForget leaves the object on the member for good, without the agent's marks.
	DisposalForget Disposal = "Forget"
)

// DisposalOrder tells an agent of a disposal.
type DisposalOrder struct {
	// Seq is the sequence of the request.
	Seq      uint64   `json:"seq"`
	Disposal Disposal `json:"disposal"`
}
