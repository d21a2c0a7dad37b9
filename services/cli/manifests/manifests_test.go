package manifests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	clean = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: café\n---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: b\n"
	first = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"café"}}`
	last  = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"b"}}`
)

func read(text string) (Set, error) { return Read([]string{"-"}, false, strings.NewReader(text)) }

func TestFormsOfOneFile(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n# a comment\n---\n" + strings.ReplaceAll(clean, "---\n", "---\n\n--- # next\n") + "---\n",
		"JSON stream":     "\ufeff" + first + "\n" + last,
		"List":            `{"apiVersion":"v1","kind":"List","items":[` + first + `,{"apiVersion":"v1","kind":"List","items":[` + last + `]}]}`,
		"typed list":      `{"apiVersion":"v1","kind":"NamespaceList","items":[{"metadata":{"name":"café"}},` + last + `]}`,
	} {
		set, err := read(text)
		if err != nil || len(set) != 2 || string(set[0].JSON) != first || string(set[1].JSON) != last {
			t.Errorf("%s: got %s, %v", name, set.JSON(), err)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":              "line 2 of the file is indented with a tab",
		"a:\u00a0b\nc: d\n":         "line 1 of the file has a no-break space",
		"```yaml\na: b\n```\n":      "line 1 of the file is a Markdown code fence",
		"# nothing\n":               "no objects in",
		clean + "---\na:\n\tb: 1\n": "standard input, document 3: ",
		clean + "---\nkind: Pod\n":  "document 3: apiVersion and kind must be set",
		clean + "---\n- a\n":        "document 3: not a Kubernetes object",
		"a: b\nname: caf\xe9\n":     "line 2 is not UTF-8",
		`{"apiVersion":"v1","kind":"List","items":[` + first + `,{}]}`: "document 1, item 2: apiVersion",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("app/deep", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"b.yml", "a.json", "README.md", "deep/c.yaml"} {
		if err := os.WriteFile(filepath.Join("app", name), []byte(last), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("app", "link"); err != nil {
		t.Fatal(err)
	}
	if set, err := Read([]string{"link"}, false, nil); err != nil || len(set) != 2 {
		t.Errorf("a link to the folder: got %v, %v", set, err)
	}
	for recursive, want := range map[bool][]string{false: {"a.json", "b.yml"}, true: {"a.json", "b.yml", "c.yaml"}} {
		set, err := Read([]string{"app"}, recursive, nil)
		if err != nil || !slices.EqualFunc(set, want, func(o Object, name string) bool { return strings.Contains(o.Origin, name) }) {
			t.Errorf("recursive %v: got %v, %v", recursive, set, err)
		}
	}
}
