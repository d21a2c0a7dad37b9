package rig

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// ShellImage is on every PodCluster. It is BusyBox, and unless told otherwise it serves "ok" on port 8080.
const ShellImage = "localhost/shell:1"

// An Image is BusyBox with some files added.
type Image struct {
	// Name is what pods call it. Avoid the tag latest, which a kubelet always tries to pull.
	Name string
	// Programs maps a path in the image to a program of this machine. The libraries that it links come with it.
	Programs map[string]string
	// Files maps a path in the image to its content.
	Files map[string]string
	// Entrypoint and User are the image's. Without an entrypoint, it runs ShellImage's web server.
	Entrypoint []string
	User       string
}

// AddImage builds an image and gives it to the cluster.
func (c *PodCluster) AddImage(ctx context.Context, image Image) error {
	archive, err := os.CreateTemp(c.rig.Dir, "image-*.tar")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(archive.Name()) }() // It would go with the rig's folder.
	if err := errors.Join(image.write(ctx, archive), archive.Close()); err != nil {
		return fmt.Errorf("build the image %s: %w", image.Name, err)
	}
	if c.node == nil {
		return c.loadIntoGiven(ctx, archive.Name())
	}
	return c.node.ctr(ctx, "images", "import", archive.Name())
}

// write writes the image as `docker save` does, with one layer.
func (i Image) write(ctx context.Context, w io.Writer) error {
	layer, err := i.layer(ctx)
	if err != nil {
		return err
	}
	process := map[string]any{"Entrypoint": i.Entrypoint, "User": i.User, "Env": []string{"PATH=/bin"}}
	if i.Entrypoint == nil {
		// Process 1 ignores a signal for which it has no handler, and its pod would be slow to stop.
		process["Cmd"] = []string{"sh", "-c", "trap exit TERM; httpd -f -p 8080 -h /www & wait"}
	}
	config, err := json.Marshal(map[string]any{
		"os": "linux", "architecture": runtime.GOARCH, "config": process,
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	if err != nil {
		return err
	}
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, i.Name)
	archive := tar.NewWriter(w)
	return errors.Join(addFiles(archive, map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer}), archive.Close())
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func (i Image) layer(ctx context.Context) ([]byte, error) {
	tools, err := nodeTools()
	if err != nil {
		return nil, err
	}
	busybox := filepath.Join(tools, "bin", "busybox")
	copied := map[string]string{"/bin/busybox": busybox}
	for target, program := range i.Programs {
		copied[target] = program
		libraries, _ := Run(ctx, "", "ldd", program) // It fails on a static program, which needs none.
		for _, match := range libraryPath.FindAllStringSubmatch(libraries, -1) {
			copied[match[1]] = match[1]
		}
	}
	files := map[string][]byte{"/www/index.html": []byte("ok\n")}
	for target, source := range copied {
		if files[target], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	for target, content := range i.Files {
		files[target] = []byte(content)
	}

	applets, err := Run(ctx, "", busybox, "--list")
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	err = errors.Join(w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}), addFiles(w, files))
	for applet := range strings.FieldsSeq(applets) {
		if files["/bin/"+applet] == nil {
			err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"}))
		}
	}
	err = errors.Join(err, w.Close())
	return layer.Bytes(), err
}

func addFiles(w *tar.Writer, files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: strings.TrimPrefix(path.Clean(name), "/"), Mode: 0o755, Size: int64(len(files[name]))}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(files[name]); err != nil {
			return err
		}
	}
	return nil
}
