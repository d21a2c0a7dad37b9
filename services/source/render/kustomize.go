package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pennant-fleet/pennant/services/source/fetch"
)

var kustomizationFiles = konfig.RecognizedKustomizationFileNames()

// mount is where Kustomize sees a tree. It is below the root, so that a path
// with too many ".." is seen to leave the tree.
const mount = "/source"

// Build runs Kustomize on a folder of a file system, with plugins turned off.
func Build(files filesys.FileSystem, dir string) ([]Object, error) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, dir)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s cannot be written as JSON", resource.GetKind(), resource.GetName())
		}
		objects = append(objects, Object{JSON: data, Origin: "the output of Kustomize"})
	}
	return objects, nil
}

// Kustomization runs Kustomize on a folder of a tree. All that it names must be in the tree.
func Kustomization(tree *fetch.Tree, dir string) ([]Object, error) {
	files := &treeFS{FileSystem: filesys.MakeEmptyDirInMemory(), tree: tree}
	objects, err := Build(files, path.Join(mount, dir))
	if err != nil {
		// Kustomize's own errors name no line, and quote whole objects.
		return nil, cmp.Or(files.refusal, files.syntaxError(), kustomizeError(dir, err))
	}
	return objects, nil
}

// kustomizeError cuts an error off where it starts to quote an object, which may be a Secret.
func kustomizeError(dir string, err error) error {
	text := strings.ReplaceAll(err.Error(), mount+"/", "")
	for _, quote := range []string{"\n", "map[", "{", `\n`, "literal sources"} {
		text, _, _ = strings.Cut(text, quote)
	}
	return fmt.Errorf("kustomize %s: %s", dir, text)
}

// treeFS shows a tree to Kustomize, whose loader needs only the methods below.
type treeFS struct {
	filesys.FileSystem
	tree *fetch.Tree
	// manifests lists the files that kustomizations have named as resources or patches.
	manifests []string
	// refusal is kept here because Kustomize reports an unreadable kustomization as a missing one.
	refusal error
}

func (f *treeFS) resolve(name string) (resolved string, isDir bool, err error) {
	inside, found := strings.CutPrefix(path.Clean(filepath.ToSlash(name))+"/", mount+"/")
	if !found {
		return "", false, fmt.Errorf("%s leads out of the source", name)
	}
	return f.tree.Resolve(path.Clean(inside))
}

func (f *treeFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	resolved, isDir, err := f.resolve(name)
	if err != nil || isDir {
		return filesys.ConfirmedDir(filepath.Join(mount, resolved)), "", err
	}
	return filesys.ConfirmedDir(filepath.Join(mount, path.Dir(resolved))), path.Base(resolved), nil
}

func (f *treeFS) Exists(name string) bool {
	_, _, err := f.resolve(name)
	return err == nil
}

func (f *treeFS) IsDir(name string) bool {
	_, isDir, _ := f.resolve(name)
	return isDir
}

func (f *treeFS) ReadFile(name string) ([]byte, error) {
	resolved, _, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	data, err := f.tree.ReadFile(resolved)
	if err == nil && slices.Contains(kustomizationFiles, path.Base(resolved)) {
		err = f.check(resolved, data)
		f.refusal = cmp.Or(f.refusal, err)
	}
	return data, err
}

// check refuses a kustomization that names anything outside the tree, before Kustomize goes to fetch it.
func (f *treeFS) check(name string, data []byte) error {
	if _, err := decodeFile(name, data); err != nil {
		return err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	k.FixKustomization()
	refuse := func(text string, problem error) error {
		before, _, _ := strings.Cut(string(data), text)
		return fmt.Errorf("%s:%d: %w", name, 1+strings.Count(before, "\n"), problem)
	}
	if len(k.HelmCharts) > 0 {
		return refuse("helmChart", errors.New("the hub renders no chart from Kustomize; give the chart a bundle of its own"))
	}
	entries := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators)
	for _, patch := range k.Patches {
		entries = append(entries, patch.Path)
	}
	for _, entry := range entries {
		// A generator or a transformer can be written inline.
		if entry == "" || strings.Contains(entry, "\n") {
			continue
		}
		resolved, isDir, err := f.tree.Resolve(path.Join(path.Dir(name), entry))
		switch {
		case isRemote(entry):
			return refuse(entry, errors.New("the hub fetches no remote base; copy it into the source, or give it a bundle of its own"))
		case errors.Is(err, fs.ErrNotExist):
			return refuse(entry, fmt.Errorf("%s does not exist", entry))
		case err != nil:
			return refuse(entry, err)
		case !isDir:
			f.manifests = append(f.manifests, resolved)
		}
	}
	return nil
}

// isRemote is true of all that Kustomize would take for a URL.
func isRemote(entry string) bool {
	lower := strings.ToLower(entry)
	return strings.Contains(lower, "://") || strings.HasPrefix(lower, "github.com") || strings.HasPrefix(lower, "git::") ||
		strings.Contains(strings.Split(lower, "/")[0], "@")
}

// syntaxError finds a manifest that is not YAML.
func (f *treeFS) syntaxError() error {
	for _, name := range f.manifests {
		if _, err := Manifests(f.tree, name); err != nil {
			return err
		}
	}
	return nil
}
