package fetch

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
)

const sshDialTimeout = 20 * time.Second

func init() {
	// The settings of the hub's account could send a connection to another host.
	gitssh.DefaultSSHConfig = nil
}

// sshSession logs in with the Secret's key, to a server that has one of the Secret's host keys.
func (c *Client) sshSession(endpoint *transport.Endpoint) (transport.UploadPackSession, error) {
	known := hostKeys(c.credentials["known_hosts"])
	if len(known) == 0 || c.credentials["identity"] == nil {
		return nil, errors.New("SSH needs source.secretRef to name a Secret with identity and known_hosts")
	}
	login, err := gitssh.NewPublicKeys(cmp.Or(endpoint.User, "git"), c.credentials["identity"], c.credentials.text("password"))
	if err != nil {
		return nil, errors.New("the Secret's identity is not a private key, or its password is wrong")
	}
	login.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if !slices.ContainsFunc(known, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) }) {
			return errors.New("the server's key is not in the Secret's known_hosts")
		}
		return nil
	}
	config, err := login.ClientConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout, config.HostKeyAlgorithms = sshDialTimeout, nil
	for _, key := range known {
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
		}
	}
	return gitssh.NewClient(config).NewUploadPackSession(endpoint, login)
}

func hostKeys(text []byte) (keys []ssh.PublicKey) {
	for {
		marker, _, key, _, rest, err := ssh.ParseKnownHosts(text)
		if err != nil {
			return keys
		}
		if marker == "" {
			keys = append(keys, key)
		}
		text = rest
	}
}
