// Package pki holds the hub's keys and issues its certificates.
//
// A hub has two certificate authorities and one secret. The hub CA signs
// serving and user certificates. The member CA signs agents' certificates, so
// that the API never takes an agent for a user. Every symmetric key is derived
// from the secret.
package pki

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// FileName is the file in the keys folder that holds every key. It is one
// file so that a crash or a partial copy cannot leave half of them.
const FileName = "keys.pem"

const (
	blockCertificate = "CERTIFICATE"
	blockKey         = "PRIVATE KEY"
	blockSecret      = "PENNANT SECRET"
	secretSize       = 32
)

// Keys are a hub's keys. They are safe for concurrent use.
type Keys struct {
	hub, members authority
	secret       []byte
}

// Open reads the keys in dir, and makes them if there are none. Processes that
// start together on one folder all end up with the same keys.
func Open(dir string) (*Keys, error) {
	keys, err := Load(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	data, err := generate()
	if err != nil {
		return nil, fmt.Errorf("make the hub's keys: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the keys folder: %w", err)
	}
	if err := createFile(filepath.Join(dir, FileName), data); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Load(dir)
}

// Load reads the keys in dir. The error wraps fs.ErrNotExist if there are none.
func Load(dir string) (*Keys, error) {
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the hub's keys: %w", err)
	}
	keys, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, restore it from a backup: %w", path, err)
	}
	return keys, nil
}

// CAPEM returns the certificate that clients need to trust the hub.
func (k *Keys) CAPEM() []byte { return encode(blockCertificate, k.hub.cert.Raw) }

// Pool returns a pool that holds the hub CA alone.
func (k *Keys) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(k.hub.cert)
	return pool
}

// Secret derives the 32-byte key for one purpose.
func (k *Keys) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func generate() ([]byte, error) {
	hub, err := newAuthority("Pennant hub CA")
	if err != nil {
		return nil, err
	}
	members, err := newAuthority("Pennant member CA")
	if err != nil {
		return nil, err
	}
	secret := make([]byte, secretSize)
	if _, err := rand.Read(secret); err != nil {
		return nil, err
	}
	return slices.Concat(hub.Cert, hub.Key, members.Cert, members.Key, encode(blockSecret, secret)), nil
}

func parse(data []byte) (*Keys, error) {
	var blocks [][]byte
	for i, want := range []string{blockCertificate, blockKey, blockCertificate, blockKey, blockSecret} {
		var block *pem.Block
		block, data = pem.Decode(data)
		if block == nil || block.Type != want {
			return nil, fmt.Errorf("block %d is not a %s", i+1, want)
		}
		blocks = append(blocks, block.Bytes)
	}
	hub, err := parseAuthority(blocks[0], blocks[1])
	if err != nil {
		return nil, fmt.Errorf("hub CA: %w", err)
	}
	members, err := parseAuthority(blocks[2], blocks[3])
	if err != nil {
		return nil, fmt.Errorf("member CA: %w", err)
	}
	if len(blocks[4]) != secretSize {
		return nil, fmt.Errorf("the secret has %d bytes, not %d", len(blocks[4]), secretSize)
	}
	return &Keys{hub: hub, members: members, secret: blocks[4]}, nil
}

func encode(blockType string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})
}
