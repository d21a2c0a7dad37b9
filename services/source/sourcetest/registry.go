package sourcetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
)

// The media types of the layers that Flux and Helm push.
const (
	FluxLayer  = "application/vnd.cncf.flux.content.v1.tar+gzip"
	ChartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// Archive returns files as a gzipped tar archive, below a folder.
func Archive(t testing.TB, folder string, files Files) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		header := &tar.Header{Name: path.Join(folder, name), Mode: 0o644, Size: int64(len(content))}
		if target, isLink := strings.CutPrefix(content, Link); isLink {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		must(t, archive.WriteHeader(header))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	return out.Bytes()
}

// Registry is an OCI registry without TLS.
type Registry struct {
	// URL is oci://HOST, and Allow the prefix that lets a hub reach it.
	URL, Allow string

	t testing.TB
	// open serves the same content without the wrappers, for pushing.
	open *httptest.Server
}

// NewRegistry serves an empty registry. Each wrapper sees the requests first.
func NewRegistry(t testing.TB, wrappers ...func(http.Handler) http.Handler) *Registry {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := serve(t, handler, wrappers)
	return &Registry{URL: "oci://" + server.Listener.Addr().String(), Allow: server.URL, t: t, open: serve(t, handler, nil)}
}

// Push stores an artifact of one layer, and returns its digest. The title is the layer's file name, if it has one.
func (r *Registry) Push(name, tag, mediaType, title string, data []byte) string {
	r.t.Helper()
	ctx := r.t.Context()
	repository, err := remote.NewRepository(r.open.Listener.Addr().String() + "/" + name)
	must(r.t, err)
	repository.PlainHTTP = true
	layer, err := oras.PushBytes(ctx, repository, mediaType, data)
	must(r.t, err)
	if title != "" {
		layer.Annotations = map[string]string{ocispec.AnnotationTitle: title}
	}
	manifest, err := oras.PackManifest(ctx, repository, oras.PackManifestVersion1_1, "application/vnd.example", oras.PackManifestOptions{
		Layers: []ocispec.Descriptor{layer}, ManifestAnnotations: map[string]string{ocispec.AnnotationAuthors: Author},
	})
	must(r.t, err)
	must(r.t, repository.Tag(ctx, manifest, tag))
	return manifest.Digest.String()
}

// Charts is a Helm repository.
type Charts struct {
	URL string

	mu       sync.Mutex
	archives map[string][]byte
	entries  map[string][]string
}

// NewCharts serves an empty Helm repository. Each wrapper sees the requests first.
func NewCharts(t testing.TB, wrappers ...func(http.Handler) http.Handler) *Charts {
	c := &Charts{archives: map[string][]byte{}, entries: map[string][]string{}}
	c.URL = serve(t, c, wrappers).URL + "/charts"
	return c
}

// Add lists a version of a chart.
func (c *Charts) Add(name, version string, archive []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := name + "-" + version + ".tgz"
	c.archives["/charts/"+file] = archive
	c.entries[name] = append(c.entries[name], fmt.Sprintf("{version: %q, urls: [%q], digest: '%x'}", version, file, sha256.Sum256(archive)))
}

func (c *Charts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, found := c.archives[r.URL.Path]
	if r.URL.Path == "/charts/index.yaml" {
		content, found = []byte("apiVersion: v1\nentries:\n"), true
		for _, name := range slices.Sorted(maps.Keys(c.entries)) {
			content = fmt.Appendf(content, "  %s: [%s]\n", name, strings.Join(c.entries[name], ", "))
		}
	}
	if !found {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(content) // only a client that has gone makes it fail
}
