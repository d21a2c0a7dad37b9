package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// MaxClusters bounds the MemberClusters of one hub.
const MaxClusters = 20000

// errServed means that a published event has been carried out before.
var errServed = errors.New("the request has been served")

// change is what a transaction does to one object.
type change struct {
	key events.Key
	// old is what the change was made from, and record its result. Either is nil
	// where there is no object.
	old, record *kubeapi.Record
	// data is nil if the object stays as it is.
	data events.Data
	// placedAsBefore can be false of an unchanged record: `hostNetwork: false` is placed but not stored.
	placedAsBefore bool
	// plain is the record's JSON before sealing, and values are those that are new.
	plain  []byte
	values vault.Values
	// needs are the Namespace and the CRD that a new object cannot be without.
	needs []events.Key
	// empties is set when a deletion begins, which takes an object's contents.
	empties bool
	// outOfLog is set for one of the latest values, whose data is never appended.
	outOfLog bool
}

// holder reports whether the change concerns objects besides its own.
func (c *change) holder() bool { return c.empties && isHolder(refOf(c.key).Kind) }

// isHolder is true of the kinds whose objects others cannot be without.
func isHolder(kind schema.GroupKind) bool {
	return kind == kubeapi.NamespaceKind || kind == kubeapi.CRDKind
}

// transaction is a set of changes that are appended together or not at all.
type transaction struct {
	author string
	// request is the published event that asked for it, if any.
	request *events.RequestID
	// session is that of the command which made the write, if it has one.
	session string

	mu      sync.Mutex
	changes map[events.Key]*change

	// clustersAhead counts the clusters that earlier transactions of the same append
	// add, and clustersAdded those that this one does. The committer owns both.
	clustersAhead, clustersAdded int
	// appended is set by the committer if the transaction had any event.
	appended bool
	// committed is set in the transaction that stands in for a batch after its commit; see writeLatest.
	committed bool
}

type batchKey struct{}

func withBatch(ctx context.Context, tx *transaction) context.Context {
	return context.WithValue(ctx, batchKey{}, tx)
}

// batchFrom returns the transaction that a request is part of, or nil.
func batchFrom(ctx context.Context) *transaction {
	tx, _ := ctx.Value(batchKey{}).(*transaction)
	return tx
}

func (tx *transaction) get(key events.Key) *change {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.changes[key]
}

func (tx *transaction) put(c *change) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.changes == nil {
		tx.changes = map[events.Key]*change{}
	}
	tx.changes[c.key] = c
}

func (tx *transaction) values() vault.Values {
	values := vault.Values{}
	for _, c := range tx.changes {
		maps.Copy(values, c.values)
	}
	return values
}

// events checks the transaction against a state and returns its commit. A
// Namespace or CRD comes before its contents when applied, and after when deleted.
func (tx *transaction) events(s *state.State) ([]*events.Event, error) {
	if tx.request != nil && s.Requests.Find(tx.author, tx.request, time.Now()).Seq != 0 {
		return nil, errServed
	}
	if err := tx.check(s); err != nil {
		return nil, err
	}
	var first, middle, last []*events.Event
	add := func(list *[]*events.Event, key events.Key, data events.Data) {
		*list = append(*list, &events.Event{Author: tx.author, Subject: string(key), Data: data})
	}
	swept := map[events.Key]bool{}
	for _, key := range state.SortedKeys(tx.changes) {
		switch c := tx.changes[key]; {
		case c.data == nil || c.outOfLog:
		case c.holder():
			for _, held := range contents(s, key) {
				if tx.changes[held] == nil && !swept[held] {
					swept[held] = true
					add(&middle, held, &events.ObjectDeleted{Key: held})
				}
			}
			add(&last, key, c.data)
		case isHolder(refOf(key).Kind):
			add(&first, key, c.data)
		default:
			add(&middle, key, c.data)
		}
	}
	commit := append(append(first, middle...), last...)
	if len(commit) >= bus.MaxBatch {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("this would change %d objects, and one change must stay under %d: delete some first", len(commit), bus.MaxBatch))
	}
	if err := sequence.Admit(s, commit); err != nil {
		return nil, err
	}
	if err := tenancy.Admit(s, commit); err != nil {
		return nil, err
	}
	if err := rollout.Admit(s, commit); err != nil {
		return nil, err
	}
	for _, e := range commit {
		if deleted, ok := e.Data.(*events.ObjectDeleted); ok {
			if err := rollout.AdmitDeletion(s, deleted.Key, swept[deleted.Key], time.Now()); err != nil {
				return nil, err
			}
		}
	}
	tx.mark(s, commit)
	return commit, nil
}

// mark names the session in each of a commit's events, and the request in its last.
// An event of their own would make every write an atomic batch, which is slow.
func (tx *transaction) mark(s *state.State, commit []*events.Event) {
	session, request := tx.session, tx.request
	if s.Features.Level() == 1 {
		session = ""
		if request != nil {
			request = &events.RequestID{Source: request.Source, ID: request.ID}
		}
	}
	for i, e := range commit {
		var last *events.RequestID
		if i == len(commit)-1 {
			last = request
		}
		switch d := e.Data.(type) {
		case *events.ObjectApplied:
			d.Session, d.Request = session, last
		case *events.ObjectDeleted:
			d.Session, d.Request = session, last
		}
	}
}

func contents(s *state.State, holder events.Key) []events.Key {
	if refOf(holder).Kind == kubeapi.NamespaceKind {
		return s.InNamespace(holder.Name())
	}
	return s.OfKind(kubeapi.KindOf(state.Decode[kubeapi.CRD](s.Objects[holder])).String())
}

// check fails with kubeapi.ErrConflict if a user has written an object since
// the transaction read it. A change of status is no conflict.
func (tx *transaction) check(s *state.State) error {
	tx.clustersAdded = 0
	for key, c := range tx.changes {
		if c.outOfLog {
			continue
		}
		if keptOutOfLog(s, refOf(key).Kind) { // The level has been raised meanwhile.
			return kubeapi.ErrConflict
		}
		o := s.Objects[key]
		if (o == nil) != (c.old == nil) || o != nil && o.Version != c.old.Written {
			return kubeapi.ErrConflict
		}
		for _, need := range c.needs {
			if o := s.Objects[need]; o == nil && tx.changes[need] == nil || o != nil && o.Deleting {
				return gone(need)
			}
		}
		if _, isCluster := key.Cluster(); isCluster && o == nil {
			tx.clustersAdded++
			if len(s.Clusters)+tx.clustersAhead+tx.clustersAdded > MaxClusters {
				return apierrors.NewForbidden(schema.GroupResource{Group: cluster.Group, Resource: "memberclusters"}, key.Name(),
					fmt.Errorf("a hub holds at most %d clusters", MaxClusters))
			}
		}
	}
	return nil
}

func gone(need events.Key) error {
	if refOf(need).Kind == kubeapi.NamespaceKind {
		return kubeapi.NoNamespace(need.Name())
	}
	return apierrors.NewNotFound(schema.GroupResource{Group: kubeapi.CRDKind.Group, Resource: "customresourcedefinitions"}, need.Name())
}
