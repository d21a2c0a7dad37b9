// Package manifests reads Kubernetes objects from files, folders and standard
// input as kubectl does, and remembers where each came from.
package manifests

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/pennant-fleet/pennant/events"
)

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

// readPath lets kubectl's own code find the files. Its decoder is not used: that
// loses documents after a lone CR, and its errors quote the text, secrets included.
func (s *Set) readPath(root string, recursive bool) error {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // which follows a link to a folder
	}
	files, err := resource.ExpandPathsToFileVisitors(nil, root, recursive, nil, nil)
	if err != nil {
		return err
	}
	// Reading YAML is slow, so each core takes some files.
	sets, errs := make([]Set, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		path := file.(*resource.FileVisitor).Path
		// Unlike kubectl, this does not pass over a file named APP.YAML.
		if path != root && !slices.Contains(resource.FileExtensions, strings.ToLower(filepath.Ext(path))) {
			continue
		}
		readers.Go(func() error {
			var data []byte
			if data, errs[i] = os.ReadFile(path); errs[i] == nil {
				errs[i] = sets[i].decode(path, bytes.NewReader(data))
			}
			return nil
		})
	}
	_ = readers.Wait() // each file keeps its own error
	*s = append(*s, slices.Concat(sets...)...)
	return cmp.Or(errs...)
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
		n++
		switch {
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
	// This also completes the items of a typed list, which have no apiVersion and kind.
	var list unstructured.UnstructuredList
	if list.UnmarshalJSON(doc) != nil {
		return fmt.Errorf("%s: items is not a list of objects", origin)
	}
	for i := range list.Items {
		item, _ := json.Marshal(list.Items[i].Object) // it was JSON a moment ago
		if err := s.add(fmt.Sprintf("%s, item %d", origin, i+1), item); err != nil {
			return err
		}
	}
	return nil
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
