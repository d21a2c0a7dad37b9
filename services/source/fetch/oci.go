package fetch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	ociremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/address"
)

const (
	chartLayer      = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	provenanceLayer = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	// unpackAnnotation marks a layer that `oras push` made of a folder.
	unpackAnnotation = "io.deis.oras.content.unpack"
)

// repositoryPath matches the requests of the registry API that concern one repository.
var repositoryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/[^/]+$`)

// registryHost returns the host that serves a registry's API, which for Docker Hub is not its name.
func registryHost(u *url.URL) string { return registry.Reference{Registry: u.Host}.Host() }

func (c *Client) repository(link string) (*ociremote.Repository, error) {
	u, err := address.Parse(link)
	if err != nil {
		return nil, err
	}
	scheme := c.allowed.registryScheme(u)
	if scheme == "" {
		return nil, &ForbiddenError{address.Shown(u)}
	}
	name, own := strings.Trim(u.Path, "/"), address.Origin(&url.URL{Scheme: scheme, Host: registryHost(u)})
	reference := registry.Reference{Registry: u.Host, Repository: name}
	if err := reference.ValidateRepository(); err != nil {
		return nil, fmt.Errorf("%s does not name a repository; a tag goes in a field of its own", address.Shown(u))
	}
	// A registry hands out tokens and blobs at paths of its own choosing.
	permit := func(to *url.URL) bool {
		parts := repositoryPath.FindStringSubmatch(to.Path)
		return c.allowed.covers(to) || address.Origin(to) == own && !address.Climbs(to) && (parts == nil || parts[1] == name)
	}
	client := &auth.Client{Client: &http.Client{Transport: c.guarded(permit)}, Cache: auth.NewCache()}
	if own == c.home {
		if client.Credential, err = c.registryLogin(); err != nil {
			return nil, err
		}
	}
	return &ociremote.Repository{Reference: reference, PlainHTTP: scheme == "http", Client: client}, nil
}

func (c *Client) registryLogin() (auth.CredentialFunc, error) {
	if config := c.credentials[".dockerconfigjson"]; config != nil {
		store, err := credentials.NewMemoryStoreFromDockerConfig(config)
		if err != nil {
			return nil, errors.New("the Secret's .dockerconfigjson cannot be read")
		}
		return credentials.Credential(store), nil
	}
	login := auth.Credential{Username: c.credentials.text("username"), Password: c.credentials.text("password"), AccessToken: c.credentials.text("bearerToken")}
	return func(context.Context, string) (auth.Credential, error) { return login, nil }, nil
}

func (c *Client) probeOCI(ctx context.Context, source *pennant.OCISource) (string, error) {
	if isDigest(source.Ref) {
		return source.Ref, nil
	}
	repository, err := c.repository(source.URL)
	if err != nil {
		return "", err
	}
	manifest, err := repository.Resolve(ctx, cmp.Or(source.Ref, "latest"))
	return manifest.Digest.String(), registryCause(err)
}

func isDigest(ref string) bool { return strings.Contains(ref, ":") }

func registryCause(err error) error {
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return errors.New("the registry wants credentials; see source.secretRef")
	}
	if errors.Is(err, errdef.ErrInvalidReference) {
		return errors.New("the ref is neither a tag nor a digest")
	}
	return err
}

func (c *Client) getOCI(ctx context.Context, source *pennant.OCISource) (*Checkout, error) {
	repository, err := c.repository(source.URL)
	if err != nil {
		return nil, err
	}
	ref := cmp.Or(source.Ref, "latest")
	described, body, err := repository.FetchReference(ctx, ref)
	if err != nil {
		return nil, registryCause(err)
	}
	defer func() { _ = body.Close() }() // it was only read
	var manifest ocispec.Manifest
	var text bytes.Buffer
	verified := content.NewVerifyReader(body, described)
	if _, err := text.ReadFrom(verified); err != nil {
		return nil, err
	}
	if err := errors.Join(verified.Verify(), json.Unmarshal(text.Bytes(), &manifest)); err != nil {
		return nil, fmt.Errorf("read the artifact's manifest: %w", err)
	}
	if len(manifest.Layers) == 0 {
		return nil, errors.New("the artifact has no layers; an index of several artifacts cannot be a source")
	}
	checkout := &Checkout{Tree: emptyTree(), Path: inTree(source.Path), Origin: pennant.Origin{
		Revision: described.Digest.String(), Author: oneLine(manifest.Annotations[ocispec.AnnotationAuthors]),
	}}
	if !isDigest(ref) {
		checkout.Origin.Ref = ref
	}
	for _, layer := range manifest.Layers {
		if err := c.addLayer(ctx, checkout, repository, layer); err != nil {
			return nil, err
		}
	}
	return checkout, nil
}

// addLayer reads the layers that Helm, Flux and ORAS push.
func (c *Client) addLayer(ctx context.Context, checkout *Checkout, repository *ociremote.Repository, layer ocispec.Descriptor) error {
	if layer.MediaType == provenanceLayer {
		return nil
	}
	if layer.Size > c.limits.Download-c.downloaded {
		c.downloaded = c.limits.Download + 1
		return c.overDownload()
	}
	data, err := content.FetchAll(ctx, repository.Blobs(), layer)
	if err != nil {
		return err
	}
	gzipped, title := strings.HasSuffix(layer.MediaType, "gzip"), layer.Annotations[ocispec.AnnotationTitle]
	switch {
	case layer.MediaType == chartLayer:
		return c.addChart(checkout, data)
	case title != "" && !gzipped && layer.Annotations[unpackAnnotation] != "true":
		return c.unpack(checkout.Tree, title, 0, layer.Size, bytes.NewReader(data))
	}
	return c.untar(checkout.Tree, data, gzipped)
}
