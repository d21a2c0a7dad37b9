// Package join registers a cluster with a hub and makes its join file.
package join

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// DefaultLifetime is how long a join token lasts unless told otherwise.
const DefaultLifetime = time.Hour

const clustersPath = "/apis/" + cluster.Group + "/" + cluster.Version + "/memberclusters"

// Options describe the cluster to register.
type Options struct {
	Name string
	// Labels are added to the MemberCluster. Its other labels stay.
	Labels   map[string]string
	Lifetime time.Duration
	// URLs take the place of the bus addresses that the hub gives.
	URLs []string
}

// Register creates the MemberCluster unless it exists, and returns a join file
// with a new token.
func Register(ctx context.Context, config *rest.Config, o Options) (*wire.JoinFile, error) {
	o.Lifetime = cmp.Or(o.Lifetime, DefaultLifetime)
	if err := o.check(); err != nil {
		return nil, err
	}
	hub, err := rpc.NewClient(config)
	if err != nil {
		return nil, err
	}
	bus, err := Bus(ctx, hub)
	if err != nil {
		return nil, err
	}
	if err := ensureCluster(ctx, hub.REST, o); err != nil {
		return nil, fmt.Errorf("register cluster %s: %w", o.Name, err)
	}
	file := &wire.JoinFile{
		Cluster: o.Name, URLs: bus.URLs, CA: bus.CA,
		Token: rand.Text(), Expires: time.Now().Add(o.Lifetime).UTC().Truncate(time.Second),
	}
	if len(o.URLs) > 0 {
		file.URLs = o.URLs
	}
	request := JoinTokenRequest{Cluster: o.Name, Sum: wire.TokenSum(file.Token), Lifetime: o.Lifetime}
	if _, err := IssueJoinToken.Send(ctx, hub, request); err != nil {
		return nil, fmt.Errorf("issue a join token for %s: %w", o.Name, err)
	}
	return file, nil
}

// Bus asks a hub where its bus is, and for its CA.
func Bus(ctx context.Context, hub *rpc.Client) (bus events.Credential, err error) {
	result := hub.REST.Get().AbsPath(events.CredentialPath).Do(ctx)
	if err = result.Error(); err == nil {
		body, _ := result.Raw()
		err = json.Unmarshal(body, &bus)
	}
	if err != nil {
		return bus, fmt.Errorf("ask the hub for its bus: %w", err)
	}
	return bus, nil
}

// check refuses what would fail only after the cluster has been created.
func (o Options) check() error {
	if problems := validation.IsDNS1123Subdomain(o.Name); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a cluster: %s", o.Name, strings.Join(problems, "; "))
	}
	if len(o.URLs) > 0 {
		if err := wire.CheckURLs(o.URLs); err != nil {
			return err
		}
	}
	return CheckTokenLifetime(o.Lifetime)
}

func ensureCluster(ctx context.Context, hub *rest.RESTClient, o Options) error {
	const manager = "pennant-join"
	// Asking first lets a user who may not create clusters join an existing one.
	err := hub.Get().AbsPath(clustersPath, o.Name).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		var body []byte
		if body, err = json.Marshal(newCluster(o)); err != nil {
			return err
		}
		err = hub.Post().AbsPath(clustersPath).Param("fieldManager", manager).
			SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else if err != nil {
		return err
	}
	if len(o.Labels) == 0 {
		return nil
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: o.Labels}})
	if err != nil {
		return err
	}
	return hub.Patch(types.MergePatchType).AbsPath(clustersPath, o.Name).Param("fieldManager", manager).Body(patch).Do(ctx).Error()
}

func newCluster(o Options) *cluster.MemberCluster {
	return &cluster.MemberCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: cluster.Group + "/" + cluster.Version, Kind: cluster.KindMemberCluster},
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: o.Labels},
		// The field is required, as in KubeFleet, and has no effect.
		Spec: cluster.MemberClusterSpec{Identity: rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: wire.AgentNamespace, Name: "pennant-agent"}},
	}
}
