package manual

import (
	"context"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestGettingStarted(t *testing.T) {
	r := newReader(t, "east", "west")
	r.Follow(GettingStarted, "Start a hub", "No clusters")
	r.Follow(GettingStarted, "Join the clusters", "west condition met")
	r.FinishGettingStarted()
}

func TestREADME(t *testing.T) {
	r := newReader(t, "east", "west")
	for _, block := range r.Blocks("README.md", "") {
		if strings.HasPrefix(block, "make ") {
			// These are the build and the other tests, so it is enough that they exist.
			r.Run("make() { command make -n -C \"$CHECKOUT\" \"$@\"; }\n"+block, "go ")
		} else {
			r.Run(block, "shop: Available, revision 0 available on 2 of 2 clusters")
		}
	}
	for name, c := range r.clusters {
		if image := rig.Must(c.Kubectl(t.Context(), "get", "deployment/web", "-n", "shop", "-o", "jsonpath={..image}"))(t); image != ShopImage {
			t.Errorf("%s runs %q", name, image)
		}
	}
}

func newReader(t *testing.T, names ...string) *Reader {
	servers, clusters := rig.ForTest(t), []*rig.Cluster{}
	for _, name := range names {
		c := rig.Must(servers.Cluster(t.Context(), name, rig.ClusterOptions{Controllers: "namespace,garbagecollector"}))(t)
		clusters = append(clusters, c)
		go wait.UntilWithContext(t.Context(), func(ctx context.Context) { startDeployments(ctx, c) }, 250*time.Millisecond)
	}
	return NewReader(t, clusters...)
}

// startDeployments stands in for a kubelet that can pull all images but one.
func startDeployments(ctx context.Context, c *rig.Cluster) {
	list, err := c.Client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, d := range list.Items {
		if d.Status.ObservedGeneration == d.Generation || strings.HasSuffix(d.Spec.Template.Spec.Containers[0].Image, ":no-such-tag") {
			continue
		}
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: "True"},
				{Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable"},
			},
		}
		_, _ = c.Client.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, &d, metav1.UpdateOptions{}) // The next round tries again.
	}
}
