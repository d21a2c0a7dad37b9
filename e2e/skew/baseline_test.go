// Package skew checks the current commit against those that the file baseline
// names: that schemas have only grown, and that a fleet upgrades in any order.
package skew

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const releaseVariable = "github.com/pennant-fleet/pennant/services/internal/version.Release"

// eachBaseline runs a subtest for each baseline commit, with the folder of its source.
func eachBaseline(t *testing.T, test func(t *testing.T, source string)) {
	var commits []string
	for line := range strings.Lines(string(rig.Must(os.ReadFile("baseline"))(t))) {
		commit, _, _ := strings.Cut(line, "#")
		commits = append(commits, strings.Fields(commit)...)
	}
	if len(commits) == 0 {
		t.Fatal("the file baseline names no commit")
	}
	for _, commit := range commits {
		t.Run(fmt.Sprintf("%.12s", commit), func(t *testing.T) { test(t, checkOut(t, commit)) })
	}
}

// checkOut keeps a commit's source in one place, so that Go's build cache serves the next run.
func checkOut(t *testing.T, commit string) string {
	root := rig.Must(rig.Root())(t)
	archive, err := rig.Run(t.Context(), "", "git", "-C", root, "archive", commit)
	if err != nil {
		t.Fatalf("these tests need the repository's history (git fetch --unshallow): %v", err)
	}
	source := filepath.Join(root, ".tools", "baseline", commit)
	if err := os.MkdirAll(source, 0o755); err != nil {
		t.Fatal(err)
	}
	rig.Must(rig.Run(t.Context(), archive, "tar", "-x", "-C", source))(t)
	return source
}

// build is a folder with both programs.
type build struct{ dir, release string }

func (b build) hub() string   { return filepath.Join(b.dir, "pennant") }
func (b build) agent() string { return filepath.Join(b.dir, "pennant-agent") }

// compile builds programs from a source, under another release's name if one is given.
func compile(t *testing.T, source, programs, release string) build {
	b := build{dir: t.TempDir(), release: release}
	flags := "-s -w"
	if release != "" {
		flags += " -X " + releaseVariable + "=" + release
	}
	rig.Must(rig.Run(t.Context(), "", "go", "-C", source, "build", "-buildvcs=false", "-ldflags", flags, "-o", b.dir+"/", "./services/cmd/"+programs))(t)
	if release == "" {
		b.release = strings.Fields(rig.Must(rig.Run(t.Context(), "", b.hub(), "version", "--client"))(t))[1]
	}
	return b
}

func minorsAfter(release string, n uint) string {
	v := utilversion.MustParseSemantic(release)
	return fmt.Sprintf("v%d.%d.0", v.Major(), v.Minor()+n)
}
