package members

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const (
	// maxInline bounds the manifests in one message. The agent fetches the rest.
	maxInline = 1 << 20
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
	lacking    []*events.Manifest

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
	key := parcelKey{id, target.Release, target.Variant, before, target.Interim, target.NoOverwrite}
	if ps[key] != nil {
		return ps[key]
	}
	p := &parcel{assignment: s.Delivery(id, cluster)}
	had := map[events.Digest]bool{}
	if before != nil {
		for _, ref := range before.Objects() {
			had[ref.Digest] = true
		}
	}
	size := 0
	for _, ref := range p.assignment.Objects {
		if manifest := s.Manifests[ref.Digest]; !had[ref.Digest] && manifest != nil && size+len(manifest.Body) <= maxInline {
			p.lacking, size = append(p.lacking, manifest), size+len(manifest.Body)
		}
	}
	ps[key] = p
	return p
}

func (p *parcel) encode() (err error) {
	if p.encodedAssignment != nil {
		return nil
	}
	p.encodedManifests = make([][]byte, len(p.lacking))
	for i, manifest := range p.lacking {
		if p.encodedManifests[i], err = json.Marshal(manifest); err != nil {
			return err
		}
	}
	p.encodedAssignment, err = json.Marshal(p.assignment)
	return err
}

// appendTo appends the JSON of the whole update, made of its parcels' pieces.
func (d *draft) appendTo(data []byte) ([]byte, error) {
	var assignments, manifests [][]byte
	var assigned, inline int
	for _, id := range state.SortedKeys(d.news) {
		n := d.news[id]
		if n.withdrawal != nil {
			d.update.Withdrawals = append(d.update.Withdrawals, *n.withdrawal)
			continue
		}
		last := n.parcels[len(n.parcels)-1]
		for _, p := range n.parcels {
			if err := p.encode(); err != nil {
				return nil, err
			}
			for i, encoded := range p.encodedManifests {
				if inline < maxInline && (p == last || last.names(p.lacking[i])) {
					manifests, inline = append(manifests, encoded), inline+len(encoded)
				}
			}
		}
		assignments, assigned = append(assignments, last.encodedAssignment), assigned+len(last.encodedAssignment)
	}
	if assigned > maxAssignments {
		d.update.Incomplete, assignments, manifests = true, nil, nil
	}
	head, err := json.Marshal(&d.update)
	if err != nil {
		return nil, err
	}
	data = append(data, bytes.TrimSuffix(head, []byte("}"))...)
	return append(appendList(appendList(data, "assignments", assignments), "manifests", manifests), '}'), nil
}

func (p *parcel) names(manifest *events.Manifest) bool {
	objects := p.assignment.Objects
	i, found := slices.BinarySearchFunc(objects, manifest.Key, func(ref events.ManifestRef, key events.Key) int { return cmp.Compare(ref.Key, key) })
	return found && objects[i].Digest == manifest.Digest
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
