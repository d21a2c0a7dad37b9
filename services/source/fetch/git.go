package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/address"
)

func init() {
	// Azure DevOps insists on multi_ack. go-git leaves it out by default, but
	// handles it in a fetch that starts from nothing, as all of ours do.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// remote is an open connection to a Git repository.
type remote struct {
	session transport.UploadPackSession
	refs    *packp.AdvRefs
}

// withRemote lists a repository's refs and calls use while the connection lasts.
func (c *Client) withRemote(ctx context.Context, link string, use func(remote) error) error {
	u, err := address.Parse(link)
	if err != nil {
		return err
	}
	if !c.allowed.covers(u) {
		return &ForbiddenError{address.Shown(u)}
	}
	endpoint, err := transport.NewEndpoint(link)
	if err != nil {
		return err
	}
	var r remote
	if u.Scheme == "ssh" {
		r.session, err = c.sshSession(endpoint)
	} else {
		r.session, err = githttp.NewClient(c.web()).NewUploadPackSession(endpoint, nil)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", address.Shown(u), err)
	}
	defer func() { _ = r.session.Close() }() // nothing was written
	if r.refs, err = r.session.AdvertisedReferencesContext(ctx); err != nil {
		return fmt.Errorf("%s: %w", address.Shown(u), gitCause(err))
	}
	return use(r)
}

// gitCause drops the server's own text, which is often a whole web page.
func gitCause(err error) error {
	switch {
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the server wants credentials, or refuses these; see source.secretRef")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return transport.ErrRepositoryNotFound
	}
	if _, garbled := errors.AsType[*packp.ErrUnexpectedData](err); garbled {
		return errors.New("the answer is not that of a Git server")
	}
	return err
}

// resolve returns the object that a ref names, and the ref's short name.
func (r remote) resolve(ref string) (hash plumbing.Hash, name string, err error) {
	if plumbing.IsHash(ref) {
		return plumbing.NewHash(ref), "", nil
	}
	if ref == "" || ref == "HEAD" {
		if r.refs.Head == nil {
			return hash, "", errors.New("the repository has no default branch; name one in ref")
		}
		return *r.refs.Head, "HEAD", nil
	}
	branch, isBranch := r.refs.References["refs/heads/"+ref]
	tag, isTag := r.refs.References["refs/tags/"+ref]
	whole, isWhole := r.refs.References[ref]
	switch {
	case isBranch && isTag:
		return hash, "", fmt.Errorf("%q is both a branch and a tag; write refs/heads/%[1]s or refs/tags/%[1]s", ref)
	case isBranch:
		return branch, ref, nil
	case isTag:
		return tag, ref, nil
	case isWhole:
		return whole, plumbing.ReferenceName(ref).Short(), nil
	}
	return hash, "", fmt.Errorf("the repository has no branch or tag %q, and a commit needs all 40 digits", ref)
}

func (c *Client) probeGit(ctx context.Context, source *pennant.GitSource) (mark string, err error) {
	if plumbing.IsHash(source.Ref) {
		return source.Ref, nil
	}
	err = c.withRemote(ctx, source.URL, func(r remote) error {
		hash, _, err := r.resolve(source.Ref)
		mark = hash.String()
		return err
	})
	return mark, err
}

func (c *Client) getGit(ctx context.Context, source *pennant.GitSource) (*Checkout, error) {
	var (
		hash plumbing.Hash
		name string
	)
	objects := memory.NewStorage()
	err := c.withRemote(ctx, source.URL, func(r remote) (err error) {
		if hash, name, err = r.resolve(source.Ref); err != nil {
			return err
		}
		return c.download(ctx, r, hash, objects)
	})
	if err != nil {
		return nil, err
	}
	commit, err := commitOf(objects, hash)
	if err != nil {
		return nil, fmt.Errorf("the repository has no commit %s", hash)
	}
	checkout := &Checkout{Tree: emptyTree(), Path: inTree(source.Path), Origin: pennant.Origin{
		Revision: commit.Hash.String(), Ref: name, Author: oneLine(commit.Author.String()), Message: oneLine(commit.Message),
	}}
	return checkout, c.checkOut(checkout.Tree, objects, commit)
}

// download fetches one commit without its history, where the server allows that.
func (c *Client) download(ctx context.Context, r remote, hash plumbing.Hash, into *memory.Storage) error {
	offers := r.refs.Capabilities
	request := packp.NewUploadPackRequestFromCapabilities(offers)
	request.Capabilities.Delete(capability.Sideband)
	request.Capabilities.Delete(capability.Sideband64k)
	if offers.Supports(capability.NoProgress) {
		if err := request.Capabilities.Set(capability.NoProgress); err != nil {
			return err
		}
	}
	tips := slices.Collect(maps.Values(r.refs.References))
	request.Wants = []plumbing.Hash{hash}
	if !slices.Contains(tips, hash) && !offers.Supports(capability.AllowReachableSHA1InWant) {
		request.Wants = tips // The commit can only be found in their history.
	} else if offers.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	response, err := r.session.UploadPack(ctx, request)
	if err != nil {
		return fmt.Errorf("fetch commit %s: %w", hash, gitCause(err))
	}
	defer func() { _ = response.Close() }() // it was only read
	pack := io.ReadCloser(response)
	if strings.HasPrefix(c.home, "ssh:") {
		pack = c.metered(pack) // Over HTTP, the transport counts.
	}
	if err := packfile.UpdateObjectStorage(into, pack); err != nil {
		return fmt.Errorf("fetch commit %s: %w", hash, err)
	}
	return nil
}

// commitOf returns the commit that has a hash, or that an annotated tag with it names.
func commitOf(objects *memory.Storage, hash plumbing.Hash) (*object.Commit, error) {
	if tag, err := object.GetTag(objects, hash); err == nil {
		return commitOf(objects, tag.Target)
	}
	return object.GetCommit(objects, hash)
}

func (c *Client) checkOut(t *Tree, objects *memory.Storage, commit *object.Commit) error {
	root, err := commit.Tree()
	if err != nil {
		return err
	}
	walker := object.NewTreeWalker(root, true, nil)
	defer walker.Close()
	for {
		name, e, err := walker.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case e.Mode == filemode.Dir:
			err = c.unpack(t, name, fs.ModeDir, 0, nil)
		case e.Mode == filemode.Submodule:
			err = c.unpack(t, name, submodule, 0, nil)
		case e.Mode == filemode.Symlink:
			err = c.checkOutBlob(t, name, fs.ModeSymlink, objects, e.Hash)
		default:
			err = c.checkOutBlob(t, name, 0, objects, e.Hash)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) checkOutBlob(t *Tree, name string, mode fs.FileMode, objects *memory.Storage, hash plumbing.Hash) error {
	blob, err := object.GetBlob(objects, hash)
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	content, err := blob.Reader()
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	return errors.Join(c.unpack(t, name, mode, blob.Size, content), content.Close())
}
