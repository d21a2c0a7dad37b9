package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// Serving issues a server certificate for the given names and addresses, and
// for loopback. It has no common name, so the API does not take it for a user.
func (k *Keys) Serving(hosts ...string) (Pair, error) { return k.Ring().InUse(HubCA).serving(hosts) }

// ServerTLS returns the TLS settings of a listener, whose certificate follows a
// rotation of the hub CA.
func (k *Keys) ServerTLS(hosts ...string) (*tls.Config, error) {
	var (
		mu     sync.Mutex
		signer string
		issued *tls.Certificate
	)
	current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if ca := k.Ring().InUse(HubCA); ca.ID != signer {
			pair, err := ca.serving(hosts)
			if err != nil {
				return nil, err
			}
			certificate, err := pair.TLS()
			if err != nil {
				return nil, err
			}
			signer, issued = ca.ID, &certificate
		}
		return issued, nil
	}
	_, err := current(nil)
	return &tls.Config{GetCertificate: current, MinVersion: tls.VersionTLS12}, err
}

// Routing returns the certificate that a NATS server shows to the others, and the
// CAs that it accepts from them. With a hub's first bus key that is the hub CA,
// and only the route password keeps users out. Each later bus key has a CA that
// signs nothing else, so the password is of no use once the first is retired.
func (k *Keys) Routing(hosts ...string) (pair Pair, caPEM []byte, err error) {
	r := k.Ring()
	signer := r.InUse(Bus)
	if signer.cert == nil {
		signer = r.InUse(HubCA)
	}
	accepted := r.Accepted(Bus)
	if accepted[0].cert == nil {
		accepted = slices.Concat(r.Accepted(HubCA), accepted[1:])
	}
	pair, err = signer.serving(hosts)
	return pair, certificatesOf(accepted), err
}

func (a authority) serving(hosts []string) (Pair, error) {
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
	pair, err := a.issue(template, authorityLifetime)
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

// SignUser issues a user's certificate, in PEM, for a key made elsewhere. The
// newest CA signs it, so that it outlasts a rotation that is under way.
func (k *Keys) SignUser(name string, groups []string, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	if name == "" {
		return nil, errors.New("a user needs a name")
	}
	der, err := k.Ring().Newest(HubCA).sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, public, lifetime)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for user %q: %w", name, err)
	}
	return encode(blockCertificate, der), nil
}

// Renew issues a user's certificate again under the newest CA, in PEM. Doing so
// twice gives certificates that differ only in their signature.
func (k *Keys) Renew(old *x509.Certificate) ([]byte, error) {
	ca := k.Ring().Newest(HubCA)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: old.SerialNumber, RawSubject: old.RawSubject, NotBefore: old.NotBefore, NotAfter: old.NotAfter,
		KeyUsage: old.KeyUsage, ExtKeyUsage: old.ExtKeyUsage,
	}, ca.cert, old.PublicKey, ca.key)
	if err != nil {
		return nil, fmt.Errorf("renew the certificate of user %q: %w", old.Subject.CommonName, err)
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
	der, err := k.Ring().InUse(MemberCA).sign(&x509.Certificate{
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
// One from a retired CA counts as expired.
func (k *Keys) VerifyAgent(der []byte) (Agent, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Agent{}, fmt.Errorf("read the agent's certificate: %w", err)
	}
	key, ok := cert.PublicKey.(ed25519.PublicKey)
	agent, r := Agent{Cluster: cert.Subject.CommonName, Key: key}, k.Ring()
	signedBy := func(ca *x509.Certificate) bool { return ok && cert.CheckSignatureFrom(ca) == nil }
	if slices.ContainsFunc(r.Accepted(MemberCA), func(ca *Key) bool { return signedBy(ca.cert) }) {
		agent.Expires = cert.NotAfter
	} else if !slices.ContainsFunc(r.formerMemberCAs, signedBy) {
		return Agent{}, errors.New("this hub did not issue the agent's certificate")
	}
	return agent, nil
}
