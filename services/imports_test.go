package services

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const (
	module   = `github\.com/pennant-fleet/pennant/`
	deciders = `selector|scheduler|override|rollout|drift|upgrade`
	pure     = `^` + module + `services/(` + deciders + `|internal/(state|decide|stage|status))$`
)

// rules forbid packages to import others, directly or, if deep, at all.
var rules = []struct {
	from, to string
	deep     bool
	why      string
}{
	{`^` + module + `schemas`, `^` + module + `(events|services)`, true, "imports point from services to events to schemas"},
	{`^` + module + `events`, `^` + module + `services|nats-server|^k8s\.io/apiserver`, true, "the public package brings no server"},
	{`/cmd/pennant-agent$`, `nats-server|^k8s\.io/apiserver`, true, "the agent stays small"},
	{pure, `nats-io|^k8s\.io/client-go|^(os|net|net/http|flag|crypto/rand|math/rand(/v2)?)$`, false, "deciding is pure"},
	{
		`^` + module + `services/(api|members|agent|` + deciders + `)$`, `^` + module + `services/(api|members|agent|` + deciders + `)$`,
		false, "services talk only through events",
	},
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}};{{if .GoFiles}}{{.Doc}}{{else}}only tests{{end}}`, "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		from, to, checked := regexp.MustCompile(rule.from), regexp.MustCompile(rule.to), 0
		for line := range strings.Lines(string(out)) {
			fields := strings.Split(line, ";")
			if !from.MatchString(fields[0]) {
				continue
			}
			imports := fields[1]
			if checked++; rule.deep {
				imports = fields[2]
			}
			for imported := range strings.FieldsSeq(imports) {
				if to.MatchString(imported) {
					t.Errorf("%s imports %s, but %s", fields[0], imported, rule.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %s", rule.from)
		}
	}
	for line := range strings.Lines(string(out)) {
		if path, _, _ := strings.Cut(line, ";"); strings.HasSuffix(line, ";\n") {
			t.Errorf("%s has no package comment", path)
		}
	}
}
