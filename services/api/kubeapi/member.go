package kubeapi

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// MemberOptions adjusts a stand-in member. The zero value is fine.
type MemberOptions struct {
	// Version is the Kubernetes version to report, such as v1.34.0.
	Version string
	// Wrap goes around the API's handlers, to count or fail requests.
	Wrap func(http.Handler) http.Handler
}

// Member is a stand-in for a member cluster: an API server in memory, on a
// loopback port. No controller runs in it, so whoever wants a status writes it.
// Deleting a Namespace or a CRD deletes its contents at once.
type Member struct {
	// Config has every right and no rate limit.
	Config *rest.Config
	stop   func() error
}

// StartMember returns a member that serves until ctx ends or Stop is called.
// It has the namespaces default and kube-system.
func StartMember(ctx context.Context, options MemberOptions) (*Member, error) {
	certificate, certificatePEM, err := selfSigned()
	if err != nil {
		return nil, fmt.Errorf("make the member's certificate: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	admin := &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}
	server, err := New(Config{
		Listener:      listener,
		TLS:           &tls.Config{Certificates: []tls.Certificate{certificate}},
		Backend:       NewMemory(),
		Authenticator: authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{token: admin}, nil),
		Authorizer:    authorizerfactory.NewAlwaysAllowAuthorizer(),
		Version:       options.Version,
		Wrap:          options.Wrap,
	})
	if err == nil {
		err = errors.Join(server.EnsureNamespace(ctx, metav1.NamespaceDefault), server.EnsureNamespace(ctx, metav1.NamespaceSystem))
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	m := &Member{
		Config: &rest.Config{Host: "https://" + listener.Addr().String(), BearerToken: token, QPS: -1,
			TLSClientConfig: rest.TLSClientConfig{CAData: certificatePEM}},
		stop: sync.OnceValue(func() error { cancel(); return <-done }),
	}
	select {
	case <-server.Started():
		return m, nil
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), m.stop())
	}
}

// Stop ends the member, and returns the error that ended it earlier, if any.
func (m *Member) Stop() error { return m.stop() }

// WriteKubeconfig writes a file that points kubectl at the member.
func (m *Member) WriteKubeconfig(path string) error {
	const name = "member"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: m.Config.Host, CertificateAuthorityData: m.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: m.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// EnsureNamespace creates a namespace unless it exists. It works before Run.
func (s *Server) EnsureNamespace(ctx context.Context, name string) error {
	_, err := s.Do(ctx, loopbackUser, Request{
		Method: http.MethodPost, Path: "/api/v1/namespaces?fieldManager=pennant", ContentType: runtime.ContentTypeJSON,
		Body: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name),
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the namespace %s: %w", name, err)
	}
	return nil
}

func selfSigned() (tls.Certificate, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
