package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A hub's first keys file has five blocks, which v0.1.0 reads too: two CAs with
// their keys, and one secret for both the bus and secret values. From its first
// rotation on, the file is one block of JSON.
const (
	blockCertificate = "CERTIFICATE"
	blockKey         = "PRIVATE KEY"
	blockSecret      = "PENNANT SECRET"
	blockRing        = "PENNANT KEYS"
	secretSize       = 32
)

type storedRing struct {
	Origin          string               `json:"origin"`
	Step            uint16               `json:"step"`
	RoutePassword   string               `json:"routePassword"`
	Keys            map[Kind][]storedKey `json:"keys"`
	FormerMemberCAs [][]byte             `json:"formerMemberCAs,omitempty"`
}

type storedKey struct {
	// ID shows damage to the secret.
	ID          string    `json:"id"`
	Made        time.Time `json:"made"`
	Step        int       `json:"step"`
	Secret      []byte    `json:"secret,omitempty"`
	Certificate []byte    `json:"certificate,omitempty"`
	PrivateKey  []byte    `json:"privateKey,omitempty"`
}

func generate() (data []byte, _ error) {
	for _, name := range []string{"Pennant hub CA", "Pennant member CA"} {
		ca, err := newAuthority(name)
		if err != nil {
			return nil, err
		}
		data = slices.Concat(data, encode(blockCertificate, ca.cert.Raw), encode(blockKey, ca.keyDER))
	}
	return append(data, encode(blockSecret, newSecret())...), nil
}

func parse(data []byte) (r *Ring, err error) {
	if block, _ := pem.Decode(data); block != nil && block.Type == blockRing {
		r, err = parseRotated(block.Bytes)
	} else {
		r, err = parseFirst(data)
	}
	if err != nil {
		return nil, err
	}
	r.sum, r.pool = sumOf(data), x509.NewCertPool()
	for _, ca := range r.keys[HubCA] {
		r.pool.AddCert(ca.cert)
	}
	return r, nil
}

func parseFirst(data []byte) (*Ring, error) {
	var blocks [][]byte
	for i, want := range []string{blockCertificate, blockKey, blockCertificate, blockKey, blockSecret} {
		var block *pem.Block
		block, data = pem.Decode(data)
		if block == nil || block.Type != want {
			return nil, fmt.Errorf("block %d is not a %s", i+1, want)
		}
		blocks = append(blocks, block.Bytes)
	}
	r := &Ring{keys: map[Kind][]*Key{}}
	for i, stored := range []storedKey{
		{Certificate: blocks[0], PrivateKey: blocks[1]}, {Certificate: blocks[2], PrivateKey: blocks[3]}, {Secret: blocks[4]}, {Secret: blocks[4]},
	} {
		key, err := stored.parse(Kinds[i])
		if err != nil {
			return nil, err
		}
		r.keys[Kinds[i]] = []*Key{key}
		key.Made = r.Newest(HubCA).cert.NotBefore.Add(backdate)
	}
	r.Origin, r.RoutePassword = r.Newest(Values).ID, hex.EncodeToString(r.Newest(Bus).Secret("bus routes"))
	return r, nil
}

func parseRotated(data []byte) (*Ring, error) {
	var stored storedRing
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	r := &Ring{Origin: stored.Origin, Step: int(stored.Step), RoutePassword: stored.RoutePassword, keys: map[Kind][]*Key{}}
	for _, kind := range Kinds {
		if n := len(stored.Keys[kind]); n != 1 && (n != 2 || r.Stage() == Settled) {
			return nil, fmt.Errorf("%s has %d versions", kind, n)
		}
		for _, version := range stored.Keys[kind] {
			key, err := version.parse(kind)
			if err != nil {
				return nil, err
			}
			if key.ID != version.ID {
				return nil, fmt.Errorf("%s: the key does not match its id", kind)
			}
			r.keys[kind] = append(r.keys[kind], key)
		}
	}
	var err error
	r.formerMemberCAs, err = x509.ParseCertificates(slices.Concat(stored.FormerMemberCAs...))
	return r, err
}

func (s storedKey) parse(kind Kind) (key *Key, err error) {
	key = &Key{Made: s.Made, step: s.Step}
	isCA := kind == HubCA || kind == MemberCA
	if isCA || s.Certificate != nil {
		key.authority, err = parseAuthority(s.Certificate, s.PrivateKey)
	}
	if !isCA {
		key.secret = s.Secret
		if len(s.Secret) != secretSize {
			err = errors.Join(err, fmt.Errorf("the secret has %d bytes, not %d", len(s.Secret), secretSize))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kind, err)
	}
	return key.identify(), nil
}

// write stores a ring that was made from another, whose sum it still has. The
// header that names that sum lets the Helm chart refuse a file out of turn.
func (r *Ring) write(path string) error {
	stored := storedRing{Origin: r.Origin, Step: uint16(r.Step), RoutePassword: r.RoutePassword, Keys: map[Kind][]storedKey{}}
	for kind, versions := range r.keys {
		for _, key := range versions {
			version := storedKey{ID: key.ID, Made: key.Made, Step: key.step, Secret: key.secret}
			if key.cert != nil {
				version.Certificate, version.PrivateKey = key.cert.Raw, key.keyDER
			}
			stored.Keys[kind] = append(stored.Keys[kind], version)
		}
	}
	for _, ca := range r.formerMemberCAs {
		stored.FormerMemberCAs = append(stored.FormerMemberCAs, ca.Raw)
	}
	body, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockRing, Headers: map[string]string{"Follows": r.sum}, Bytes: body}))
}

func sumOf(file []byte) string { return fmt.Sprintf("%x", sha256.Sum256(file)) }

func encode(blockType string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})
}
