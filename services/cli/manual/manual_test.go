package manual_test

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/schemas"
	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/cli/manual"
)

const top = "../../.."

var (
	rewrite  = flag.Bool("rewrite", false, "write the reference pages")
	checkout = os.DirFS(top)

	fenced  = regexp.MustCompile("(?s)```.*?```")
	shell   = regexp.MustCompile("(?s)```sh\n.*?```")
	link    = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// dropped is what GitHub leaves out of a heading's anchor.
	dropped = regexp.MustCompile(`[^\w -]`)
)

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// files lists the files below a folder whose names have one of some endings.
func files(t *testing.T, folder string, endings ...string) (names []string) {
	t.Helper()
	err := fs.WalkDir(checkout, folder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
			names = append(names, name)
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d files in %s: %v", len(names), folder, err)
	}
	return names
}

func TestReferenceIsCurrent(t *testing.T) {
	for page, want := range map[string]string{
		"docs/reference-cli.md": manual.Commands(cli.NewRoot(&cli.App{}), daemon.Command()),
		"docs/reference-api.md": manual.Kinds(schemas.CRDs()),
	} {
		if *rewrite {
			if err := os.WriteFile(filepath.Join(top, page), []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if read(t, page) != want {
			t.Errorf("%s is stale: run go generate ./services/cli/manual", page)
		}
	}
}

func TestLinksResolve(t *testing.T) {
	for _, page := range files(t, ".", ".md") {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to %s, which is no heading", page, match[1])
			}
		}
	}
}

func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

// An example counts as used if a test that reads docs/examples names it, or its
// folder there. The shell blocks of the README and the first page are tests too.
func TestEveryExampleIsUsed(t *testing.T) {
	tests := shell.FindAllString(read(t, "README.md")+read(t, "docs/getting-started.md"), -1)
	for _, name := range files(t, ".", "_test.go", ".txtar") {
		if text := read(t, name); strings.Contains(strings.ToLower(text), "examples") {
			tests = append(tests, text)
		}
	}
	for _, example := range files(t, "docs/examples", "") {
		name, _, _ := strings.Cut(strings.TrimPrefix(example, "docs/examples/"), "/")
		if named := regexp.MustCompile(`["/]` + regexp.QuoteMeta(name) + `["/\s]`); !slices.ContainsFunc(tests, named.MatchString) {
			t.Errorf("no test uses %s", example)
		}
	}
}
