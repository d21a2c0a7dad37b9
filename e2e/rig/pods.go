package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrGivenCluster is the answer to what takes control of the node, on a cluster that the rig did not start.
var ErrGivenCluster = errors.New("this needs a cluster that the rig started, not one from " + clustersVariable)

// PodOptions vary a cluster that runs pods. A given cluster takes only the zero value.
type PodOptions struct {
	// Flags are added to the API server's, and ControllerFlags to the controller manager's.
	Flags, ControllerFlags []string
}

// A PodCluster runs pods. Its embedded Cluster joins a hub as any other does,
// but has no Server and cannot Restart.
//
// The rig starts it as one node with containerd, Services, DNS and local
// volumes, which has no network but its own and pulls no image. If
// PENNANT_CLUSTERS lists kubeconfigs, the rig takes the next of those instead.
type PodCluster struct {
	*Cluster
	node *node
}

// PodClusters starts a cluster for each name, all at once.
func (r *Rig) PodClusters(ctx context.Context, names ...string) ([]*PodCluster, error) {
	clusters := make([]*PodCluster, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			clusters[i], err = r.PodCluster(ctx, name, PodOptions{})
			return err
		})
	}
	return clusters, group.Wait()
}

// PodCluster starts a cluster, and waits until it can run a pod of ShellImage.
func (r *Rig) PodCluster(ctx context.Context, name string, o PodOptions) (*PodCluster, error) {
	c := &PodCluster{Cluster: &Cluster{Name: name, rig: r}}
	if os.Getenv(clustersVariable) == "" {
		return c, c.start(ctx, o)
	}
	if len(o.Flags)+len(o.ControllerFlags) > 0 {
		return nil, ErrGivenCluster
	}
	return c, c.borrow(ctx)
}

func (c *PodCluster) start(ctx context.Context, o PodOptions) error {
	if err := CanStartNodes(); err != nil {
		return err
	}
	tools, err := nodeTools()
	if err != nil {
		return err
	}
	// The API server has the same loopback address inside the node and outside
	// it, so that one kubeconfig serves both.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	c.rig.onClose(listener.Close)
	address := listener.Addr().String()
	n := &node{Name: c.Name, Address: NodeAddress, Dir: filepath.Join(c.rig.Dir, "cluster-"+c.Name), Tools: tools}
	c.node = n
	if err := writeCredentials(n.Dir, c.Name, address, net.ParseIP(NodeAddress), net.ParseIP("10.202.0.1")); err != nil {
		return err
	}
	// Of two values for a flag, the last holds.
	flags := slices.Concat(serverFlags(n.Dir, c.Name, "http://127.0.0.1:2379", address), []string{
		"--bind-address", "0.0.0.0", "--advertise-address", NodeAddress, "--endpoint-reconciler-type", "lease",
		"--service-cluster-ip-range", "10.202.0.0/16", "--kubelet-preferred-address-types", "InternalIP", "--allow-privileged",
	}, o.Flags)
	if err := n.configure(map[string][]string{"kube-apiserver": flags, "kube-controller-manager": o.ControllerFlags}); err != nil {
		return err
	}
	if err := n.boot(ctx, c.rig); err != nil {
		return err
	}
	go relay(listener, func() (net.Conn, error) { return n.dial(address) })
	if c.API, err = Connect(n.path("kubeconfig")); err != nil {
		return err
	}
	return c.awaitNode(ctx)
}

func (c *PodCluster) awaitNode(ctx context.Context) error {
	n := c.node
	if err := n.await(ctx, "containerd", func() error { return n.ctr(ctx, "version") }); err != nil {
		return err
	}
	for _, image := range []Image{{Name: ShellImage}, {Name: "localhost/pause:1", Entrypoint: []string{"sleep", "2147483647"}}} {
		if err := c.AddImage(ctx, image); err != nil {
			return err
		}
	}
	if err := n.await(ctx, "kube-apiserver", func() error { return c.get(ctx, "/readyz") }); err != nil {
		return err
	}
	// The other components wait for this file, since some give up on an API server that is slow to start.
	if err := os.WriteFile(n.path("serving"), nil, 0o600); err != nil {
		return err
	}
	if err := c.addVolumes(ctx); err != nil {
		return err
	}
	if err := n.await(ctx, "kube-controller-manager", func() error {
		return c.get(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
	}); err != nil {
		return err
	}
	// A node keeps a taint until it is ready.
	return n.await(ctx, "kubelet", func() error {
		found, err := c.Client.CoreV1().Nodes().Get(ctx, c.Name, metav1.GetOptions{})
		if err == nil && len(found.Spec.Taints) > 0 {
			err = fmt.Errorf("the node has the taint %s", found.Spec.Taints[0].Key)
		}
		return err
	})
}

// volumes is how many claims a cluster can bind in its life.
const volumes = 16

// addVolumes stands in for a provisioner. Local volumes honour fsGroup, as hostPath ones do not.
func (c *PodCluster) addVolumes(ctx context.Context) error {
	manifests := []string{`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true`}
	for i := range volumes {
		dir := c.node.path(fmt.Sprint("volume-", i))
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		manifests = append(manifests, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-%d}
spec:
  storageClassName: local
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}`, i, dir))
	}
	_, err := c.KubectlWithInput(ctx, strings.Join(manifests, "\n---"), "create", "--validate=false", "-f", "-")
	return err
}

// OnNode runs a program on the cluster's node, where it sees the machine's files
// and the node's network, and returns its standard output. The process id of a
// component is in a file such as /run/kubelet.pid.
func (c *PodCluster) OnNode(ctx context.Context, program string, args ...string) (string, error) {
	command, err := c.NodeCommand(program, args...)
	if err != nil {
		return "", err
	}
	return Run(ctx, "", command[0], command[1:]...)
}

// NodeCommand returns the command line that OnNode runs.
func (c *PodCluster) NodeCommand(program string, args ...string) ([]string, error) {
	if c.node == nil {
		return nil, ErrGivenCluster
	}
	return append([]string{"nsenter"}, c.node.enter(program, args...)...), nil
}
