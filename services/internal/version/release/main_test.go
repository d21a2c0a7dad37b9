package main

import (
	"os"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/internal/version"
)

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("CHANGELOG.md", []byte("## v99.0.0\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for release, want := range map[string]string{
		"":              "neither vMAJOR",
		"v1.2":          "neither vMAJOR",
		"v1.2.3-beta.1": "neither vMAJOR",
		"v99.0.0":       "set Release to v99.0.0",
		version.Release: "CHANGELOG.md has no section",
	} {
		if err := check(release); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", release, err, want)
		}
	}
}
