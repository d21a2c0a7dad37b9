package sequence

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s\ngot the error %v, want %q", input, err, want)
	}
}

func specOf(t *testing.T, text string) *pennant.SequenceSpec {
	t.Helper()
	var spec pennant.SequenceSpec
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return &spec
}

func TestCheck(t *testing.T) {
	const month = "{fleets: [a], soakDuration: 30d},"
	for text, want := range map[string]string{
		"stages: [" + month + month + month + "]":                                "",
		"stages: [" + month + month + month + "{fleets: [b], soakDuration: 1s}]": "stage 4: the soaks add up to 90d1s",
		"stages: [{fleets: [a]}, {fleets: [b], soakDuration: 2592001s}]":         "stage 2: the soak is 30d1s, and the limit is 30 days",
		"stages: [{fleets: [a], soakDuration: -5s}]":                             `stage 1: the soak "-5s" is not a time`,
		"stages: [{fleets: [a]}, {fleets: [a, b], labelSelector: ring=early}]":   "stage 2: the fleet b has no catch-all",
		"stages: [{fleets: [a/b]}]":                                              `stage 1: the fleet "a/b" cannot be`,
		"stages: [{fleets: []}]":                                                 "stage 1: it names no fleet",
		"stages: [{fleets: [a], maxConcurrency: 0}]":                             "stage 1: at least one",
		"stages: [" + strings.Repeat("{fleets: [a]},", 16) + "]":                 "1 to 15 stages",
		"{stages: [{fleets: [a]}], retryAfter: 0s}":                              "spec.retryAfter",
	} {
		wantError(t, text, Check(specOf(t, text)).ToAggregate(), want)
	}
}

func TestSelectors(t *testing.T) {
	labels := map[string]string{"ring": "early", "example.com/tier": "gold"}
	for text, want := range map[string]bool{
		"": true, "ring=early": true, "ring in (early, late), example.com/tier": true, "ring!=early": false,
		"resource.labels.ring=='early'":                            true,
		`resource.labels["example.com/tier"].startsWith("go")`:     true,
		"resource.labels.exists(k, k.matches('^example.com/.*$'))": true,
		"!has(resource.labels.zone)":                               true,
		"resource.labels.zone=='a' || resource.labels.ring!='x'":   true,
		"resource.labels.zone!='a'":                                false,
		"false":                                                    false,
	} {
		if matches, err := Compile(text); err != nil || matches(labels) != want {
			t.Errorf("%s: want %t (error %v)", text, want, err)
		}
	}
	for text, want := range map[string]string{
		"resource.labels.ring=early":                           "does not compile",
		"resource.label.ring==early":                           "does not compile",
		"ring=='early'":                                        "does not compile",
		"resource.labels.ring":                                 "must give true or false",
		"resource.labels.ring.matches('(')":                    "does not compile",
		"ring===early":                                         "neither like",
		"resource.labels.all(a, resource.labels.all(b, a==b))": "costs too much",
	} {
		_, err := Compile(text)
		wantError(t, text, err, want)
	}
}

func TestEarliestStageWins(t *testing.T) {
	spec := specOf(t, "stages: [{fleets: [a], labelSelector: ring=early}, {fleets: [b, a], labelSelector: ring}, {fleets: [a, b]}, {fleets: [b]}]")
	for _, c := range []struct {
		fleet, ring string
		stage       int
	}{{"a", "early", 0}, {"b", "early", 1}, {"a", "late", 1}, {"b", "", 2}, {"c", "early", -1}, {"", "early", -1}} {
		labels := map[string]string{pennant.FleetLabel: c.fleet}
		if c.ring != "" {
			labels["ring"] = c.ring
		}
		if got := StageOf(spec, labels); got != c.stage {
			t.Errorf("%+v: got stage %d", c, got)
		}
	}
	if got := Warnings(spec); len(got) != 1 || !strings.Contains(got[0], "stage 4 gets no cluster") {
		t.Errorf("warnings: %q", got)
	}
}

func TestSpansSurviveWriting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := time.Duration(rapid.IntRange(0, 400*86400).Draw(t, "seconds")) * time.Second
		if got, err := ParseSpan(SpanOf(length)); err != nil || got != length {
			t.Fatalf("%s came back as %s (%v)", length, got, err)
		}
	})
}

const nestedFile = `- stage:
    fleet-projects:
    - projects/prod
    label-selector: resource.labels.ring=='early'
    soak-duration: 604800s
- stage:
    fleet-projects:
    - projects/prod
    - projects/edge
    soak-duration: 0s
`

func TestStageFilesAsPeopleSaveThem(t *testing.T) {
	want := specOf(t, `stages: [{fleets: [prod], labelSelector: "resource.labels.ring=='early'", soakDuration: 604800s}, {fleets: [prod, edge], soakDuration: 0s}]`).Stages
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(nestedFile)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"nested": nestedFile, "beside": strings.ReplaceAll(nestedFile, "    ", "  "), "UTF-16": wide,
		"Windows": "\ufeff" + strings.ReplaceAll(nestedFile, "\n", "\r\n"), "markers": "# stages\n---\n" + nestedFile + "---\n",
	} {
		if got, err := ReadStages(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadStageFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "must be a YAML list",
		"- stage:\n  label-selector:":      "stage 1: label-selector has no value",
		"```yaml\n" + nestedFile:           "code fences",
		"stages: []":                       "must be a YAML list",
		nestedFile + "-\n":                 "item 3 of the list is empty",
		nestedFile + "---\n" + nestedFile:  "several YAML documents",
		nestedFile + "  soak-duration: 1s": "stage 2: soak-duration is given twice",
		nestedFile + "    soak: 1s":        `stage 2: unknown field "soak"`,
		"- stage: {soak-duration: 3600}":   "stage 1: soak-duration is 3600, and must be a time with a unit",
		"- stage: {fleet-projects: a}":     "must be a list",
	} {
		_, err := ReadStages(strings.NewReader(text))
		wantError(t, text, err, want)
	}
}

func TestReplaceKeepsWhatAFileCannotHold(t *testing.T) {
	old := specOf(t, "stages: [{fleets: [a]}, {fleets: [b], maxConcurrency: 2}]").Stages
	got, err := Replace(old, specOf(t, "stages: [{fleets: [b], soakDuration: 1d}]").Stages)
	if want := specOf(t, "stages: [{fleets: [b], soakDuration: 1d, maxConcurrency: 2}]").Stages; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = Replace(old, specOf(t, "stages: [{fleets: [a, b]}]").Stages)
	wantError(t, "merged stages", err, "stage 2 has a maxConcurrency")
}

func TestChain(t *testing.T) {
	got, err := ReadChain(strings.NewReader("[{fleet: prod, upstream-fleet: test}, {fleet: projects/dev, soak-duration: 1d}, {fleet: test, upstream-fleet: dev, soak-duration: 7d}]"))
	if want := specOf(t, "stages: [{fleets: [dev], soakDuration: 1d}, {fleets: [test], soakDuration: 7d}, {fleets: [prod]}]").Stages; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, want := range map[string]string{
		"[{fleet: a}, {fleet: b}]":                                                   "one start",
		"[{fleet: a}, {fleet: a, upstream-fleet: a}]":                                "listed twice",
		"[{fleet: a, upstream-fleet: z}]":                                            "does not list",
		"[{upstream-fleet: z}]":                                                      "names no fleet",
		"[{fleet: a}, {fleet: b, upstream-fleet: a}, {fleet: c, upstream-fleet: a}]": "cannot fork",
		"[{fleet: a}, {fleet: b, upstream-fleet: c}, {fleet: c, upstream-fleet: b}]": "cycle",
	} {
		_, err := ReadChain(strings.NewReader(text))
		wantError(t, text, err, want)
	}
}
