package pki

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Stage says how far a rotation has come. Each step leads to the next stage.
type Stage string

const (
	// Settled keys have one version each.
	Settled Stage = "settled"
	// Started means that the new versions are accepted and the old ones used.
	Started Stage = "started"
	// Switched means that the new versions are used and the old ones accepted.
	Switched Stage = "switched"
)

// Stage returns how far a rotation has come.
func (r *Ring) Stage() Stage { return [...]Stage{Settled, Started, Switched}[r.Step%3] }

// Advance writes the next step to the keys file: from Settled it adds a new
// version of the given kinds, and from Switched it drops the old versions.
func (k *Keys) Advance(kinds ...Kind) error {
	r := k.Ring()
	next := *r
	next.Step, next.keys = r.Step+1, maps.Clone(r.keys)
	switch next.Stage() {
	case Started:
		for _, kind := range kinds {
			key, err := newVersion(kind, next.Step)
			if err != nil {
				return fmt.Errorf("make a new %s key: %w", kind, err)
			}
			next.keys[kind] = []*Key{r.Newest(kind), key}
		}
	case Settled:
		if err := k.keepForBackups(); err != nil {
			return err
		}
		if len(r.keys[MemberCA]) > 1 {
			next.formerMemberCAs = append(slices.Clone(r.formerMemberCAs), r.keys[MemberCA][0].cert)
		}
		for _, kind := range Kinds {
			next.keys[kind] = []*Key{r.Newest(kind)}
		}
	}
	// Someone else may have taken a step while the caller waited for the hub.
	if err := k.Reload(); err != nil {
		return err
	} else if k.Ring() != r {
		return fmt.Errorf("%s has changed meanwhile; run the command again", k.path)
	}
	if err := k.write(&next, k.path); err != nil {
		return err
	}
	return k.Reload()
}

func newVersion(kind Kind, step int) (key *Key, err error) {
	key = &Key{Made: time.Now().UTC().Truncate(time.Second), step: step}
	if kind == Bus || kind == Values {
		key.secret = newSecret()
	}
	if kind != Values {
		key.authority, err = newAuthority(fmt.Sprintf("Pennant %s %d", kind, step))
	}
	if err != nil {
		return nil, err
	}
	return key.identify(), nil
}

func newSecret() []byte {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // It never fails.
	return secret
}

// retiredFolder returns where the key for secret values with that id is kept once
// it is retired. No running hub reads it; an older backup needs it.
func (k *Keys) retiredFolder(id string) string {
	return filepath.Join(filepath.Dir(k.path), retiredPrefix+id)
}

const retiredPrefix = "retired-"

// CopyTo copies the keys to another folder, with the retired ones that older backups need.
func (k *Keys) CopyTo(dir string) error {
	from := os.DirFS(filepath.Dir(k.path))
	retired, _ := fs.Glob(from, retiredPrefix+"*/"+FileName) // The pattern is well formed.
	// The present keys come last, so that a copy which was cut short is not taken for a whole one.
	for _, name := range append(retired, FileName) {
		data, err := fs.ReadFile(from, name)
		path := filepath.Join(dir, name)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err == nil {
			err = WriteFile(path, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ValuesKey returns the hub's key for secret values that has an id, even if it is retired.
func (k *Keys) ValuesKey(id string) (*Key, error) {
	versions := k.Ring().Accepted(Values)
	_, notHex := hex.DecodeString(id)
	if !k.Ring().Accepts(Values, id) && notHex == nil {
		retired, err := Load(k.retiredFolder(id))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if err == nil && retired.Ring().Origin == k.Ring().Origin {
			versions = retired.Ring().Accepted(Values)
		}
	}
	if i := slices.IndexFunc(versions, func(key *Key) bool { return key.ID == id }); i >= 0 {
		return versions[i], nil
	}
	return nil, fmt.Errorf("the key %.16s for secret values is neither in %s nor in a %s of the same hub in %s", id, k.path, FileName, k.retiredFolder(id))
}

// keepForBackups saves the keys as they were before the rotation, if it replaces
// the key for secret values.
func (k *Keys) keepForBackups() error {
	r := k.Ring()
	if len(r.keys[Values]) == 1 {
		return nil
	}
	before := *r
	before.Step, before.sum, before.keys = r.Step-2, "", map[Kind][]*Key{}
	for kind, versions := range r.keys {
		before.keys[kind] = versions[:1]
	}
	dir := k.retiredFolder(before.InUse(Values).ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("keep the old key for secret values: %w", err)
	}
	return k.write(&before, filepath.Join(dir, FileName), dir)
}

// write gives the file, and any folders named, to the owner of the keys, so that
// a hub can still read them after root has taken a step.
func (k *Keys) write(r *Ring, path string, folders ...string) error {
	present, err := os.Stat(k.path)
	if err == nil {
		err = r.write(path)
	}
	for _, written := range append(folders, path) {
		if err == nil {
			err = ownLike(written, present)
		}
	}
	return err
}
