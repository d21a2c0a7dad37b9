// Package manifests reads Kubernetes objects from files, folders and standard
// input as kubectl does, and remembers where each came from.
package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pennant-fleet/pennant/events"
)

// extensions are those of the files that count in a folder.
var extensions = []string{".json", ".yaml", ".yml"}

// Object is one manifest.
type Object struct {
	JSON json.RawMessage
	// Namespace is the one that the manifest names, if any.
	Namespace string
	// Origin names the file and the document.
	Origin string

	kind schema.GroupVersionKind
	name string
	// held gives the origin of each manifest in a bundle that Bundled made.
	held []string
}

// Key returns the key that the object has in a namespace, or in none.
func (o Object) Key(namespace string) events.Key {
	return events.NewKey(o.kind.Group, o.kind.Kind, namespace, o.name)
}

// Set is manifests in the order in which they were read.
type Set []Object

// Read reads each path: a file, a folder, or "-" for stdin. Lists are flattened.
func Read(paths []string, recursive bool, stdin io.Reader) (set Set, err error) {
	for _, path := range paths {
		if path == "-" {
			err = set.decode("standard input", stdin)
		} else {
			err = set.readPath(path, recursive)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("no objects in %s", strings.Join(paths, ", "))
	}
	return set, nil
}

func (s *Set) readPath(root string, recursive bool) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return s.readFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && path != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(path))):
			return s.readFile(filepath.Join(root, path))
		}
		return nil
	})
}

func (s *Set) readFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return s.decode(path, bytes.NewReader(data))
}

// decode numbers the documents that are not empty.
func (s *Set) decode(name string, r io.Reader) error {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator)))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return fmt.Errorf("%s: line %d is not UTF-8; save the file as UTF-8", name, 1+bytes.Count(text, []byte("\n")))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// YAML takes a lone CR for a line break, but the splitter of documents does
	// not, and would silently lose all but the first.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(lines), 4096)
	for n := 1; ; {
		var doc json.RawMessage
		origin := fmt.Sprintf("%s, document %d", name, n)
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w%s", origin, err, hint(lines))
		case len(doc) == 0 || string(doc) == "null":
			continue
		}
		if err := s.add(origin, doc); err != nil {
			return err
		}
		n++
	}
}

// hint names a likely cause of a syntax error in text that was pasted.
func hint(text string) string {
	n := 0
	for line := range strings.Lines(text) {
		switch n++; {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d of the file is indented with a tab, which YAML forbids", n)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d of the file is a Markdown code fence", n)
		case strings.ContainsRune(line, '\u00a0'):
			return fmt.Sprintf("; line %d of the file has a no-break space", n)
		}
	}
	return ""
}

func (s *Set) add(origin string, doc json.RawMessage) error {
	var head struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
		Items json.RawMessage `json:"items"`
	}
	if !bytes.HasPrefix(doc, []byte("{")) {
		return fmt.Errorf("%s: not a Kubernetes object, which is a map with apiVersion and kind", origin)
	}
	if err := kjson.Unmarshal(doc, &head); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if head.APIVersion == "" || head.Kind == "" {
		return fmt.Errorf("%s: apiVersion and kind must be set", origin)
	}
	if head.Kind != "List" && (head.Items == nil || !strings.HasSuffix(head.Kind, "List")) {
		*s = append(*s, Object{
			JSON: doc, Namespace: head.Metadata.Namespace, Origin: origin,
			kind: schema.FromAPIVersionAndKind(head.APIVersion, head.Kind), name: head.Metadata.Name,
		})
		return nil
	}
	var items []json.RawMessage
	if head.Items != nil && json.Unmarshal(head.Items, &items) != nil {
		return fmt.Errorf("%s: items is not a list", origin)
	}
	for i, item := range items {
		if head.Kind != "List" {
			item = withKind(item, head.APIVersion, strings.TrimSuffix(head.Kind, "List"))
		}
		if err := s.add(fmt.Sprintf("%s, item %d", origin, i+1), item); err != nil {
			return err
		}
	}
	return nil
}

// withKind completes an item of a typed list, which an API server writes
// without apiVersion and kind.
func withKind(item json.RawMessage, apiVersion, kind string) json.RawMessage {
	var fields map[string]any
	if kjson.Unmarshal(item, &fields) != nil || fields == nil || fields["kind"] != nil || fields["apiVersion"] != nil {
		return item
	}
	fields["apiVersion"], fields["kind"] = apiVersion, kind
	completed, _ := json.Marshal(fields) // it was JSON a moment ago
	return completed
}

// JSON returns the manifests as a request carries them.
func (s Set) JSON() []json.RawMessage {
	docs := make([]json.RawMessage, len(s))
	for i, o := range s {
		docs[i] = o.JSON
	}
	return docs
}

// Explain returns the hub's refusals of a request for s, each with its origin.
func (s Set) Explain(answer *events.Answer) error {
	var errs []error
	for _, refusal := range answer.Errors {
		if i := refusal.Index; i != nil && *i >= 0 && *i < len(s) {
			refusal.Field, refusal.Message = s[*i].naming(refusal.Field), s[*i].naming(refusal.Message)
			errs = append(errs, fmt.Errorf("%s: %w", s[*i].Origin, &refusal))
		} else {
			errs = append(errs, &refusal)
		}
	}
	return errors.Join(errs...)
}
