package events

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Moment is a place in the log, by sequence or else by time. The zero value
// names none.
type Moment struct {
	Seq  uint64
	Time time.Time
}

// ParseMoment reads a sequence, an RFC 3339 time, or a duration that means so
// long ago.
func ParseMoment(text string) (Moment, error) {
	if seq, err := strconv.ParseUint(text, 10, 63); err == nil && seq > 0 {
		return Moment{Seq: seq}, nil
	}
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil && !at.IsZero() {
		return Moment{Time: at}, nil
	}
	if ago, err := ParseAge(text); err == nil && ago > 0 {
		return Moment{Time: time.Now().Add(-ago)}, nil
	}
	return Moment{}, fmt.Errorf("%q is not a sequence from 1, a time such as 2030-01-07T09:00:00Z or an age such as 90m", text)
}

// ParseAge reads a duration such as 90m, or a number of days such as 30d.
func ParseAge(text string) (time.Duration, error) {
	if days, found := strings.CutSuffix(text, "d"); found {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return time.Duration(n) * 24 * time.Hour, nil
		}
	}
	return time.ParseDuration(text)
}

// IsZero reports whether m names no moment.
func (m Moment) IsZero() bool { return m.Seq == 0 && m.Time.IsZero() }

// String returns what [ParseMoment] reads, or nothing for the zero value.
func (m Moment) String() string {
	switch {
	case m.Seq != 0:
		return strconv.FormatUint(m.Seq, 10)
	case !m.Time.IsZero():
		return m.Time.UTC().Format(time.RFC3339Nano)
	}
	return ""
}

// ReplayOptions choose events of the log. The zero value chooses all so far.
type ReplayOptions struct {
	// From and To are inclusive.
	From, To Moment
	// Tail, in place of From, starts that many events before the end.
	Tail uint64
	// Follow goes on with new events. It excludes To.
	Follow bool
	// Checkpoint puts the checkpoint with which a compacted history starts before
	// the events, as [CheckpointPart] events. It goes only with To.
	Checkpoint bool

	// Namespace keeps to events that concern nothing outside it. It needs the
	// right to read the log only there.
	Namespace string
	// Placement keeps to its events, and to the edits of its objects, bundles and overrides.
	Placement PlacementID
	Cluster   string
	// Object is [KIND/][NAMESPACE/]NAME, such as deployment/shop/web. It keeps to that
	// object's edits, the revisions that took them in, and its drifts.
	Object string
	Author string
	// Types are whole types, or their names, such as object.applied, or the
	// first words of names, such as object.
	Types []string
}

// Check refuses options that contradict each other.
func (o *ReplayOptions) Check() error {
	switch {
	case o.Follow && !o.To.IsZero():
		return errors.New("follow and to exclude each other")
	case o.Tail != 0 && !o.From.IsZero():
		return errors.New("tail and from exclude each other")
	case o.Checkpoint && !o.Whole():
		return errors.New("checkpoint excludes from, tail, follow and every filter")
	}
	return nil
}

// Whole reports whether the options choose every event from the start of history, and end.
func (o *ReplayOptions) Whole() bool {
	return o.From.IsZero() && o.Tail == 0 && !o.Follow && len(o.Types) == 0 && o.Namespace+string(o.Placement)+o.Cluster+o.Object+o.Author == ""
}

// Values returns the options as the parameters of [LogPath].
func (o *ReplayOptions) Values() url.Values {
	values := url.Values{"type": o.Types}
	for name, value := range map[string]string{
		"from": o.From.String(), "to": o.To.String(), "tail": Moment{Seq: o.Tail}.String(),
		"namespace": o.Namespace, "placement": string(o.Placement), "cluster": o.Cluster, "object": o.Object, "author": o.Author,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if o.Follow {
		values.Set("follow", "true")
	}
	if o.Checkpoint {
		values.Set("checkpoint", "true")
	}
	return values
}

// ParseReplayOptions reverses [ReplayOptions.Values].
func ParseReplayOptions(values url.Values) (o ReplayOptions, err error) {
	for name := range values {
		switch value := values.Get(name); name {
		case "from":
			o.From, err = ParseMoment(value)
		case "to":
			o.To, err = ParseMoment(value)
		case "tail":
			o.Tail, err = strconv.ParseUint(value, 10, 64)
		case "follow":
			o.Follow, err = strconv.ParseBool(value)
		case "checkpoint":
			o.Checkpoint, err = strconv.ParseBool(value)
		case "namespace":
			o.Namespace = value
		case "placement":
			o.Placement = PlacementID(value)
		case "cluster":
			o.Cluster = value
		case "object":
			o.Object = value
		case "author":
			o.Author = value
		case "type":
			o.Types = values[name]
		default:
			err = errors.New("this hub does not know it")
		}
		if err != nil {
			return o, fmt.Errorf("parameter %q: %w", name, err)
		}
	}
	return o, nil
}
