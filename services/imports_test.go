package services

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module   = `^github\.com/pennant-fleet/pennant/`
	service  = module + `services/`
	deciders = `selector|scheduler|override|rollout|drift|upgrade`
	// pure matches the packages that fold or decide.
	pure = service + `((` + deciders + `)(/facts|/render|/sessions)?|\w+/facts|internal/engine/(state|decide|display|query)|internal/gates/(stage|stopwatch|tenancy|window)|api/status)$`
)

// rows is the layout of docs/architecture.md. A package may import its own row
// and those below it, and a service may import any other's facts.
var rows = []string{`cmd`, `cli|console|hub`, `api`, `source`, deciders, `members|agent`, `internal`}

// rules forbid packages to import others, directly or, if deep, at all.
var rules = []struct {
	from, to string
	deep     bool
	why      string
}{
	{module + `schemas`, module + `(events|services)`, true, "imports point from services to events to schemas"},
	{module + `events`, module + `services|nats-server|^k8s\.io/apiserver`, true, "the public package brings no server"},
	{`/cmd/pennant-agent$`, `nats-server|^k8s\.io/apiserver|^helm\.sh/`, true, "the agent stays small"},
	{pure, `nats-io|^k8s\.io/client-go|^(os|net|net/http|flag|crypto/rand|math/rand(/v2)?)$`, false, "folding and deciding are pure"},
	{service + `(hub|console|api|source|members|` + deciders + `)\b`, service + `agent\b`, true, "the hub's side imports nothing from the agent"},
	{service + `(source|members|agent|` + deciders + `)\b`, service + `(` + deciders + `)$`, false, "a service may read another's facts, and never calls its decider"},
}

type listed struct {
	path, doc     string
	imports, deps []string
}

// list returns the module's packages. The imports of their tests are left out.
func list(t *testing.T) (packages []listed) {
	const format = `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{if .GoFiles}}{{.Doc}}{{else}}only tests{{end}}`
	out, err := exec.Command("go", "list", "-f", format, "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimSpace(line), ";", 4)
		packages = append(packages, listed{path: fields[0], imports: strings.Fields(fields[1]), deps: strings.Fields(fields[2]), doc: fields[3]})
	}
	return packages
}

func TestImportsPointDownTheLayout(t *testing.T) {
	var patterns []*regexp.Regexp
	for _, row := range rows {
		patterns = append(patterns, regexp.MustCompile(service+`(`+row+`)(/|$)`))
	}
	rowOf := func(path string) int {
		return slices.IndexFunc(patterns, func(row *regexp.Regexp) bool { return row.MatchString(path) })
	}
	for _, p := range list(t) {
		if rowOf(p.path) < 0 && strings.Contains(p.path, "/services/") {
			t.Errorf("%s is in no folder of the layout", p.path)
		}
		for _, imported := range p.imports {
			readsFacts := strings.HasSuffix(imported, "/facts") && !strings.Contains(p.path, "/services/internal/")
			if row := rowOf(imported); row >= 0 && row < rowOf(p.path) && !readsFacts {
				t.Errorf("%s imports %s, which is above it", p.path, imported)
			}
		}
	}
}

func TestForbiddenImports(t *testing.T) {
	packages := list(t)
	for _, rule := range rules {
		from, to, checked := regexp.MustCompile(rule.from), regexp.MustCompile(rule.to), 0
		for _, p := range packages {
			if !from.MatchString(p.path) {
				continue
			}
			checked++
			imports := p.imports
			if rule.deep {
				imports = p.deps
			}
			for _, imported := range imports {
				if to.MatchString(imported) {
					t.Errorf("%s imports %s, but %s", p.path, imported, rule.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %s", rule.from)
		}
	}
}

// An import cannot show this, since the API imports services for their status.
func TestOnlyTheHubsWiringNamesADecider(t *testing.T) {
	named := regexp.MustCompile(`^(` + deciders + `)$`)
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(filepath.ToSlash(path), "hub/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok && use.Sel.Name == "Decider" {
				if from, ok := use.X.(*ast.Ident); ok && named.MatchString(from.Name) {
					t.Errorf("%s uses %s.Decider", path, from.Name)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryPackageHasAComment(t *testing.T) {
	for _, p := range list(t) {
		if p.doc == "" {
			t.Errorf("%s has no package comment", p.path)
		}
	}
}
