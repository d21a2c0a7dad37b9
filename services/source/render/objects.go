// Package render turns a source's files into Kubernetes objects: as they are,
// through Kustomize, or through Helm's engine. It bounds neither time nor
// memory, so the hub calls it only in a process of package worker.
package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/source/fetch"
)

// Object is one manifest, as its source has it.
type Object struct {
	JSON []byte
	// Origin names the file and the line.
	Origin string
}

// Format is the way in which a folder is rendered.
type Format string

// The formats.
const (
	Plain     Format = "Plain"
	Kustomize Format = "Kustomize"
	Helm      Format = "Helm"
)

// FormatOf tells a folder's format by the files in it.
func FormatOf(tree *fetch.Tree, dir string) Format {
	switch {
	case tree.Has(path.Join(dir, chartFile)):
		return Helm
	case slices.ContainsFunc(kustomizationFiles, func(name string) bool { return tree.Has(path.Join(dir, name)) }):
		return Kustomize
	}
	return Plain
}

// Manifests reads a file, or the YAML and JSON files in a folder and below it.
// It passes over names that start with a dot.
func Manifests(tree *fetch.Tree, root string) (objects []Object, err error) {
	names, err := tree.Walk(root, func(name string, _ bool) bool { return strings.HasPrefix(path.Base(name), ".") })
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if name != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, extension(name)) {
			continue
		}
		if base := path.Base(name); base == chartFile || slices.Contains(kustomizationFiles, base) {
			return nil, fmt.Errorf("%s is not a manifest; to render its folder, name that as the path", name)
		}
		data, err := tree.ReadFile(name)
		if err != nil {
			return nil, err
		}
		text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: the text is not UTF-8", name, 1+bytes.Count(text, []byte("\n")))
		}
		found, err := decodeFile(name, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

var (
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// In a file, a separator stands apart. Helm also takes one with text right after it, which templates often leave.
	fileSeparator, helmSeparator = regexp.MustCompile(`(?m)^---( |\t|$)`), regexp.MustCompile(`(?m)^---`)
	// preamble matches the blank lines and comments before a document's content.
	preamble = regexp.MustCompile(`^(\s*(#.*)?\n)*`)
	// yamlLine finds the line in the parser's errors.
	yamlLine = regexp.MustCompile(`(?s)\bline (\d+): (.*)`)
	// yamlQuote matches where the parser quotes the text, which may be secret.
	yamlQuote = regexp.MustCompile("(?s)[`'].{2,}|map\\[.*|: [^:]*$")
)

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// decodeFile reads a file that someone wrote.
func decodeFile(name string, text []byte) (objects []Object, err error) {
	if extension(name) != ".json" {
		return decode(name, string(text), fileSeparator, oneObject)
	}
	for values := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		err := values.Decode(&value)
		end := int(values.InputOffset())
		if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
			end = min(int(mistake.Offset), len(text))
		}
		origin := fmt.Sprintf("%s:%d", name, 1+bytes.Count(text[:end-len(value)], []byte("\n")))
		switch {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("%s: invalid JSON: %w", origin, err)
		}
		objects = append(objects, Object{JSON: value, Origin: origin})
	}
}

// oneObject is yaml.YAMLToJSON, but refuses two objects with no separator between
// them. The parser would drop one, and the members would prune it.
func oneObject(document []byte) ([]byte, error) {
	data, err := yaml.YAMLToJSON(document)
	if err != nil || !bytes.HasPrefix(data, []byte("{")) {
		return data, err
	}
	var fields goyaml.MapSlice
	documents := goyaml.NewDecoder(bytes.NewReader(document))
	if err := documents.Decode(&fields); err != nil {
		return nil, err
	}
	kinds := slices.DeleteFunc(fields, func(field goyaml.MapItem) bool { return field.Key != "kind" })
	if len(kinds) > 1 || !errors.Is(documents.Decode(new(struct{})), io.EOF) {
		return nil, errors.New("a line with --- is missing after this object")
	}
	return data, nil
}

// decode splits YAML into its documents. It leaves out empty ones.
func decode(name, text string, separator *regexp.Regexp, toJSON func([]byte) ([]byte, error)) (objects []Object, err error) {
	line := 1
	for _, document := range separator.Split(lineBreaks.Replace(text), -1) {
		start := line + strings.Count(preamble.FindString(document), "\n")
		data, err := toJSON([]byte(document))
		if err != nil {
			// With blank lines in front, the parser counts as the file does.
			_, err = toJSON([]byte(strings.Repeat("\n", line-1) + document))
			return nil, syntaxError(name, start, err)
		}
		if string(data) != "null" {
			objects = append(objects, Object{JSON: data, Origin: fmt.Sprintf("%s:%d", name, start)})
		}
		line += strings.Count(document, "\n")
	}
	return objects, nil
}

func syntaxError(name string, start int, err error) error {
	line, problem := fmt.Sprint(start), strings.TrimPrefix(err.Error(), "yaml: ")
	if parts := yamlLine.FindStringSubmatch(problem); parts != nil {
		line, problem = parts[1], parts[2]
	} else {
		problem = yamlQuote.ReplaceAllString(problem, "")
	}
	return fmt.Errorf("%s:%s: invalid YAML: %s", name, line, strings.TrimSpace(problem))
}
