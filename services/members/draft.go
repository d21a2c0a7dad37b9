package members

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

const (
	// maxInline bounds the manifests in one message. The agent fetches the rest.
	maxInline = 1 << 20
	// maxPlain is the size up to which a release's manifests are sent as they are.
	maxPlain = 64 << 10
	// maxAssignments bounds the assignments in one message. Past it the agent
	// gets them with a hello, in chunks.
	maxAssignments = 8 << 20
)

// draft is a message of a member stream before it is encoded.
type draft struct {
	update events.MemberUpdate
	time   time.Time
	news   map[events.PlacementID]news
}

// news is a withdrawal, or a series of releases. Only the last release counts; the
// earlier ones are kept because it may need their manifests.
type news struct {
	withdrawal *events.Withdrawal
	parcels    []*parcel
}

// parcel is the encoded form of one release. All the clusters that had the same
// variant before share it.
type parcel struct {
	assignment events.Assignment
	lacking    []splice.Manifest
	compressed bool

	encodedAssignment []byte
	encodedManifests  [][]byte
}

type parcelKey struct {
	placement   events.PlacementID
	release     uint64
	variant     events.Digest
	before      *state.Variant
	interim     *events.Settings
	noOverwrite bool
}

// parcels are those of one commit.
type parcels map[parcelKey]*parcel

func (ps parcels) get(s *state.State, id events.PlacementID, cluster string, target *state.Target, before *state.Variant) *parcel {
	key := parcelKey{id, target.Release, cmp.Or(target.Sized, target.Variant), before, target.Interim, target.NoOverwrite}
	if ps[key] != nil {
		return ps[key]
	}
	p := &parcel{assignment: s.Delivery(id, cluster)}
	changed := p.assignment.Objects
	if before != nil {
		changed, _ = state.Delta(before.Objects(), changed)
	}
	size := 0
	for _, ref := range changed {
		if manifest := s.Stored(ref.Digest); manifest.Whole != nil && size+manifest.Size() <= maxInline {
			p.lacking, size = append(p.lacking, manifest), size+manifest.Size()
		}
	}
	p.compressed = size > maxPlain
	ps[key] = p
	return p
}

func (p *parcel) encode(compressor *splice.Compressor) (err error) {
	if p.encodedAssignment != nil {
		return nil
	}
	p.encodedManifests = make([][]byte, len(p.lacking))
	for i, manifest := range p.lacking {
		if p.compressed {
			p.encodedManifests[i], err = fastjson.Marshal(compressor.Compress(manifest))
		} else {
			p.encodedManifests[i], err = json.Marshal(manifest.Manifest())
		}
		if err != nil {
			return err
		}
	}
	p.encodedAssignment, err = json.Marshal(p.assignment)
	return err
}

// appendTo appends the JSON of the whole update, made of its parcels' pieces.
func (d *draft) appendTo(data []byte, compressor *splice.Compressor) ([]byte, error) {
	var assignments, manifests, compressed [][]byte
	var assigned, inline int
	for _, id := range state.SortedKeys(d.news) {
		n := d.news[id]
		if n.withdrawal != nil {
			d.update.Withdrawals = append(d.update.Withdrawals, *n.withdrawal)
			continue
		}
		last := n.parcels[len(n.parcels)-1]
		for _, p := range n.parcels {
			if err := p.encode(compressor); err != nil {
				return nil, err
			}
			for i, encoded := range p.encodedManifests {
				if inline >= maxInline || p != last && !last.names(p.lacking[i]) {
					continue
				}
				inline += p.lacking[i].Size()
				if p.compressed {
					compressed = append(compressed, encoded)
				} else {
					manifests = append(manifests, encoded)
				}
			}
		}
		assignments, assigned = append(assignments, last.encodedAssignment), assigned+len(last.encodedAssignment)
	}
	if assigned > maxAssignments {
		d.update.Incomplete, assignments, manifests, compressed = true, nil, nil, nil
	}
	head, err := json.Marshal(&d.update)
	if err != nil {
		return nil, err
	}
	data = append(data, bytes.TrimSuffix(head, []byte("}"))...)
	data = appendList(data, "assignments", assignments)
	data = appendList(data, "manifests", manifests)
	return append(appendList(data, "compressed", compressed), '}'), nil
}

func (p *parcel) names(manifest splice.Manifest) bool {
	ref, _ := state.FindRef(p.assignment.Objects, manifest.Whole.Key)
	return ref.Digest == manifest.Digest
}

// appendList adds a field to an open JSON object that has some already.
func appendList(object []byte, field string, items [][]byte) []byte {
	if len(items) == 0 {
		return object
	}
	object = append(object, `,"`+field+`":[`...)
	for _, item := range items {
		object = append(append(object, item...), ',')
	}
	object[len(object)-1] = ']'
	return object
}
