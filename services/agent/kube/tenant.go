package kube

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/transport"
)

const (
	// tenantPrefix starts the names of tenants' users, groups and RoleBindings on a member.
	tenantPrefix = "pennant:tenant:"
	// bindingLag is how long an API server may take to honour a new RoleBinding.
	bindingLag = 3 * time.Second
)

var roleBindings = Resource{Group: rbacv1.GroupName, Version: "v1", Kind: "RoleBinding", Plural: "rolebindings", Namespaced: true}

// Rights are those of a ClusterRole within one namespace. Without a role, they are the agent's own.
type Rights struct{ Namespace, Role string }

// The user stays the same whatever the role, so that an operator can bind further
// roles to it. The group names the role, so that a binding to a former role grants nothing.
func (r Rights) user() string    { return tenantPrefix + r.Namespace }
func (r Rights) group() string   { return r.user() + ":" + r.Role }
func (r Rights) binding() string { return tenantPrefix + r.Role }

// With returns a client that has only the given rights. It impersonates a tenant's
// user, and binds the role to that user when the member first refuses a request.
func (c *Client) With(rights Rights) *Client {
	if rights.Role == "" {
		return c
	}
	tenant, found := c.tenants.Load(rights)
	if !found {
		identity := transport.ImpersonationConfig{UserName: rights.user(), Groups: []string{rights.group()}}
		impersonating := *c.http
		impersonating.Transport = &binder{next: transport.NewImpersonatingRoundTripper(identity, cmp.Or(c.http.Transport, http.DefaultTransport)), agent: c, rights: rights}
		made, _ := newClient(c.config, &impersonating) // The agent's own client was made from this configuration.
		tenant, _ = c.tenants.LoadOrStore(rights, made)
	}
	return tenant.(*Client)
}

// Bound reports whether a client with these rights can be used without writing a RoleBinding.
func (c *Client) Bound(ctx context.Context, rights Rights) (bool, error) {
	if rights.Role == "" {
		return true, nil
	}
	binding, err := c.Get(ctx, roleBindings, roleBindings.Key(rights.Namespace, rights.binding()))
	return binding != nil, err
}

// binder repeats a request that was refused only because the tenant's RoleBinding was missing.
type binder struct {
	next   http.RoundTripper
	agent  *Client
	rights Rights
	// missed is when the binding was last found missing.
	missed atomic.Pointer[time.Time]
}

func (b *binder) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for wait := 10 * time.Millisecond; ; wait *= 2 {
		response, err := b.next.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusForbidden {
			return response, err
		}
		err = b.bind(ctx)
		if missed := b.missed.Load(); err == nil && (missed == nil || time.Since(*missed) > bindingLag) {
			return response, nil
		}
		_ = response.Body.Close() // It is not read.
		if err != nil {
			return nil, err
		}
		Sleep(ctx, wait)
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// bind makes the tenant's RoleBinding if it is missing.
func (b *binder) bind(ctx context.Context) error {
	if bound, err := b.agent.Bound(ctx, b.rights); bound || err != nil {
		return err
	}
	b.missed.Store(new(time.Now()))
	_, err := b.agent.Create(ctx, roleBindings, b.rights.Namespace, rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: roleBindings.APIVersion(), Kind: roleBindings.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: b.rights.binding()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.rights.Role},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: b.rights.group()}},
	}, Write{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
