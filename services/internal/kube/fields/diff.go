package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// Redacted stands for a Secret's value in a difference.
	Redacted = "(redacted for security reasons)"
	// WholeObject is the hub's side of the difference at "/" that a missing object makes.
	WholeObject = "(the whole object)"

	maxDiffs = 100
	// maxText bounds each value shown, and maxValues the sum of those that one object carries to be accepted.
	maxText, maxValues = 512, 32 << 10
)

// Comparison compares objects on behalf of one manifest.
type Comparison struct {
	Manifest Map
	// Full counts labels and annotations that the manifest lacks.
	Full    bool
	Ignored []Path
	// Secret hides every value in the differences.
	Secret bool
}

// Print returns a digest of all that Diff looks at in a live object. While it
// stays the same, so does the outcome.
func (c Comparison) Print(live Map) events.Digest {
	data, _ := json.Marshal([]any{c.Full, c.Ignored, c.content(live)}) // It was decoded from JSON.
	return events.Sum(data)
}

// Diff lists the fields in which live differs from want, the object that the
// server makes of the manifest. Paths count list elements as the manifest does.
func (c Comparison) Diff(want, live Map) []events.FieldDiff {
	d := differ{Comparison: c}
	d.walk(nil, c.content(want), c.content(live), c.Manifest)
	return d.found
}

// content leaves out the status, the server's own metadata, and the labels and annotations that do not count.
func (c Comparison) content(obj Map) Map {
	content, metadata := maps.Clone(obj), Map{}
	for _, field := range []string{"labels", "annotations"} {
		path := Path{"metadata", field}
		all, _ := path.In(obj).(Map)
		wanted, _ := path.In(c.Manifest).(Map)
		counted := Map{}
		for key, value := range all {
			if _, ok := wanted[key]; ok || c.Full && !reserved(key) {
				counted[key] = value
			}
		}
		metadata[field] = counted
	}
	delete(content, "status")
	content["metadata"] = metadata
	// An autoscaler changes this one often, and should not cost a comparison each time.
	if spec, ok := content["spec"].(Map); ok && c.Ignores(Path{"spec", "replicas"}) {
		spec = maps.Clone(spec)
		delete(spec, "replicas")
		content["spec"] = spec
	}
	return content
}

// Ignores reports whether the field at a path is left to the member.
func (c Comparison) Ignores(path Path) bool {
	return slices.ContainsFunc(c.Ignored, func(ignored Path) bool { return ignored.covers(path) })
}

// reserved reports whether a label or annotation is one that Kubernetes and its tools add.
func reserved(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc([]string{".kubernetes.io", ".k8s.io", ".kubernetes-fleet.io", ".pennant.dev"},
		func(suffix string) bool { return strings.HasSuffix("."+domain, suffix) })
}

type differ struct {
	Comparison
	found   []events.FieldDiff
	carried int
}

func (d *differ) walk(path Path, want, live, manifest any) {
	if len(d.found) == maxDiffs || d.Ignores(path) || reflect.DeepEqual(want, live) {
		return
	}
	wantMap, wantIsMap := want.(Map)
	liveMap, liveIsMap := live.(Map)
	wantList, _ := want.([]any)
	liveList, _ := live.([]any)
	switch {
	case (wantIsMap || want == nil) && (liveIsMap || live == nil) && len(wantMap)+len(liveMap) > 0:
		d.walkMap(path, wantMap, liveMap, manifest)
	case len(wantList) > 0 && len(wantList) == len(liveList):
		manifestList, _ := manifest.([]any)
		for i := range wantList {
			at := counterpart(wantList, i, manifestList)
			if at < 0 {
				at = i
			}
			index := Path{strconv.Itoa(at)}
			d.walk(path.child(index[0]), wantList[i], liveList[i], index.In(manifest))
		}
	default:
		d.report(path, want, live)
	}
}

func (d *differ) walkMap(path Path, want, live Map, manifest any) {
	manifestMap, _ := manifest.(Map)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(live))
	slices.Sort(keys)
	// A webhook may stamp a new value on each write, such as the time.
	stamped := len(path) > 0 && (path[len(path)-1] == "labels" || path[len(path)-1] == "annotations")
	for _, key := range slices.Compact(keys) {
		if !stamped || manifestMap[key] != nil || want[key] == nil {
			d.walk(path.child(key), want[key], live[key], manifestMap[key])
		}
	}
}

func (d *differ) report(path Path, want, live any) {
	diff := events.FieldDiff{Path: path.String()}
	diff.Hub, diff.Member = showBoth(want, live, d.Secret)
	if value, _ := json.Marshal(live); live != nil && !d.Secret && d.carried+len(value) <= maxValues {
		diff.Value, d.carried = value, d.carried+len(value)
	}
	d.found = append(d.found, diff)
}

// Overlay returns base with the fields of top laid over it. It is the nearest
// thing to an apply that needs no server.
func Overlay(base, top any) any {
	switch t := top.(type) {
	case nil:
		return base
	case Map:
		baseMap, _ := base.(Map)
		merged := Map{}
		maps.Copy(merged, baseMap)
		for key, value := range t {
			merged[key] = Overlay(baseMap[key], value)
		}
		return merged
	case []any:
		baseList, _ := base.([]any)
		merged := slices.Clone(t)
		for i := range t {
			if j := counterpart(t, i, baseList); j >= 0 && len(t) == len(baseList) {
				merged[i] = Overlay(baseList[j], t[i])
			}
		}
		return merged
	}
	return top
}

// showBoth returns two values that differ as texts that differ too, unless they are hidden.
// Long ones begin shortly before their first difference.
func showBoth(want, live any, hide bool) (hub, member string) {
	hub, member = show(want, hide), show(live, hide)
	if hub == member && !hide {
		hub, member = asJSON(want), asJSON(live) // One is a text that reads as the other's number, say.
	}
	same := 0
	for same < min(len(hub), len(member)) && hub[same] == member[same] {
		same++
	}
	if same > maxText/2 && max(len(hub), len(member)) > maxText {
		from := same - maxText/4
		hub, member = "..."+strings.ToValidUTF8(hub[from:], ""), "..."+strings.ToValidUTF8(member[from:], "")
	}
	return Clip(hub, maxText), Clip(member, maxText)
}

func show(value any, hide bool) string {
	switch text, _ := value.(string); {
	case value == nil:
		return ""
	case hide:
		return Redacted
	case text != "":
		return text
	}
	return asJSON(value)
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // It was decoded from JSON.
	return string(data)
}

// Clip cuts a text to about limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
