// Package kubeversion reads and orders the versions that Kubernetes
// distributions report, and holds Kubernetes' rules on version skew.
//
// Semantic versioning alone misorders them: it puts 1.33.5-gke.1201000 before
// 1.33.5, and ignores the build in v1.33.4+k3s1.
package kubeversion

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxLength = 64

var (
	form = regexp.MustCompile(`^v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:-(alpha|beta|rc)\.?(\d{1,9}))?([-+][0-9A-Za-z][-+.0-9A-Za-z]*)?$`)
	// commit ends such builds as -eks-a737599, and has no order.
	commit = regexp.MustCompile(`[a-z]-[0-9a-f]{7,}$`)
	digits = regexp.MustCompile(`\d+`)
	// maturities are in order; a release has no word.
	maturities = []string{"alpha", "beta", "rc", ""}
)

// Version is a parsed version.
type Version struct {
	text string
	// upstream is major, minor, patch, maturity and the candidate's number.
	upstream [5]int
	// vendor is the distribution's suffix without its numbers, which are in build.
	vendor string
	build  []int
}

// Parse reads a version such as 1.34.3, v1.33.4+k3s1 or 1.33.5-gke.1201000.
// What it accepts is safe as an argument of a command.
func Parse(text string) (Version, error) {
	parts := form.FindStringSubmatch(text)
	if parts == nil || len(text) > maxLength {
		return Version{}, fmt.Errorf("%.64q is not a version such as 1.34.3, v1.33.4+k3s1 or 1.33.5-gke.1201000", text)
	}
	v := Version{text: text}
	v.upstream = [5]int{number(parts[1]), number(parts[2]), number(parts[3]), slices.Index(maturities, parts[4]), number(parts[5])}
	if suffix := parts[6]; suffix != "" && !commit.MatchString(suffix) {
		v.vendor = digits.ReplaceAllString(suffix, "")
		for _, run := range digits.FindAllString(suffix, -1) {
			v.build = append(v.build, number(run))
		}
	}
	return v, nil
}

// number reads digits. None give 0, and too many the largest int.
func number(run string) int {
	n, _ := strconv.Atoi(run)
	return n
}

// String returns the version as it was written.
func (v Version) String() string { return v.text }

// Tag returns the version with a leading v.
func (v Version) Tag() string { return "v" + strings.TrimPrefix(v.text, "v") }

// Compare orders versions: by the upstream release, then by the vendor's build.
func Compare(a, b Version) int {
	return cmp.Or(slices.Compare(a.upstream[:], b.upstream[:]), cmp.Compare(a.vendor, b.vendor), slices.Compare(a.build, b.build))
}

// Before reports whether v is older than w. Builds count only if they are the
// same vendor's, so v1.33.4+k3s1 is neither before nor after 1.33.4.
func (v Version) Before(w Version) bool {
	if v.vendor != w.vendor {
		return slices.Compare(v.upstream[:], w.upstream[:]) < 0
	}
	return Compare(v, w) < 0
}

func (v Version) major() int { return v.upstream[0] }
func (v Version) minor() int { return v.upstream[1] }
