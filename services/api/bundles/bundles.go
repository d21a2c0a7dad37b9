// Package bundles admits writes of bundles. It notes who wrote a bundle's spec,
// and refuses at once what that user could not place or read.
package bundles

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	userfacts "github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

// Hub returns what the source service needs to know of the API.
func Hub(authz authorizer.Authorizer, read func(func(*state.State))) contents.Hub {
	return contents.Hub{
		Builtin: kubeapi.Builtin, Clean: placed.Bundled,
		Authorize: func(ctx context.Context, author pennant.Author, needs ...query.Permission) error {
			var revoked error
			read(func(s *state.State) { revoked = userfacts.Of(s).CheckAuthor(author) })
			if revoked != nil {
				return fmt.Errorf("%w; whoever removes the annotation %s becomes the author", revoked, pennant.AnnotationAuthor)
			}
			return rpc.Authorize(request.WithUser(ctx, &user.DefaultInfo{Name: author.Name, Groups: author.Groups}), authz, needs...)
		},
	}
}

// Admission is the hub's admission of bundles.
type Admission struct {
	Hub contents.Hub
	// Read calls a function with the state.
	Read func(func(*state.State))
}

// Handles implements admission.Interface.
func (Admission) Handles(op admission.Operation) bool {
	return op == admission.Create || op == admission.Update
}

// versions returns the bundle that is being written, and the one that it replaces, if any.
func versions(a admission.Attributes) (key events.Key, updated, old *unstructured.Unstructured) {
	updated, _ = a.GetObject().(*unstructured.Unstructured)
	old, _ = a.GetOldObject().(*unstructured.Unstructured)
	key = events.NewKey(a.GetKind().Group, a.GetKind().Kind, a.GetNamespace(), a.GetName())
	if !key.IsBundle() {
		return "", nil, nil
	}
	return key, updated, old
}

// sameAuthority reports whether a write leaves the spec and its author as they were.
func sameAuthority(updated, old *unstructured.Unstructured) bool {
	return old != nil && reflect.DeepEqual(old.Object["spec"], updated.Object["spec"]) &&
		old.GetAnnotations()[pennant.AnnotationAuthor] == updated.GetAnnotations()[pennant.AnnotationAuthor]
}

// Admit makes whoever changes the spec, or the annotation that names the author, the author.
func (ad Admission) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	_, updated, old := versions(a)
	if updated == nil {
		return nil
	}
	// Once they are sealed, a Secret's values can no longer be encoded.
	manifests, _, _ := unstructured.NestedFieldNoCopy(updated.Object, "spec", "manifests")
	list, _ := manifests.([]any)
	for i, item := range list {
		fields, _ := item.(map[string]any)
		err := placed.FoldSecret(&unstructured.Unstructured{Object: fields})
		if fields["items"] != nil {
			err = errors.New("a list cannot be among the manifests; put its items there")
		}
		if err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("spec.manifests[%d]: %v", i, err))
		}
	}
	if sameAuthority(updated, old) {
		return nil
	}
	var who pennant.Author
	ad.Read(func(s *state.State) {
		who = userfacts.Of(s).Author(a.GetUserInfo().GetName(), a.GetUserInfo().GetGroups(), pki.LoginFrom(ctx).User)
	})
	author, err := json.Marshal(who)
	annotations := updated.GetAnnotations()
	state.Put(&annotations, pennant.AnnotationAuthor, string(author))
	updated.SetAnnotations(annotations)
	return err
}

// Validate checks what can be checked without fetching. The source service checks
// all of it again, each time that the bundle's content changes.
func (ad Admission) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if err := ad.checkLevel(a); err != nil {
		return err
	}
	key, updated, old := versions(a)
	if updated == nil || sameAuthority(updated, old) {
		return nil
	}
	var bundle pennant.ClusterBundle
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(updated.Object, &bundle); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	spec := &bundle.Spec
	reader := contents.Reader{Hub: ad.Hub, Bundle: key, Namespace: facts.Namespace(key, spec), Author: contents.AuthorOf(bundle.Annotations)}
	credentials, values := facts.Secrets(key, spec)
	for _, secret := range append(values, credentials) {
		if secret == "" {
			continue
		}
		if err := ad.Hub.MayRead(ctx, reader.Author, secret); err != nil {
			return admission.NewForbidden(a, err)
		}
	}
	if spec.Source != nil {
		return nil
	}
	ad.Read(func(s *state.State) { reader.Kinds = contents.KindsOf(s, ad.Hub, key, spec.ClusterScopedKinds) })
	_, err := reader.Read(ctx, contents.Inline(spec))
	if apierrors.IsForbidden(err) {
		return apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(), err)
	} else if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}
