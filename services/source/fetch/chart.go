package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/address"
)

// index is the part of a Helm repository's index.yaml that is needed.
type index struct {
	Entries map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version     string   `json:"version"`
	URLs        []string `json:"urls"`
	Digest      string   `json:"digest"`
	Maintainers []struct {
		Name string `json:"name"`
	} `json:"maintainers"`
}

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

func inRegistry(source *pennant.HelmSource) bool { return strings.HasPrefix(source.URL, "oci://") }

func (c *Client) probeChart(ctx context.Context, source *pennant.HelmSource) (string, error) {
	switch {
	case isExact(source.Version):
		return source.Version, nil
	case inRegistry(source):
		artifact, err := c.chartArtifact(ctx, source)
		if err != nil {
			return "", err
		}
		return artifact.Ref, nil
	}
	// An index can be large, so it is only summed here.
	sum := sha256.New()
	link, err := indexURL(source)
	if err == nil {
		err = c.get(ctx, link, sum)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func indexURL(source *pennant.HelmSource) (*url.URL, error) {
	u, err := address.Parse(source.URL)
	if err != nil {
		return nil, fmt.Errorf("the repository's address %w", err)
	}
	return u.JoinPath("/index.yaml"), nil
}

// newest returns the place of the highest version that the source asks for.
func newest(source *pennant.HelmSource, versions []string) (int, error) {
	wanted, err := semver.NewConstraint(cmp.Or(source.Version, "*"))
	if err != nil {
		return 0, fmt.Errorf("%q is neither a version nor a range", source.Version)
	}
	var best *semver.Version
	at := -1
	for i, text := range versions {
		if text == source.Version {
			return i, nil
		}
		if version, err := semver.NewVersion(text); err == nil && wanted.Check(version) && (best == nil || version.GreaterThan(best)) {
			best, at = version, i
		}
	}
	if at < 0 {
		return 0, fmt.Errorf("no version of the chart %s matches %q; the repository has %d", source.Chart, wanted, len(versions))
	}
	return at, nil
}

// chartArtifact finds a chart in a registry. A tag has "_" where its version has "+".
func (c *Client) chartArtifact(ctx context.Context, source *pennant.HelmSource) (*pennant.OCISource, error) {
	artifact := &pennant.OCISource{URL: strings.TrimSuffix(source.URL, "/") + "/" + source.Chart, Ref: source.Version}
	if !isExact(source.Version) {
		repository, err := c.repository(artifact.URL)
		if err != nil {
			return nil, err
		}
		var versions []string
		err = repository.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				if version := strings.ReplaceAll(tag, "_", "+"); isExact(version) {
					versions = append(versions, version)
				}
			}
			return nil
		})
		if err != nil {
			return nil, registryCause(err)
		}
		at, err := newest(source, versions)
		if err != nil {
			return nil, err
		}
		artifact.Ref = versions[at]
	}
	artifact.Ref = strings.ReplaceAll(artifact.Ref, "+", "_")
	return artifact, nil
}

func (c *Client) getChart(ctx context.Context, source *pennant.HelmSource) (*Checkout, error) {
	if !inRegistry(source) {
		return c.getIndexed(ctx, source)
	}
	artifact, err := c.chartArtifact(ctx, source)
	if err != nil {
		return nil, err
	}
	checkout, err := c.getOCI(ctx, artifact)
	if err != nil {
		return nil, err
	}
	checkout.Origin.Ref = strings.ReplaceAll(artifact.Ref, "_", "+")
	return checkout, nil
}

func (c *Client) getIndexed(ctx context.Context, source *pennant.HelmSource) (*Checkout, error) {
	link, err := indexURL(source)
	if err != nil {
		return nil, err
	}
	entry, err := c.lookUp(ctx, link, source)
	if err != nil {
		return nil, err
	}
	if link, err = link.Parse(entry.URLs[0]); err != nil {
		return nil, fmt.Errorf("the index gives no valid address for %s %s", source.Chart, entry.Version)
	}
	if link.Scheme == "oci" {
		link.Path, _, _ = strings.Cut(link.Path, ":")
		return c.getOCI(ctx, &pennant.OCISource{URL: link.String(), Ref: strings.ReplaceAll(entry.Version, "+", "_")})
	}
	var archive bytes.Buffer
	if err := c.get(ctx, link, &archive); err != nil {
		return nil, err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	if entry.Digest != "" && strings.TrimPrefix(entry.Digest, "sha256:") != sum {
		return nil, fmt.Errorf("%s does not have the digest that the index lists", address.Shown(link))
	}
	checkout := &Checkout{Tree: emptyTree(), Path: ".", Origin: pennant.Origin{Revision: "sha256:" + sum, Ref: entry.Version}}
	if len(entry.Maintainers) > 0 {
		checkout.Origin.Author = oneLine(entry.Maintainers[0].Name)
	}
	return checkout, c.addChart(checkout, archive.Bytes())
}

func (c *Client) lookUp(ctx context.Context, link *url.URL, source *pennant.HelmSource) (*indexEntry, error) {
	var text bytes.Buffer
	if err := c.get(ctx, link, &text); err != nil {
		return nil, err
	}
	var listed index
	if err := yaml.Unmarshal(text.Bytes(), &listed); err != nil || listed.Entries == nil {
		return nil, fmt.Errorf("%s is not the index of a Helm repository", address.Shown(link))
	}
	entries := listed.Entries[source.Chart]
	if len(entries) == 0 {
		return nil, fmt.Errorf("the repository has no chart %q", source.Chart)
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	at, err := newest(source, versions)
	if err != nil {
		return nil, err
	}
	if len(entries[at].URLs) == 0 {
		return nil, fmt.Errorf("the index gives no address for %s %s", source.Chart, versions[at])
	}
	return &entries[at], nil
}

// addChart unpacks a chart's archive. Its one folder becomes the checkout's path, unless the source names one.
func (c *Client) addChart(checkout *Checkout, archive []byte) error {
	if err := c.untar(checkout.Tree, archive, true); err != nil {
		return err
	}
	folders := checkout.entries["."].children
	if len(folders) != 1 {
		return errors.New("a chart's archive must hold one folder")
	}
	if checkout.Path == "." {
		checkout.Path = folders[0]
	}
	return nil
}
