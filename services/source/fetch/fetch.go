// Package fetch downloads a bundle's files into memory, from Git, from an OCI
// registry or from a Helm repository. It dials only the addresses that the
// hub's operator allows, and touches no local file.
package fetch

import (
	"context"
	"path"
	"strings"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Limits bound one fetch, with all that it depends on.
type Limits struct {
	// Download and Unpacked are in bytes.
	Download, Unpacked int64
	Files              int
}

// Checkout is one state of a source.
type Checkout struct {
	*Tree
	// Path is the folder or file in the tree that the source names.
	Path   string
	Origin pennant.Origin
}

// URLOf returns the address of a source of any type.
func URLOf(source *pennant.BundleSource) string {
	switch {
	case source.Git != nil:
		return source.Git.URL
	case source.OCI != nil:
		return source.OCI.URL
	case source.Helm != nil:
		return source.Helm.URL
	}
	return ""
}

// Probe returns a text that changes whenever Get would return something new. It
// downloads as little as it can, and nothing for a source that is pinned.
func (c *Client) Probe(ctx context.Context, source *pennant.BundleSource) (mark string, err error) {
	switch {
	case source.Git != nil:
		mark, err = c.probeGit(ctx, source.Git)
	case source.OCI != nil:
		mark, err = c.probeOCI(ctx, source.OCI)
	default:
		mark, err = c.probeChart(ctx, source.Helm)
	}
	return mark, c.explain(err)
}

// Get downloads a source.
func (c *Client) Get(ctx context.Context, source *pennant.BundleSource) (checkout *Checkout, err error) {
	switch {
	case source.Git != nil:
		checkout, err = c.getGit(ctx, source.Git)
	case source.OCI != nil:
		checkout, err = c.getOCI(ctx, source.OCI)
	default:
		checkout, err = c.getChart(ctx, source.Helm)
	}
	return checkout, c.explain(err)
}

// Pinned returns a source that names the state at which another once was.
func Pinned(source pennant.BundleSource, at pennant.Origin) *pennant.BundleSource {
	switch {
	case source.Git != nil:
		source.Git = &pennant.GitSource{URL: source.Git.URL, Ref: at.Revision, Path: source.Git.Path}
	case source.OCI != nil:
		source.OCI = &pennant.OCISource{URL: source.OCI.URL, Ref: at.Revision, Path: source.OCI.Path}
	default:
		source.Helm = &pennant.HelmSource{URL: source.Helm.URL, Chart: source.Helm.Chart, Version: at.Ref}
	}
	return &source
}

// inTree turns the path that a source names into one of a Tree.
func inTree(name string) string { return path.Join(".", name) }

// oneLine makes a text that the source supplied fit for a status.
func oneLine(text string) string {
	const limit = 200
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.ToValidUTF8(line[:min(len(line), limit)], "")
}
