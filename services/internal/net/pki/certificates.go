package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// Serving issues a server certificate for the given names and addresses, and
// for loopback. It also serves as a client certificate between NATS servers.
// It has no common name, so the API does not take it for a user.
func (k *Keys) Serving(hosts ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{OrganizationalUnit: []string{"Pennant hub"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	all := append([]string{"localhost", "127.0.0.1", "::1"}, hosts...)
	slices.Sort(all)
	for _, host := range slices.Compact(all) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := k.hub.issue(template, authorityLifetime)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a serving certificate for %q: %w", hosts, err)
	}
	return pair, nil
}

// User makes a key and a client certificate that names a user and their groups
// as Kubernetes does.
func (k *Keys) User(name string, groups []string, lifetime time.Duration) (Pair, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	cert, err := k.SignUser(name, groups, key.Public(), lifetime)
	return Pair{Cert: cert, Key: keyPEM}, err
}

// SignUser issues a user's certificate, in PEM, for a key made elsewhere.
func (k *Keys) SignUser(name string, groups []string, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	if name == "" {
		return nil, errors.New("a user needs a name")
	}
	der, err := k.hub.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, public, lifetime)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for user %q: %w", name, err)
	}
	return encode(blockCertificate, der), nil
}

// Agent is what an agent's certificate says.
type Agent struct {
	Cluster string
	Key     ed25519.PublicKey
	Expires time.Time
}

// SignAgent issues a certificate, in DER, that ties an agent's key to a cluster.
func (k *Keys) SignAgent(cluster string, key ed25519.PublicKey, lifetime time.Duration) ([]byte, error) {
	der, err := k.members.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: cluster},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, lifetime)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for cluster %q: %w", cluster, err)
	}
	return der, nil
}

// VerifyAgent checks that this hub issued an agent's certificate. It leaves
// the expiry to the caller, because an expired certificate may still be renewed.
func (k *Keys) VerifyAgent(der []byte) (Agent, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Agent{}, fmt.Errorf("read the agent's certificate: %w", err)
	}
	key, ok := cert.PublicKey.(ed25519.PublicKey)
	if !ok || cert.CheckSignatureFrom(k.members.cert) != nil {
		return Agent{}, errors.New("this hub did not issue the agent's certificate")
	}
	return Agent{Cluster: cert.Subject.CommonName, Key: key, Expires: cert.NotAfter}, nil
}
