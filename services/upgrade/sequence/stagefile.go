package sequence

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

const maxFile = 1 << 20

// item is one entry of a file's list, by key.
type item map[string]json.RawMessage

// ReadStages reads a stage file in the form that GKE's rollout sequencing takes.
// An item's fields may be under its stage key or beside it.
func ReadStages(file io.Reader) ([]pennant.SequenceStage, error) {
	items, err := readList(file, "- stage:")
	if err != nil {
		return nil, err
	}
	stages := make([]pennant.SequenceStage, len(items))
	for i, fields := range items {
		if stages[i], err = readStage(fields); err != nil {
			return nil, fmt.Errorf("stage %d: %w", i+1, err)
		}
	}
	return stages, nil
}

func readStage(fields item) (stage pennant.SequenceStage, err error) {
	var nested item
	if err := take(fields, "stage", &nested, "the stage's fields"); err != nil {
		return stage, err
	}
	for _, key := range slices.Sorted(maps.Keys(nested)) {
		if fields[key] != nil {
			return stage, fmt.Errorf("%s is given twice", key)
		}
		fields[key] = nested[key]
	}
	// A value lost in editing would widen a stage to its whole fleet, or drop its soak.
	for _, key := range []string{"label-selector", "soak-duration"} {
		if string(fields[key]) == "null" {
			return stage, fmt.Errorf("%s has no value: give it one, or remove the line", key)
		}
	}
	err = errors.Join(
		take(fields, "fleet-projects", &stage.Fleets, "a list such as [projects/NAME]"),
		take(fields, "label-selector", &stage.LabelSelector, "text; put it in quotes"),
		take(fields, "soak-duration", &stage.SoakDuration, "a time with a unit, such as 604800s"),
		noneLeft(fields, "fleet-projects, label-selector and soak-duration"),
	)
	for i, project := range stage.Fleets {
		stage.Fleets[i] = fleetName(project)
	}
	stage.LabelSelector = strings.TrimSpace(stage.LabelSelector)
	return stage, err
}

func fleetName(project string) string {
	return strings.TrimPrefix(strings.TrimSpace(project), "projects/")
}

// take decodes a field, if it is there, and removes it.
func take[T any](fields item, key string, value *T, want string) error {
	raw := fields[key]
	delete(fields, key)
	if raw != nil && json.Unmarshal(raw, value) != nil {
		return fmt.Errorf("%s is %.64s, and must be %s", key, raw, want)
	}
	return nil
}

func noneLeft(fields item, known string) error {
	if len(fields) > 0 {
		return fmt.Errorf("unknown field %.64q: the fields are %s", slices.Sorted(maps.Keys(fields))[0], known)
	}
	return nil
}

// readList reads a YAML list of mappings, with or without a byte-order mark.
func readList(file io.Reader, opening string) ([]item, error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFile+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, errors.New("the file is over 1 MiB")
	}
	doc, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	var items []item
	if json.Unmarshal(doc, &items) != nil || len(items) == 0 {
		return nil, fmt.Errorf("the file must be a YAML list whose items begin with %q", opening)
	}
	for i := range items {
		if items[i] == nil {
			return nil, fmt.Errorf("item %d of the list is empty", i+1)
		}
	}
	return items, nil
}

// onlyDocument returns YAML as JSON. It refuses a second document, which the decoder would skip.
func onlyDocument(text []byte) (only []byte, err error) {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return only, nil
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w; if it was pasted, look for tabs, no-break spaces and code fences", err)
		case string(document) == "null":
		case only != nil:
			return nil, errors.New("the file holds several YAML documents: remove the --- between them")
		default:
			only = document
		}
	}
}

// Replace returns the stages of a file in place of a sequence's. A file cannot
// hold a concurrency or metric gates, so those carry over, and are never dropped.
func Replace(old, read []pennant.SequenceStage) ([]pennant.SequenceStage, error) {
	layout := func(stage pennant.SequenceStage) string {
		return Layout(&pennant.SequenceSpec{Stages: []pennant.SequenceStage{stage}})
	}
	for i, stage := range old {
		at := slices.IndexFunc(read, func(other pennant.SequenceStage) bool { return layout(other) == layout(stage) })
		if at >= 0 {
			read[at].MaxConcurrency, read[at].MetricGates = stage.MaxConcurrency, stage.MetricGates
		} else if stage.MaxConcurrency != nil || len(stage.MetricGates) > 0 {
			return nil, fmt.Errorf("stage %d has a maxConcurrency or metric gates that this file would drop: edit the RolloutSequence with kubectl", i+1)
		}
	}
	return read, nil
}
