package render

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// variablePattern is for JSON text. It stops at the end of a string, so that
// the brace of an object cannot close a variable.
var variablePattern = regexp.MustCompile(regexp.QuoteMeta(placement.VariableClusterName) +
	"|" + regexp.QuoteMeta(placement.VariableLabelPrefix) + `[^}"]*\}?`)

// variable is a variable as it was written, such as ${MEMBER-CLUSTER-NAME}.
type variable string

func variablesIn(value []byte) (variables []variable) {
	for _, text := range variablePattern.FindAll(value, -1) {
		variables = append(variables, variable(text))
	}
	return variables
}

func (v variable) label() (key string, closed bool) {
	return strings.CutSuffix(string(v[len(placement.VariableLabelPrefix):]), "}")
}

func (v variable) value(c *state.Cluster) (value string, found bool) {
	if v == placement.VariableClusterName {
		return c.Name, true
	}
	key, closed := v.label()
	value, found = c.Labels[key]
	return value, found && closed
}

// expand replaces the variables in JSON text. Names and label values hold
// nothing that a JSON string would escape.
func expand(text []byte, variables []variable, c *state.Cluster) ([]byte, error) {
	markers := bytes.Count(text, []byte(events.SealedMarker))
	for _, v := range variables {
		value, found := v.value(c)
		if found {
			text = bytes.ReplaceAll(text, []byte(v), []byte(value))
		} else if key, closed := v.label(); closed {
			return nil, fmt.Errorf("the cluster has no label %q", key)
		} else {
			return nil, fmt.Errorf("a variable that starts with %s has no closing brace", placement.VariableLabelPrefix)
		}
	}
	// Text that only now looks like a sealed value could name someone else's.
	if bytes.Count(text, []byte(events.SealedMarker)) != markers {
		return nil, fmt.Errorf("its variables spell the reserved text %q", events.SealedMarker)
	}
	return text, nil
}
