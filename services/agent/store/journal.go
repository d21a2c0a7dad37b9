package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const (
	partPrefix = "pennant-state-"
	// kindLabel says whether a part belongs to a base or to a change.
	kindLabel = "pennant.dev/state"
	// partAnnotation numbers a part within its entry, as in 2/3.
	partAnnotation = "pennant.dev/part"
	base, change   = "base", "change"
	// partSize stays well under a Secret's limit of 1 MiB.
	partSize = 512 << 10
)

// ErrFenced means that the journal has a second writer.
var ErrFenced = errors.New("another agent writes to the same namespace of this cluster; run only one")

// Journal stores a state as a base and the changes since. Each entry is one or
// more numbered Secrets that never change, and counts only when all are there.
// A write thus costs what changed, and a crash at any point leaves an earlier state.
//
// A Journal is not safe for concurrent use.
type Journal struct {
	store *Store
	zip   *gzip.Writer
	// parts holds the Secrets that exist, and next is the number of the one to come.
	parts map[int]types.UID
	next  int
	// unsent holds the parts of an entry whose write failed. They go first, unchanged.
	unsent []*corev1.Secret

	// baseAt is the number at which the latest base starts, or 0 if there is no sound one.
	baseAt, baseSize, changeSize int
}

// Entries is what a journal held when it was opened.
type Entries struct {
	// Data holds the base and then each change.
	Data [][]byte
	// Damaged is set if entries were lost. Data is then an earlier state, or empty.
	Damaged bool
}

// OpenJournal reads the journal.
func (s *Store) OpenJournal(ctx context.Context) (*Journal, Entries, error) {
	j := &Journal{store: s, parts: map[int]types.UID{}, next: 1}
	j.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	secrets := map[int]*corev1.Secret{}
	_, err := s.client.List(ctx, kube.Scope{Resource: kube.Secrets, Namespace: s.namespace, Labels: kindLabel}, func(item kube.Item) {
		secret := &corev1.Secret{}
		if n, ok := partNumber(item.Name); ok && json.Unmarshal(item.JSON, secret) == nil {
			secrets[n], j.parts[n], j.next = secret, item.UID, max(j.next, n+1)
		}
	})
	if err != nil {
		return nil, Entries{}, s.explain(err)
	}
	return j, j.replay(secrets), nil
}

// Verify checks that the member still has the journal as it was written. If not,
// lost is set, entries is what the member has instead, and the next entry must be a base.
func (j *Journal) Verify(ctx context.Context) (entries Entries, lost bool, err error) {
	if err := j.Finish(ctx); err != nil {
		return Entries{}, false, err
	}
	present := map[int]types.UID{}
	scope := kube.Scope{Resource: kube.Secrets, Namespace: j.store.namespace, Labels: kindLabel, MetadataOnly: true}
	_, err = j.store.client.List(ctx, scope, func(item kube.Item) {
		if n, ok := partNumber(item.Name); ok {
			present[n] = item.UID
		}
	})
	if err != nil || j.matches(present) {
		return Entries{}, false, j.store.explain(err)
	}
	found, entries, err := j.store.OpenJournal(ctx)
	if err != nil {
		return Entries{}, false, err
	}
	if found.next > j.next {
		return Entries{}, false, ErrFenced
	}
	// The numbers go on from where they were, so the new base is the last whatever else is there.
	j.parts, j.baseAt = found.parts, 0
	return entries, true, nil
}

// matches reports whether every part that is needed is present, and no part that was deleted is back.
func (j *Journal) matches(present map[int]types.UID) bool {
	for n, uid := range j.parts {
		if n >= j.baseAt && present[n] != uid {
			return false
		}
	}
	for n, uid := range present {
		if n < j.next && j.parts[n] != uid {
			return false
		}
	}
	return true
}

// replay reads from the last whole base up to the first entry that is not whole.
func (j *Journal) replay(secrets map[int]*corev1.Secret) (entries Entries) {
	at := 0
	for _, n := range slices.Backward(slices.Sorted(maps.Keys(secrets))) {
		if secrets[n].Labels[kindLabel] == base {
			if data, parts, size := entryAt(secrets, n); parts > 0 {
				entries.Data, at, j.baseAt, j.baseSize = [][]byte{data}, n+parts, n, size
				break
			}
		}
	}
	for at > 0 && at < j.next {
		data, parts, size := entryAt(secrets, at)
		if parts == 0 {
			// The next entry must be a base: a change would be lost behind this one.
			j.baseAt = 0
			break
		}
		entries.Data, at, j.changeSize = append(entries.Data, data), at+parts, j.changeSize+size
	}
	// A crash cuts only the last entry short. A whole change after the cut means a loss.
	for n, secret := range secrets {
		if n >= at && secret.Labels[kindLabel] == change && secret.Annotations[partAnnotation] == "1/1" {
			entries.Damaged = true
		}
	}
	return entries
}

// entryAt returns the entry that starts at part n. If it is not whole, parts is 0.
func entryAt(secrets map[int]*corev1.Secret, n int) (data []byte, parts, size int) {
	if secrets[n] == nil {
		return nil, 0, 0
	}
	if _, err := fmt.Sscanf(secrets[n].Annotations[partAnnotation], "1/%d", &parts); err != nil {
		return nil, 0, 0
	}
	var zipped []byte
	for i := range parts {
		if secrets[n+i] == nil {
			return nil, 0, 0
		}
		zipped = append(zipped, secrets[n+i].Data[dataKey]...)
	}
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err == nil {
		data, err = io.ReadAll(reader) // It checks the sum.
	}
	if err != nil {
		return nil, 0, 0
	}
	return data, parts, len(zipped)
}

// WantsBase reports whether the next entry should be a whole state.
func (j *Journal) WantsBase() bool {
	return j.baseAt == 0 || j.next-j.baseAt > 50+j.baseSize>>14 || j.changeSize > j.baseSize+1<<20
}

// Finish sends what a failed Write left. Write must not be called until it succeeds.
func (j *Journal) Finish(ctx context.Context) error {
	for len(j.unsent) > 0 {
		if err := j.create(ctx, j.unsent[0]); err != nil {
			return err
		}
		j.unsent, j.next = j.unsent[1:], j.next+1
	}
	j.unsent = nil
	return nil
}

// Write appends an entry as JSON: a whole state if isBase, otherwise a change.
// If it fails, the entry is kept for Finish.
func (j *Journal) Write(ctx context.Context, entry any, isBase bool) error {
	var zipped bytes.Buffer
	j.zip.Reset(&zipped)
	if err := errors.Join(json.NewEncoder(j.zip).Encode(entry), j.zip.Close()); err != nil {
		return err
	}
	kind := change
	j.changeSize += zipped.Len()
	if isBase {
		kind, j.baseAt, j.baseSize, j.changeSize = base, j.next, zipped.Len(), 0
	}
	chunks := slices.Collect(slices.Chunk(zipped.Bytes(), partSize))
	for i, chunk := range chunks {
		secret := j.store.secret(partName(j.next+i), chunk)
		secret.Labels = map[string]string{kindLabel: kind}
		secret.Annotations = map[string]string{partAnnotation: fmt.Sprintf("%d/%d", i+1, len(chunks))}
		j.unsent = append(j.unsent, secret)
	}
	return j.Finish(ctx)
}

func (j *Journal) create(ctx context.Context, secret *corev1.Secret) error {
	exists := false
	err := j.store.write(ctx, func() error {
		obj, err := j.store.client.Create(ctx, kube.Secrets, secret.Namespace, secret, kube.Write{})
		exists = apierrors.IsAlreadyExists(err)
		if err == nil {
			j.parts[j.next] = obj.GetUID()
		}
		return err
	})
	if !exists {
		return err
	}
	// An earlier attempt may have got through without an answer.
	stored, readErr := j.store.read(ctx, secret.Name)
	if stored == nil {
		return errors.Join(err, readErr)
	}
	if !bytes.Equal(stored.Data[dataKey], secret.Data[dataKey]) {
		return ErrFenced
	}
	j.parts[j.next] = stored.UID
	return nil
}

// Trim deletes a few of the parts that the latest base has replaced, and reports whether more are left.
func (j *Journal) Trim(ctx context.Context) (more bool, err error) {
	for i, n := range slices.Sorted(maps.Keys(j.parts)) {
		if n >= j.baseAt || len(j.unsent) > 0 {
			break
		}
		if i == 2 {
			return true, nil
		}
		if err := j.store.client.Delete(ctx, kube.Secrets, kube.Secrets.Key(j.store.namespace, partName(n)), j.parts[n]); err != nil {
			return false, j.store.explain(err)
		}
		delete(j.parts, n)
	}
	return false, nil
}

func partName(n int) string { return fmt.Sprintf("%s%08d", partPrefix, n) }

func partNumber(name string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimPrefix(name, partPrefix))
	return n, err == nil
}
