package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// clustersVariable lists kubeconfigs, separated as in PATH. Their clusters must be for tests alone.
	clustersVariable = "PENNANT_CLUSTERS"
	// loadVariable is a shell command that gives the image archive $IMAGE to the cluster of $KUBECONFIG.
	loadVariable = "PENNANT_LOAD_IMAGE"
)

// borrowed holds the kubeconfigs that tests of this process are using.
var borrowed sync.Map

// borrow takes the first given cluster that is free. When the rig closes, the
// namespaces that were made since are deleted, so that the next test starts afresh.
func (c *PodCluster) borrow(ctx context.Context) (err error) {
	for _, kubeconfig := range filepath.SplitList(os.Getenv(clustersVariable)) {
		if _, taken := borrowed.LoadOrStore(kubeconfig, true); taken {
			continue
		}
		c.rig.onClose(func() error { borrowed.Delete(kubeconfig); return nil })
		if c.API, err = Connect(kubeconfig); err != nil {
			return err
		}
		before, err := c.namespaces(ctx)
		if err != nil {
			return err
		}
		c.rig.onClose(func() error { return c.deleteNamespacesBut(before) })
		return c.AddImage(ctx, Image{Name: ShellImage})
	}
	return fmt.Errorf("%s lists too few clusters: none is left for %s", clustersVariable, c.Name)
}

func (c *PodCluster) namespaces(ctx context.Context) (sets.Set[string], error) {
	list, err := c.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	names := sets.New[string]()
	for _, namespace := range list.Items {
		names.Insert(namespace.Name)
	}
	return names, nil
}

func (c *PodCluster) deleteNamespacesBut(kept sets.Set[string]) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	now, err := c.namespaces(ctx)
	if made := sets.List(now.Difference(kept)); len(made) > 0 {
		_, err = c.Kubectl(ctx, append([]string{"delete", "namespace", "--ignore-not-found"}, made...)...)
	}
	return err
}

// loadIntoGiven runs the user's command for loading an image.
func (c *PodCluster) loadIntoGiven(ctx context.Context, archive string) error {
	command := os.Getenv(loadVariable)
	if command == "" {
		return errors.New("set " + loadVariable + " to a command that loads the archive $IMAGE into the cluster of $KUBECONFIG")
	}
	_, err := Run(ctx, "", "env", "IMAGE="+archive, "KUBECONFIG="+c.Kubeconfig, "sh", "-c", command)
	return err
}
