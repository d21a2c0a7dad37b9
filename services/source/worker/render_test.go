package worker_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/render"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

func TestErrorsNameFileAndLine(t *testing.T) {
	g, w, other := sourcetest.NewGit(t), newWorker(t), bystander(t)
	secret := "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n"
	g.Commit("Mistakes", files{
		"syntax/a.yaml":               configMap("a") + "---\n" + secret + "metadata:\n\tname: x\n",
		"key/a.yaml":                  "---\n{[hunter2]: x}\n",
		"latin/a.yaml":                "a: b\nc: \xe9\n",
		"joined/a.yaml":               configMap("a") + "---\n" + configMap("b") + configMap("c"),
		"flow/a.yaml":                 "{kind: A}\n{kind: B}\n",
		"json/a.json":                 "{}\n{\n\t\"a\": hunter2}",
		"nested/x/kustomization.yaml": "resources: []",
		"missing/kustomization.yaml":  "resources:\n- gone.yaml\n",
		"broken/kustomization.yaml":   "resources:\n- ../syntax/a.yaml\n",
		"inner/kustomization.yaml":    "resources:\n- a.yaml\n", "inner/a.yaml": secret + "metadata:\n\tname: x\n",
		"nameless/kustomization.yaml": "resources:\n- a.yaml\n", "nameless/a.yaml": secret,
		"literal/kustomization.yaml": "secretGenerator:\n- {name: a, literals: [hunter2]}\n",
		"typo/kustomization.yaml":    "resource:\n- a.yaml\n",
		"remote/kustomization.yaml":  "\nresources:\n- " + other.URL + "/team/base.git//x?ref=main\n",
		"bases/kustomization.yaml":   "bases:\n- " + other.URL + "/base.yaml\n",
		"file/kustomization.yaml":    "configMapGenerator:\n- {name: a, files: [a=" + other.URL + "/a]}\n",
		"out/kustomization.yaml":     "resources:\n- ../../x\n",
		"local/kustomization.yaml":   "configMapGenerator:\n- {name: a, files: [" + g.Dir + "/key/a.yaml]}\n",
		"chart/kustomization.yaml":   "helmCharts:\n- {name: a}\n",
		"plugin/kustomization.yaml":  "generators:\n- p.yaml\n",
		"plugin/p.yaml":              "apiVersion: example.com/v1\nkind: Generator\nmetadata: {name: p}\n",
	})
	for path, want := range map[string]string{
		"syntax": "syntax/a.yaml:9: invalid YAML", "key": "key/a.yaml:2: invalid YAML", "latin": "latin/a.yaml:2: the text is not UTF-8",
		"joined": "joined/a.yaml:5: invalid YAML: a line with --- is missing", "flow": "flow/a.yaml:1: invalid YAML: a line with ---", "json": "json/a.json:3: invalid JSON",
		"nested": "nested/x/kustomization.yaml is not a manifest", "missing": "missing/kustomization.yaml:2: gone.yaml does not exist",
		"broken": "syntax/a.yaml:9", "inner": "inner/a.yaml:5", "nameless": "missing metadata.name", "literal": "kustomize literal", "typo": `unknown field "resource"`,
		"remote": "remote/kustomization.yaml:3: the hub fetches no remote base", "bases": "bases/kustomization.yaml:2: the hub fetches no remote base",
		"file": "fetches no remote file", "out": "leads out of the source", "local": "leads out of the source",
		"chart": "chart/kustomization.yaml:1: the hub renders no chart", "plugin": "plugins disabled",
	} {
		t.Run(path, func(t *testing.T) { refuses(t, w, fromGit(g, "", path), want) })
	}
}

func TestKustomizeReadsBasesAnywhereInTheSource(t *testing.T) {
	g := sourcetest.NewGit(t)
	g.Commit("Overlay", files{
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"), "envs/common": sourcetest.Link + "../base",
		"envs/prod/kustomization.yml": "resources: [../common]\nnamePrefix: prod-\nconfigMapGenerator: [{name: b, files: [b.txt]}]", "envs/prod/b.txt": "b",
	})
	loaded := mustLoad(t, newWorker(t), fromGit(g, "", "envs/prod"))
	if got := names(t, loaded.Objects); !strings.HasPrefix(got, "prod-a prod-b-") || loaded.Format != render.Kustomize {
		t.Errorf("got %q as %s", got, loaded.Format)
	}
}

func chartOf(name, version, more string) files {
	return files{"Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n" + more, "templates/a.yaml": configMap("{{ .Chart.Name }}-" + version)}
}

func nothing(_, _, _, _ string) ([][]byte, error) { return nil, nil }

func TestChartsAndTheirDependencies(t *testing.T) {
	g, charts, registry, w := sourcetest.NewGit(t), sourcetest.NewCharts(t), sourcetest.NewRegistry(t), newWorker(t)
	for _, version := range []string{"1.0.0", "1.10.0", "1.9.0", "2.0.0-rc.1"} {
		charts.Add("web", version, sourcetest.Archive(t, "web", chartOf("web", version, "")))
		registry.Push("charts/db", version, sourcetest.ChartLayer, "", sourcetest.Archive(t, "db", chartOf("db", version, "")))
	}
	allowed := fetch.Allowed{g.URL, charts.URL, registry.Allow}
	rendered := func(source *pennant.BundleSource) string {
		loaded := mustLoad(t, w, worker.Load{Source: source, Allowed: allowed})
		rendering, err := w.Render(t.Context(), loaded.Chart, render.Release{Name: "r"}, nothing)
		if err != nil {
			t.Fatal(err)
		}
		if again := mustLoad(t, w, worker.Load{Source: fetch.Pinned(*source, loaded.Origin), Allowed: allowed}); again.Chart.Sum() != loaded.Chart.Sum() {
			t.Errorf("%+v is another chart when pinned", loaded.Origin)
		}
		return names(t, rendering.Objects)
	}
	for version, want := range map[string]string{"": "1.10.0", "1.0.0": "1.0.0", "<1.10": "1.9.0", "2.0.0-rc.1": "2.0.0-rc.1"} {
		got := rendered(&pennant.BundleSource{Helm: &pennant.HelmSource{URL: charts.URL, Chart: "web", Version: version}}) + " " +
			rendered(&pennant.BundleSource{Helm: &pennant.HelmSource{URL: registry.URL + "/charts", Chart: "db", Version: version}})
		if got != "web-"+want+" db-"+want {
			t.Errorf("%q: got %s", version, got)
		}
	}
	refuses(t, w, worker.Load{Source: &pennant.BundleSource{Helm: &pennant.HelmSource{URL: charts.URL, Chart: "web", Version: "3.x"}}, Allowed: allowed}, "no version of the chart web")

	all := files{"app/Chart.lock": "dependencies: [{name: web, repository: '" + charts.URL + "', version: 1.9.0}]", "app/values.yaml": "spare: {enabled: false}"}
	for dir, chart := range map[string]files{"lib": chartOf("lib", "0.1.0", ""), "app": chartOf("app", "1.0.0", `dependencies:
- {name: web, version: 1.x, repository: "`+charts.URL+`"}
- {name: web, alias: spare, condition: spare.enabled, version: 1.x, repository: "`+charts.URL+`"}
- {name: db, version: 1.0.0, repository: "`+registry.URL+`/charts"}
- {name: lib, version: 0.1.0, repository: "file://../lib"}`)} {
		for name, content := range chart {
			all[dir+"/"+name] = content
		}
	}
	g.Commit("Umbrella", all)
	if got := rendered(fromGit(g, "", "app").Source); got != "app-1.0.0 db-1.0.0 lib-0.1.0 web-1.9.0" {
		t.Errorf("got %s", got)
	}
	for repository, want := range map[string]string{bystander(t).URL: "may not fetch", "file://../..": "leads out", "file://" + g.Dir + "/lib": "leads out", "file://.": "deep", "@stable": "not a URL"} {
		g.Commit("Dependency", files{"app/Chart.yaml": chartOf("app", "1.0.0", "dependencies: [{name: lib, version: 0.1.0, repository: '"+repository+"'}]")["Chart.yaml"]})
		refuses(t, w, fromGit(g, "", "app"), want)
	}
}

func inline(more files) *render.Chart {
	c := &render.Chart{Dir: "charts/app", Files: map[string][]byte{}}
	all := chartOf("app", "1.0.0", "kubeVersion: '>=1.20.0-0'")
	maps.Copy(all, more)
	for name, content := range all {
		c.Files[name] = []byte(content)
	}
	return c
}

func TestChartSeesItsRelease(t *testing.T) {
	c := inline(files{
		"values.yaml": "a: chart\nb: chart\nc: chart\ngone: x", "crds/crd.yaml": configMap("crd"), "templates/NOTES.txt": "not: [yaml",
		"values.schema.json": `{"properties": {"a": {"type": "string"}, "b": {"$ref": "` + bystander(t).URL + `/schema.json#/definitions/b"}}}`,
		"templates/a.yaml": configMap(`"{{ .Release.Name }} {{ .Release.IsUpgrade }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ hasKey .Values "gone" }} ` +
			`{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "x/v1/X" }} {{ .Capabilities.APIVersions.Has "y/v1" }} ` +
			`{{ (lookup "v1" "Secret" .Release.Namespace "s").data.p }} {{ len (lookup "v1" "Secret" "" "gone") }} {{ len (lookup "v1" "Secret" "" "").items }}"`),
	})
	c.ValuesFiles = map[string][]byte{"prod.yaml": []byte("b: file\nc: file")}
	release := render.Release{
		Name: "r", Namespace: "ns", Revision: 2, Kubernetes: "v1.33.4-eks-1", APIs: map[string][]string{"x/v1": {"X"}},
		Values: []render.Values{{File: "./prod.yaml"}, {Text: []byte(`{"c": "text", "gone": null}`)}},
	}
	w := newWorker(t)
	for range 2 {
		rendering, err := w.Render(t.Context(), c, release, func(_, _, _, name string) ([][]byte, error) {
			if name == "gone" {
				return nil, nil
			}
			return [][]byte{[]byte(`{"data": {"p": "old"}}`)}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if got := names(t, rendering.Objects); got != "crd r true chart file text false 33 true false old 0 1" {
			t.Errorf("got %q", got)
		}
		if crd := string(rendering.Objects[0].JSON); !strings.Contains(crd, `"pennant.dev/keep":"true"`) {
			t.Errorf("an object of crds/ is not kept: %s", crd)
		}
		if !maps.Equal(rendering.Asked, map[string]bool{"x/v1/X": true, "y/v1": false}) || rendering.AllAPIs {
			t.Errorf("asked about %v, all: %t", rendering.Asked, rendering.AllAPIs)
		}
	}
}

func TestAFailedRenderingSaysWhereAndFailsAlone(t *testing.T) {
	w := newWorker(t)
	w.Limits.Memory, w.Limits.Output = 128<<20, 1<<20
	for want, c := range map[string]files{
		"charts/app/templates/a.yaml:2":                        {"templates/a.yaml": "\n{{ if }}"},
		"charts/app/templates/a.yaml:1:3): give a host":        {"templates/a.yaml": `{{ required "give a host" .Values.host }}`},
		"charts/app/templates/a.yaml:1:10":                     {"templates/a.yaml": `{{ .Values.a.b }}`},
		"the output of charts/app/templates/a.yaml:2: invalid": {"templates/a.yaml": "a: hunter2\n\tb: c"},
		"do not fit values.schema.json":                        {"values.yaml": "a: 1", "values.schema.json": `{"properties": {"a": {"type": "string"}}}`},
		"needs Kubernetes <1.10":                               chartOf("app", "1.0.0", "kubeVersion: '<1.10'"),
		"output passes the limit of 1 MiB":                     {"templates/a.yaml": `a: {{ repeat 2000000 "x" }}`},
		"limit of 128 MiB of memory":                           {"templates/a.yaml": `{{ $a := "x" }}{{ range until 30 }}{{ $a = print $a $a }}{{ end }}`},
	} {
		_, err := w.Render(t.Context(), inline(c), render.Release{}, nothing)
		wantError(t, err, want)
	}
	w.Limits.RenderTime = 300 * time.Millisecond
	_, err := w.Render(t.Context(), inline(files{"templates/a.yaml": `{{ range 9000000000000 }}{{ end }}`}), render.Release{}, nothing)
	wantError(t, err, "the rendering passes the limit of 300ms")
	if !errors.Is(err, worker.ErrLimit) {
		t.Errorf("%v is not marked as a limit", err)
	}
	w.Limits = worker.DefaultLimits
	if _, err := w.Render(t.Context(), inline(nil), render.Release{}, nothing); err != nil {
		t.Error(err)
	}
}
