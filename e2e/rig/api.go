package rig

import (
	"context"
	"path/filepath"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// An API is administrator's access to a Kubernetes API: a member's or the hub's.
type API struct {
	// Kubeconfig is the path of the file that the clients below were made from.
	Kubeconfig string
	// Config has no client-side rate limit.
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
}

// Connect makes clients from a kubeconfig file.
func Connect(kubeconfig string) (a API, err error) {
	a.Kubeconfig = kubeconfig
	if a.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return a, err
	}
	a.Config.QPS = -1
	if a.Client, err = kubernetes.NewForConfig(a.Config); err != nil {
		return a, err
	}
	a.Dynamic, err = dynamic.NewForConfig(a.Config)
	return a, err
}

// Kubectl runs kubectl and returns its standard output.
func (a API) Kubectl(ctx context.Context, args ...string) (string, error) {
	return a.KubectlWithInput(ctx, "", args...)
}

// Apply runs kubectl apply on YAML text.
func (a API) Apply(ctx context.Context, manifests string, flags ...string) (string, error) {
	return a.KubectlWithInput(ctx, manifests, append([]string{"apply", "-f", "-"}, flags...)...)
}

// KubectlWithInput is Kubectl with text on standard input.
func (a API) KubectlWithInput(ctx context.Context, stdin string, args ...string) (string, error) {
	binary, err := Tool("kubectl")
	if err != nil {
		return "", err
	}
	cache := filepath.Join(filepath.Dir(a.Kubeconfig), "kubectl-cache")
	return Run(ctx, stdin, binary, append([]string{"--kubeconfig", a.Kubeconfig, "--cache-dir", cache}, args...)...)
}

func (a API) get(ctx context.Context, path string) error {
	return a.Client.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
}
