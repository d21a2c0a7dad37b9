// Command release checks that the checkout in the current folder can be
// released as the version given. `make release` runs it before it builds.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/pennant-fleet/pennant/services/internal/version"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: make release VERSION=vMAJOR.MINOR.PATCH")
		os.Exit(2)
	}
	if err := check(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "cannot release:", err)
		os.Exit(1)
	}
	fmt.Printf("%s is ready to build; afterwards: git tag -a %[1]s -m %[1]s\n", os.Args[1])
}

func check(release string) error {
	parsed, err := version.Parse(release)
	if err != nil {
		return err
	}
	// `go install` builds without flags, so the source must name the release.
	if release != version.Release {
		return fmt.Errorf("services/internal/version says %s: set Release to %s and commit it", version.Release, release)
	}
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return err
	}
	// A candidate shares the section of its release.
	section := fmt.Sprintf("## v%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch())
	if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(section) + `(\s|$)`).Match(changelog) {
		return fmt.Errorf("CHANGELOG.md has no section %q", section)
	}
	if err := silentGit("the checkout has changes that are not committed", "status", "--porcelain"); err != nil {
		return err
	}
	return silentGit("another commit has this tag", "tag", "--list", "--no-contains", "HEAD", release)
}

// silentGit reports a problem if a git command prints anything.
func silentGit(problem string, args ...string) error {
	out, err := exec.Command("git", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	if len(out) > 0 {
		return fmt.Errorf("%s:\n%s", problem, out)
	}
	return nil
}
