package status

import "github.com/pennant-fleet/pennant/schemas/placement"

// ViewSource returns the kind, in the same group, whose objects a read-only kind shows.
func ViewSource(group, kind string) (source string, isView bool) {
	view, isView := viewKinds[kind]
	return view.source, isView && group == placement.Group
}
