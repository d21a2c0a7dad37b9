package render

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/fetch"
)

const (
	chartFile = "Chart.yaml"
	// maxChartDepth bounds the nesting of dependencies, which can form a ring.
	maxChartDepth = 10
)

// Chart is all that rendering needs of a source.
type Chart struct {
	// Dir is the chart's folder in the source.
	Dir string
	// Files holds the chart and its dependencies, by their paths in the chart.
	Files map[string][]byte
	// ValuesFiles holds the files of values that a bundle can name, by their paths from Dir.
	ValuesFiles map[string][]byte
}

// Sum names the chart's content.
func (c *Chart) Sum() string {
	sum := sha256.New()
	for _, files := range []map[string][]byte{c.Files, c.ValuesFiles} {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			sum.Write(fmt.Appendf(nil, "%q %x\n", name, sha256.Sum256(files[name])))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Downloader fetches a chart's dependency.
type Downloader func(context.Context, *pennant.BundleSource) (*fetch.Checkout, error)

// LoadChart gathers the chart in a folder, the dependencies that it lacks, and
// the files of values that match some patterns.
func LoadChart(ctx context.Context, tree *fetch.Tree, dir string, valuesFiles []string, download Downloader) (*Chart, error) {
	files, err := gather(ctx, tree, dir, download, 0)
	if err != nil {
		return nil, err
	}
	c := &Chart{Dir: dir, Files: files, ValuesFiles: map[string][]byte{}}
	for _, pattern := range valuesFiles {
		if err := c.addValuesFiles(tree, path.Clean(pattern)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Chart) addValuesFiles(tree *fetch.Tree, pattern string) error {
	fixed, _, varies := strings.Cut(pattern, "*")
	if !varies {
		data, err := tree.ReadFile(path.Join(c.Dir, pattern))
		c.ValuesFiles[pattern] = data
		return err
	}
	folder := path.Dir(fixed)
	root := path.Join(c.Dir, folder)
	fromChart := func(name string) string { return path.Join(folder, below(root, name)) }
	names, err := tree.Walk(root, func(name string, isDir bool) bool {
		matches, _ := path.Match(pattern, fromChart(name)) // a bad pattern matches nothing
		return !isDir && !matches
	})
	for _, name := range names {
		c.ValuesFiles[fromChart(name)], err = tree.ReadFile(name)
		if err != nil {
			break
		}
	}
	return err
}

// below returns the path of a file from a folder that holds it.
func below(dir, name string) string { return strings.TrimPrefix(name, dir+"/") }

func gather(ctx context.Context, tree *fetch.Tree, dir string, download Downloader, depth int) (map[string][]byte, error) {
	if depth > maxChartDepth {
		return nil, fmt.Errorf("charts depend on each other more than %d deep", maxChartDepth)
	}
	files, err := chartFiles(tree, dir)
	if err != nil {
		return nil, err
	}
	loaded, err := load(dir, files)
	if err != nil {
		return nil, err
	}
	for i, dependency := range loaded.Metadata.Dependencies {
		if slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return satisfies(sub, dependency) }) {
			continue
		}
		checkout, err := locate(ctx, tree, dir, locked(loaded, dependency), download)
		var own map[string][]byte
		if err == nil {
			own, err = gather(ctx, checkout.Tree, checkout.Path, download, depth+1)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: dependency %s: %w", path.Join(dir, chartFile), dependency.Name, err)
		}
		sub, err := load(checkout.Path, own)
		if err != nil {
			return nil, err
		}
		if !satisfies(sub, dependency) {
			return nil, fmt.Errorf("%s: dependency %s %s: found %s %s", path.Join(dir, chartFile), dependency.Name, dependency.Version, sub.Name(), sub.Metadata.Version)
		}
		// A second alias of the same chart needs no second copy.
		loaded.AddDependency(sub)
		for name, data := range own {
			files[fmt.Sprintf("charts/dependency-%d/%s", i, name)] = data
		}
	}
	return files, nil
}

func satisfies(sub *chart.Chart, dependency *chart.Dependency) bool {
	return sub.Name() == dependency.Name && (dependency.Version == "" || inRange(dependency.Version, sub.Metadata.Version))
}

func inRange(constraint, version string) bool {
	wanted, err := semver.NewConstraint(constraint)
	if err != nil {
		return false
	}
	parsed, err := semver.NewVersion(version)
	return err == nil && wanted.Check(parsed)
}

// locked returns a dependency at the version that Chart.lock gives it, if that is in range.
func locked(c *chart.Chart, dependency *chart.Dependency) *chart.Dependency {
	if c.Lock != nil {
		for _, pinned := range c.Lock.Dependencies {
			if pinned.Name == dependency.Name && pinned.Repository == dependency.Repository && inRange(cmp.Or(dependency.Version, "*"), pinned.Version) {
				return pinned
			}
		}
	}
	return dependency
}

func locate(ctx context.Context, tree *fetch.Tree, dir string, dependency *chart.Dependency, download Downloader) (*fetch.Checkout, error) {
	relative, isLocal := strings.CutPrefix(dependency.Repository, "file://")
	switch {
	case isLocal && path.IsAbs(relative):
		return nil, fmt.Errorf("%s leads out of the source", relative)
	case isLocal:
		return &fetch.Checkout{Tree: tree, Path: path.Join(dir, relative)}, nil
	case !strings.Contains(dependency.Repository, "://"):
		return nil, fmt.Errorf("version %q is not in charts/, and its repository is not a URL", dependency.Version)
	}
	return download(ctx, &pennant.BundleSource{Helm: &pennant.HelmSource{URL: dependency.Repository, Chart: dependency.Name, Version: dependency.Version}})
}

// fileInfo answers the one question that Helm's ignore rules ask.
type fileInfo struct {
	fs.FileInfo
	isDir bool
}

func (f fileInfo) IsDir() bool { return f.isDir }

// chartFiles reads a chart's folder as Helm does.
func chartFiles(tree *fetch.Tree, dir string) (map[string][]byte, error) {
	rules, ignoreFile := ignore.Empty(), path.Join(dir, ignore.HelmIgnore)
	if text, err := tree.ReadFile(ignoreFile); err == nil {
		if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", ignoreFile, err)
		}
	}
	rules.AddDefaults()
	names, err := tree.Walk(dir, func(name string, isDir bool) bool { return rules.Ignore(below(dir, name), fileInfo{isDir: isDir}) })
	if err != nil {
		return nil, err
	}
	files := make(map[string][]byte, len(names))
	for _, name := range names {
		data, err := tree.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files[below(dir, name)] = bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	return files, nil
}

// load returns a fresh chart, since rendering changes it.
func load(dir string, files map[string][]byte) (*chart.Chart, error) {
	var list []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = append(list, &archive.BufferedFile{Name: name, Data: files[name]})
	}
	loaded, err := loader.LoadFiles(list)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %w", dir, err)
	}
	return loaded, nil
}
