package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxLinks is how many links one path may lead through.
const maxLinks = 40

// Tree is a folder in memory. Its paths use slashes, and "." is its root.
type Tree struct {
	entries map[string]*entry
}

type entry struct {
	mode fs.FileMode
	// data is a file's content or a link's target.
	data []byte
	// children are a folder's names.
	children []string
}

// submodule is the mode of a Git submodule, which is not fetched.
const submodule = fs.ModeIrregular

func emptyTree() *Tree { return &Tree{entries: map[string]*entry{".": {mode: fs.ModeDir}}} }

func (t *Tree) add(name string, mode fs.FileMode, data []byte) error {
	name = path.Clean(name)
	if !fs.ValidPath(name) {
		return fmt.Errorf("the file name %q leads out of the source", name)
	}
	old := t.entries[name]
	switch {
	case old == nil:
		if err := t.add(path.Dir(name), fs.ModeDir, nil); err != nil {
			return err
		}
		parent := t.entries[path.Dir(name)]
		parent.children = append(parent.children, path.Base(name))
		t.entries[name] = &entry{mode: mode, data: data}
	case old.mode.IsDir() != mode.IsDir():
		return fmt.Errorf("%s is both a file and a folder", name)
	default:
		old.mode, old.data = mode, data
	}
	return nil
}

// Resolve follows the links in a path, and says whether it names a folder. It
// refuses a path or a link that leads out of the tree.
func (t *Tree) Resolve(name string) (resolved string, isDir bool, err error) {
	resolved, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		switch e := t.entries[next]; {
		case !fs.ValidPath(next), e != nil && e.mode == fs.ModeSymlink && path.IsAbs(string(e.data)):
			return "", false, fmt.Errorf("%s leads out of the source", name)
		case e == nil:
			return "", false, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		case e.mode == submodule:
			return "", false, fmt.Errorf("%s is a Git submodule, which the hub does not fetch", next)
		case e.mode == fs.ModeSymlink:
			links++
			if links > maxLinks {
				return "", false, fmt.Errorf("%s leads through too many links", name)
			}
			rest = append(strings.Split(string(e.data), "/"), rest...)
		default:
			resolved = next
		}
	}
	return resolved, t.entries[resolved].mode.IsDir(), nil
}

// Has reports whether a path leads to a file or a folder.
func (t *Tree) Has(name string) bool {
	_, _, err := t.Resolve(name)
	return err == nil
}

// ReadFile returns a file's content, which the caller must not change.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	resolved, isDir, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	if isDir {
		return nil, fmt.Errorf("%s is a folder, not a file", name)
	}
	return t.entries[resolved].data, nil
}

// Walk lists the files under a path, in order. It leaves out the files and
// folders that skip names; for skip, a link that cannot be followed is a file.
func (t *Tree) Walk(root string, skip func(name string, isDir bool) bool) (names []string, err error) {
	var visit func(name string, above []string) error
	visit = func(name string, above []string) error {
		resolved, isDir, err := t.Resolve(name)
		switch {
		case name != root && skip(name, isDir):
			return nil
		case err != nil:
			return err
		case !isDir:
			names = append(names, name)
			return nil
		case slices.Contains(above, resolved):
			return fmt.Errorf("%s is a link to a folder that holds it", name)
		}
		for _, child := range slices.Sorted(slices.Values(t.entries[resolved].children)) {
			if err := visit(path.Join(name, child), append(above, resolved)); err != nil {
				return err
			}
		}
		return nil
	}
	err = visit(root, nil)
	return names, err
}

// unpack reads one entry into a tree, within the limits.
func (c *Client) unpack(t *Tree, name string, mode fs.FileMode, size int64, content io.Reader) error {
	c.unpacked += size
	if size > c.limits.Unpacked || c.unpacked > c.limits.Unpacked {
		return fmt.Errorf("unpacked, the source passes the limit of %d MiB", c.limits.Unpacked>>20)
	}
	if len(t.entries) > c.limits.Files {
		return fmt.Errorf("the source passes the limit of %d files", c.limits.Files)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return t.add(name, mode, data)
}

// untar adds the files and links of an archive to a tree.
func (c *Client) untar(t *Tree, archive []byte, gzipped bool) (err error) {
	var stream io.Reader = bytes.NewReader(archive)
	if gzipped {
		if stream, err = gzip.NewReader(stream); err != nil {
			return fmt.Errorf("unpack the archive: %w", err)
		}
	}
	for files := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		header, err = files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("unpack the archive: %w", err)
		case header.Typeflag == tar.TypeReg:
			err = c.unpack(t, header.Name, 0, header.Size, files)
		case header.Typeflag == tar.TypeSymlink:
			err = c.unpack(t, header.Name, fs.ModeSymlink, int64(len(header.Linkname)), strings.NewReader(header.Linkname))
		case header.Typeflag == tar.TypeLink:
			var data []byte
			if data, err = t.ReadFile(header.Linkname); err == nil {
				err = c.unpack(t, header.Name, 0, int64(len(data)), bytes.NewReader(data))
			}
		}
	}
	return err
}
