package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestFilesAreCurrent(t *testing.T) {
	t.Chdir("../../..")
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join("schemas", name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("schemas/%s is out of date: run `go generate ./events`", name)
		}
	}
	if stored, err := os.ReadDir("schemas/events"); err != nil || len(stored) != len(files)-1 {
		t.Errorf("schemas/events has %d files for %d types (%v)", len(stored), len(files)-1, err)
	}
}

func TestEveryReferenceLeadsSomewhere(t *testing.T) {
	t.Chdir("../../..")
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	var api map[string]any
	if err := yaml.Unmarshal(files["asyncapi.yaml"], &api); err != nil {
		t.Fatal(err)
	}
	references := regexp.MustCompile(`\$ref: '?([#.])/([^'\s]+)`).FindAllSubmatch(files["asyncapi.yaml"], -1)
	if len(references) < len(files) {
		t.Fatalf("only %d references", len(references))
	}
	for _, ref := range references {
		found := files[string(ref[2])] != nil
		if node := api; ref[1][0] == '#' {
			for name := range bytes.SplitSeq(ref[2], []byte("/")) {
				node, found = node[string(name)].(map[string]any)
			}
		}
		if !found {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
}
