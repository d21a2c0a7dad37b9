// Package pods asks a hub for a placement's pods, their warning events and their
// logs, with the caller's own rights. The CLI and the console both use it.
package pods

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// MembersPath, followed by a cluster's name, is where a hub serves that member's Kubernetes API.
const MembersPath = "/pennant/members/"

// List asks each cluster of a placement for its pods. The hub leaves out the
// clusters and namespaces that the user may not read, and says so.
var List = rpc.Endpoint[Request, Listing]{
	Path: "/pennant/pods", MaxBytes: 4 << 10,
	Needs: func(req Request) []query.Permission {
		return []query.Permission{query.OnPlacement("get", req.Placement)}
	},
}

// Request names a placement, and perhaps one of its clusters.
type Request struct {
	Placement events.PlacementID `json:"placement"`
	Cluster   string             `json:"cluster,omitempty"`
}

// Listing is a placement's pods across clusters.
type Listing struct {
	Time time.Time `json:"time"`
	// Pods has troubled ones first.
	Pods []Pod `json:"pods"`
	// Warnings are about objects other than pods, such as a ReplicaSet whose pods are refused.
	Warnings []Warning `json:"warnings,omitempty"`
	// Answered counts the clusters that sent their pods.
	Answered int `json:"answered"`
	// Missing says what the listing lacks.
	Missing []Missing `json:"missing,omitempty"`
}

// Pod is a pod on a cluster.
type Pod struct {
	Cluster string `json:"cluster"`
	wire.Pod
}

// Warning is a warning event on a cluster.
type Warning struct {
	Cluster string `json:"cluster"`
	wire.Warning
}

// Missing names the clusters of which a listing lacks all or part for one reason.
type Missing struct {
	Clusters []string `json:"clusters"`
	// Why completes a sentence that begins with a cluster's name and a colon.
	Why string `json:"why"`
}

// CheckMember returns nil if the caller may read something on a cluster, and that answers.
func CheckMember(ctx context.Context, hub *rpc.Client, cluster string) error {
	if err := checkCluster(cluster); err != nil {
		return err
	}
	return hub.REST.Get().AbsPath(MembersPath, cluster, "version").Do(ctx).Error()
}

// checkCluster keeps a name from changing the path that it is put in.
func checkCluster(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not a cluster's name", name)
	}
	return nil
}
