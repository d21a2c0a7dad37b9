// Package variables replaces the variables that overrides and a chart's values
// can hold, such as ${MEMBER-CLUSTER-NAME}, with what is true of one cluster.
// It works on JSON text, in which a variable is always inside a string.
package variables

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Level is the feature level that brought annotations and types. Below it, only
// the cluster's name and its labels are variables, and they give text.
const Level = 2

// The suffixes that make a variable give something other than text.
const (
	asNumber  = ":number"
	asBoolean = ":boolean"
)

var (
	// candidate stops at the end of a string, so that the brace of an object cannot close a variable.
	candidate = regexp.MustCompile(`\$\{MEMBER-CLUSTER-[^}"]*\}?`)
	// level1 matches only what was a variable before Level.
	level1 = regexp.MustCompile(regexp.QuoteMeta(placement.VariableClusterName) + "|" + regexp.QuoteMeta(placement.VariableLabelPrefix) + `[^}"]*\}?`)
	level2 = regexp.MustCompile(level1.String() + "|" + regexp.QuoteMeta(placement.VariableAnnotationPrefix) + `[^}"]*\}?`)
	number = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?$`)
)

// Cluster is what variables can read.
type Cluster struct {
	Name                string
	Labels, Annotations map[string]string
}

// Variable is one variable in a text.
type Variable struct {
	start, end int
	// prefix is empty for the cluster's name.
	prefix, key, suffix string
	unclosed            bool
}

// Template is JSON text and the variables in it.
type Template struct {
	text      []byte
	variables []Variable
}

// Parse finds the variables that a log's feature level knows.
func Parse(text []byte, level int) Template {
	t, pattern := Template{text: text}, level1
	if level >= Level {
		pattern = level2
	}
	for _, at := range pattern.FindAllIndex(text, -1) {
		v := Variable{start: at[0], end: at[1]}
		for _, prefix := range []string{placement.VariableLabelPrefix, placement.VariableAnnotationPrefix} {
			if rest, found := strings.CutPrefix(string(text[v.start:v.end]), prefix); found {
				key, closed := strings.CutSuffix(rest, "}")
				v.prefix, v.key, v.unclosed = prefix, key, !closed
			}
		}
		for _, suffix := range []string{asNumber, asBoolean} {
			if key, found := strings.CutSuffix(v.key, suffix); found && level >= Level && v.suffix == "" {
				v.key, v.suffix = key, suffix
			}
		}
		t.variables = append(t.variables, v)
	}
	return t
}

func (v Variable) value(c Cluster) (value string, found bool) {
	switch v.prefix {
	case placement.VariableLabelPrefix:
		value, found = c.Labels[v.key]
	case placement.VariableAnnotationPrefix:
		value, found = c.Annotations[v.key]
	default:
		value, found = c.Name, true
	}
	return value, found && !v.unclosed
}

func (v Variable) source() string {
	if v.prefix == placement.VariableAnnotationPrefix {
		return fmt.Sprintf("annotation %q", v.key)
	}
	return fmt.Sprintf("label %q", v.key)
}

// Varies reports whether the text has a variable.
func (t Template) Varies() bool { return len(t.variables) > 0 }

// AppendInputs appends all that the template reads of a cluster. Clusters that
// append the same get the same expansion.
func (t Template) AppendInputs(inputs []byte, c Cluster) []byte {
	for _, v := range t.variables {
		switch value, found := v.value(c); {
		case !found:
			inputs = append(inputs, '?') // which no label value holds
		case v.prefix == placement.VariableAnnotationPrefix:
			inputs = strconv.AppendQuote(inputs, value)
		default:
			inputs = append(inputs, value...)
		}
		inputs = append(inputs, ',')
	}
	return inputs
}

// Expand returns the text for a cluster. Its errors do not name the cluster, so that clusters can share them.
func (t Template) Expand(c Cluster) ([]byte, error) {
	if len(t.variables) == 0 {
		return t.text, nil
	}
	var text []byte
	done := 0
	for _, v := range t.variables {
		if err := t.checkForm(v); err != nil {
			return nil, err
		}
		value, found := v.value(c)
		switch {
		case !found:
			return nil, fmt.Errorf("the cluster has no %s", v.source())
		case v.suffix == asNumber && !number.MatchString(value):
			return nil, fmt.Errorf("the cluster's %s is not a number", v.source())
		case v.suffix == asBoolean && value != "true" && value != "false":
			return nil, fmt.Errorf("the cluster's %s is neither true nor false", v.source())
		case v.suffix != "":
			// The value takes the place of the whole string, with its quotes.
			text, done = append(append(text, t.text[done:v.start-1]...), value...), v.end+1
		default:
			quoted, _ := json.Marshal(value) // a string always encodes
			text, done = append(append(text, t.text[done:v.start]...), quoted[1:len(quoted)-1]...), v.end
		}
	}
	text = append(text, t.text[done:]...)
	// Text that only now looks like a sealed value could name someone else's.
	if bytes.Count(text, []byte(events.SealedMarker)) != bytes.Count(t.text, []byte(events.SealedMarker)) {
		return nil, fmt.Errorf("its variables spell the reserved text %q", events.SealedMarker)
	}
	return text, nil
}

func (t Template) checkForm(v Variable) error {
	before, after := t.text[:v.start], t.text[v.end:]
	whole := bytes.HasSuffix(before, []byte(`"`)) && !bytes.HasSuffix(before, []byte(`\"`)) &&
		bytes.HasPrefix(after, []byte(`"`)) && !bytes.HasPrefix(after, []byte(`":`))
	switch {
	case v.unclosed:
		return fmt.Errorf("a variable that starts with %s has no closing brace", v.prefix)
	case v.suffix != "" && !whole:
		return fmt.Errorf("a variable that ends in %s} must be a whole value, with no text around it", v.suffix)
	}
	return nil
}

// Check finds the mistakes in JSON text that do not depend on the cluster.
func Check(text []byte) error {
	for _, written := range candidate.FindAll(text, -1) {
		if !level2.Match(written) {
			return fmt.Errorf("%s is not a variable; there are %s, %sKEY} and %sKEY}",
				written, placement.VariableClusterName, placement.VariableLabelPrefix, placement.VariableAnnotationPrefix)
		}
	}
	t := Parse(text, Level)
	for _, v := range t.variables {
		if strings.Contains(v.key, ":") {
			return errors.New("after its key, a variable can have only " + asNumber + " or " + asBoolean)
		}
		if err := t.checkForm(v); err != nil {
			return err
		}
	}
	return nil
}

// NeedsLevel reports whether JSON text holds a variable that came with Level.
func NeedsLevel(text []byte) bool {
	for _, v := range Parse(text, Level).variables {
		if v.prefix == placement.VariableAnnotationPrefix || v.suffix != "" {
			return true
		}
	}
	return false
}

// Wildcards returns a text with a star in place of each variable.
func Wildcards(text string) string { return level2.ReplaceAllString(text, "*") }
