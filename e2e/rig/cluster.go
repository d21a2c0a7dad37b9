package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pennant-fleet/pennant/internal/porttest"
)

// ClusterOptions vary a member cluster. The zero value is an API server alone.
type ClusterOptions struct {
	// APIServer is the binary to run; by default, the one that Tool finds.
	APIServer string
	// Flags are added to the API server's.
	Flags []string
	// Controllers is kube-controller-manager's --controllers list, such as
	// "namespace,garbagecollector" or "*". When it is empty, none runs.
	Controllers string
}

// A Cluster is a real kube-apiserver with no kubelet, so a test writes workload status itself.
type Cluster struct {
	API
	// Name is the cluster's name, also on a hub that it joins.
	Name string
	// Server is the running kube-apiserver.
	Server *Process

	rig  *Rig
	args []string
}

// Cluster starts a member cluster and waits until it is ready.
func (r *Rig) Cluster(ctx context.Context, name string, o ClusterOptions) (*Cluster, error) {
	etcd, err := r.etcd(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := porttest.Reserve(1)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(r.Dir, "cluster-"+name)
	if err := writeCredentials(dir, name, addresses[0]); err != nil {
		return nil, err
	}
	c := &Cluster{Name: name, rig: r, args: append(serverFlags(dir, name, etcd, addresses[0]), o.Flags...)}
	if c.API, err = Connect(filepath.Join(dir, "kubeconfig")); err != nil {
		return nil, err
	}
	if err := c.Restart(ctx, o.APIServer); err != nil {
		return nil, err
	}
	if o.Controllers != "" {
		err = c.startControllers(dir, o.Controllers)
	}
	return c, err
}

// Restart replaces the API server with the given binary, or the default for "".
// The address, credentials and stored objects stay.
func (c *Cluster) Restart(ctx context.Context, binary string) (err error) {
	if binary == "" {
		if binary, err = Tool("kube-apiserver"); err != nil {
			return err
		}
	}
	if c.Server != nil {
		c.Server.Kill()
	}
	if c.Server, err = c.rig.Start("apiserver-"+c.Name, binary, c.args...); err != nil {
		return err
	}
	return c.Server.Await(ctx, func() error {
		if err := c.get(ctx, "/readyz"); err != nil {
			return err
		}
		return c.get(ctx, "/api/v1/namespaces/default")
	})
}

func (c *Cluster) startControllers(dir, controllers string) error {
	binary, err := Tool("kube-controller-manager")
	if err != nil {
		return err
	}
	_, err = c.rig.Start("controllers-"+c.Name, binary,
		"--kubeconfig", c.Kubeconfig, "--controllers", controllers,
		"--leader-elect=false", "--secure-port", "0", "--kube-api-qps", "500", "--kube-api-burst", "1000",
		"--root-ca-file", filepath.Join(dir, "tls.crt"),
		"--service-account-private-key-file", filepath.Join(dir, "accounts.key"))
	return err
}

func serverFlags(dir, name, etcd, address string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{
		"--etcd-servers", etcd, "--etcd-prefix", "/" + name,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/16",
		"--tls-cert-file", filepath.Join(dir, "tls.crt"), "--tls-private-key-file", filepath.Join(dir, "tls.key"),
		"--token-auth-file", filepath.Join(dir, "tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://" + host,
		"--service-account-key-file", filepath.Join(dir, "accounts.key"),
		"--service-account-signing-key-file", filepath.Join(dir, "accounts.key"),
	}
}

// writeCredentials writes a server's keys and its administrator's kubeconfig.
func writeCredentials(dir, name, address string, otherIPs ...net.IP) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", otherIPs, nil)
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for file, data := range map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "accounts.key": accountsKey, "kubeconfig": kubeconfig,
		"tokens.csv": fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token),
	} {
		if err := os.WriteFile(filepath.Join(dir, file), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
