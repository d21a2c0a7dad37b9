package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// batchAttempts bounds how often a batch starts over because others write its objects.
const batchAttempts = 8

// batch is an events.Apply or an events.Delete on its way to a transaction.
type batch struct {
	service *Service
	who     user.Info
	author  string
	// request is nil unless the batch was published.
	request *events.RequestID
	items   []*item

	deleting, ignoreNotFound, dryRun bool
	definitionsSeq                   uint64
	// values holds the new secret values of a dry run, which the vault does not get.
	values vault.Values
}

func (s *Service) newBatch(ctx context.Context, who user.Info, data events.Data) (*batch, error) {
	b := &batch{service: s, who: who, author: pki.Author(ctx, who.GetName())}
	var docs, pruned []json.RawMessage
	var namespace string
	switch d := data.(type) {
	case *events.Apply:
		docs, namespace, b.dryRun = d.Objects, d.Namespace, d.DryRun
		pruned, b.ignoreNotFound = d.Prune, true
	case *events.Delete:
		docs, namespace, b.dryRun = d.Objects, d.Namespace, d.DryRun
		b.deleting, b.ignoreNotFound = true, d.IgnoreNotFound
	default:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the event's type must be %s or %s", new(events.Apply).EventType(), new(events.Delete).EventType()))
	}
	switch {
	case len(docs) == 0:
		return nil, apierrors.NewBadRequest(`the request has no "objects"`)
	case len(docs)+len(pruned) > events.MaxBatchObjects:
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the request has %d objects, and the limit is %d", len(docs)+len(pruned), events.MaxBatchObjects))
	case len(content.IsPathSegmentName(namespace)) > 0:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not the name of a namespace", namespace))
	}
	if err := s.config.Runner.Sync(ctx); err != nil {
		return nil, err
	}
	b.items = s.readItems(docs, namespace, b.deleting)
	b.addPruned(pruned, namespace)
	return b, nil
}

// Stage returns the events that publishing an *events.Apply or *events.Delete
// would append, unstamped, and changes nothing. An object whose CRD the batch
// itself adds or changes is taken as it is, without the CRD's validation.
func (s *Service) Stage(ctx context.Context, who user.Info, data events.Data) ([]*events.Event, *events.Answer) {
	staged, _, answer := s.dryRun(ctx, who, data)
	return staged, answer
}

// dryRun is Stage, and also returns the new secret values that the events refer to.
func (s *Service) dryRun(ctx context.Context, who user.Info, data events.Data) ([]*events.Event, vault.Values, *events.Answer) {
	b, err := s.newBatch(ctx, who, data)
	if err != nil {
		return nil, nil, refused(err)
	}
	b.dryRun = true
	staged, answer := b.run(ctx)
	return staged, b.values, answer
}

func refused(err error) *events.Answer { return &events.Answer{Errors: refusals(err, nil, "")} }

// run carries the batch out. The events are those of a dry run.
func (b *batch) run(ctx context.Context) ([]*events.Event, *events.Answer) {
	if answer := b.repeated(ctx); answer != nil {
		return nil, answer
	}
	if b.failed() {
		return nil, b.answer(0, nil)
	}
	for range batchAttempts {
		commit, seq, err := b.attempt(ctx)
		if errors.Is(err, kubeapi.ErrConflict) {
			continue
		}
		// Another copy of the event may have been carried out meanwhile.
		if errors.Is(err, errServed) || b.failed() {
			if answer := b.repeated(ctx); answer != nil {
				return nil, answer
			}
		}
		return commit, b.answer(seq, err)
	}
	return nil, b.answer(0, errors.New("others kept writing the batch's objects: send it again"))
}

// repeated returns the answer to an event that has been carried out before, or nil.
func (b *batch) repeated(ctx context.Context) *events.Answer {
	if b.request == nil || b.dryRun {
		return nil
	}
	var served state.ServedRequest
	var err error
	b.service.config.Runner.Read(func(s *state.State) { served = s.Requests.Find(b.author, b.request, time.Now()) })
	if served.Seq == 0 {
		served, err = b.service.unchanged.find(ctx, b.unchangedSubject())
	}
	switch {
	case err != nil:
		return refused(err)
	case vault.Differ(b.request.Content, served.Content):
		return refused(apierrors.NewBadRequest(fmt.Sprintf("the id %q was used for other content, at event %d; give this change a new id", b.request.ID, served.Seq)))
	case served.Seq != 0:
		return &events.Answer{Seq: served.Seq, Duplicate: true}
	}
	return nil
}

func (b *batch) unchangedSubject() (subject string) {
	b.service.config.Runner.Read(func(s *state.State) { subject = unchangedSubject(s, b.author, b.request) })
	return subject
}

func (b *batch) attempt(ctx context.Context) (commit []*events.Event, seq uint64, err error) {
	tx, pending := b.stage(ctx)
	if b.failed() {
		return nil, 0, nil
	}
	if b.dryRun {
		b.service.config.Runner.Read(func(s *state.State) { commit, err = tx.events(s) })
		b.values = tx.values()
		return commit, 0, err
	}
	if len(pending) > 0 {
		if err := b.commitDefinitions(ctx, tx, pending); err != nil {
			return nil, 0, err
		}
		tx, pending = b.stage(ctx)
		if b.failed() {
			return nil, 0, nil
		}
		if len(pending) > 0 {
			return nil, 0, kubeapi.ErrConflict // someone has changed a CRD back, so tx holds unchecked objects
		}
	}
	tx.request = b.request
	seq, err = b.service.backend.committer.commit(ctx, tx)
	if err == nil {
		b.writeLatest(ctx, tx)
	}
	if err == nil && !tx.appended && b.request != nil && !b.failed() {
		err = b.service.unchanged.record(ctx, b.unchangedSubject(), seq, b.request.Content)
	}
	return nil, seq, err
}

// stage passes every item through the API's handlers into a new transaction. It
// also returns the CRDs that must be served before some item can be checked.
func (b *batch) stage(ctx context.Context) (tx *transaction, pending map[*item]bool) {
	tx, pending = &transaction{author: b.author}, map[*item]bool{}
	for _, holders := range []bool{true, false} {
		var workers errgroup.Group
		workers.SetLimit(runtime.GOMAXPROCS(0))
		for _, it := range b.items {
			if it.original != nil || holders != isHolder(it.kind()) {
				continue
			}
			stage := b.apply
			if b.deleting || it.pruned {
				stage = b.delete
			} else if d := it.definition; d != nil && (d.err != nil || tx.get(d.key).data != nil) {
				stage, pending[d] = b.applyUnchecked, true
			}
			workers.Go(func() error {
				it.err = stage(withBatch(ctx, tx), it)
				return nil
			})
		}
		_ = workers.Wait() // each item keeps its own error
	}
	return tx, pending
}

func (b *batch) commitDefinitions(ctx context.Context, staged *transaction, definitions map[*item]bool) error {
	tx := &transaction{author: staged.author}
	for d := range definitions {
		tx.put(staged.get(d.key))
	}
	seq, err := b.service.backend.committer.commit(ctx, tx)
	if err != nil {
		return err
	}
	b.definitionsSeq = seq
	for d := range definitions {
		d.committed = d.action
		if err := b.service.server.AwaitCRD(ctx, d.key.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) failed() bool {
	return slices.ContainsFunc(b.items, func(it *item) bool { return it.err != nil })
}

func (b *batch) answer(seq uint64, err error) *events.Answer {
	answer := &events.Answer{DefinitionsSeq: b.definitionsSeq}
	if err != nil {
		answer.Errors = refusals(err, nil, "")
	}
	for i, it := range b.items {
		if it.err != nil {
			answer.Errors = append(answer.Errors, refusals(it.err, &i, it.key)...)
		}
	}
	if len(answer.Errors) > 0 {
		answer.Errors = bounded(answer.Errors)
		return answer
	}
	answer.Seq = seq
	for _, it := range b.items {
		if it.original != nil {
			it = it.original
		}
		answer.Results = append(answer.Results, events.Result{Key: it.key, Action: cmp.Or(it.committed, it.action), Warnings: it.warnings})
	}
	return answer
}
