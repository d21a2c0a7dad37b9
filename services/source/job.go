package source

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/render"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

const defaultInterval = time.Minute

// job is the work on one bundle, and what it remembers between runs. None of that need survive a restart.
type job struct {
	*Service
	key    events.Key
	ledger ledger
	// planning keeps a plan to what its own objects ask for: it looks for no news of a source.
	planning bool

	worker *worker.Worker
	// hasTurn is set while the job counts among those that may have a worker's process.
	hasTurn bool
	// due is when to look at the source again, and to retry renderings whose failure may have passed.
	due time.Time
	// last describes the last attempt to make the bundle's content.
	last attempt
	// charts holds the files of the bundle's contents by their sums.
	charts map[string]*render.Chart
}

func (s *Service) newJob(key events.Key, l ledger) *job {
	return &job{Service: s, key: key, ledger: l, worker: &worker.Worker{Limits: s.Limits}, charts: map[string]*render.Chart{}}
}

// hubError is a failure of the hub's own, which says nothing about the bundle and is not recorded.
type hubError struct{ error }

func (e hubError) Unwrap() error { return e.error }

// ownFault returns the error if it is the hub's and not the bundle's.
func ownFault(ctx context.Context, err error) error {
	if _, own := errors.AsType[hubError](err); own {
		return err
	}
	return ctx.Err()
}

// run does all that is due, and returns when to run again. That is the zero time once nothing is left of the bundle.
func (j *job) run(ctx context.Context) (next time.Time, err error) {
	defer j.rest()
	for more := true; more; {
		poll := !j.planning && !time.Now().Before(j.due)
		if poll {
			j.due = time.Now().Add(defaultInterval)
		}
		asked, err := j.refresh(ctx, poll)
		if err != nil {
			return next, err
		}
		if more, err = j.renderMissing(ctx, poll, asked); err != nil {
			return next, err
		}
	}
	needed, exists := map[string]bool{j.last.chart: true}, false
	j.ledger.read(func(s *state.State) {
		exists = s.Objects[j.key] != nil
		for _, content := range contentsOf(s, j.key) {
			exists, needed[content.Chart.Sum] = true, true
		}
	})
	for sum := range j.charts {
		if !needed[sum] {
			delete(j.charts, sum)
		}
	}
	if !exists {
		return time.Time{}, nil
	}
	return j.due, nil
}

// process waits for a turn and returns the job's worker.
func (j *job) process(ctx context.Context) (*worker.Worker, error) {
	if !j.hasTurn {
		select {
		case j.turns <- struct{}{}:
			j.hasTurn = true
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return j.worker, nil
}

// rest ends the worker's process and gives up the turn.
func (j *job) rest() {
	j.worker.Close()
	if j.hasTurn {
		<-j.turns
		j.hasTurn = false
	}
}

// sealedSecret returns the tokens in a Secret on the hub, if the bundle's author may read it.
func (j *job) sealedSecret(ctx context.Context, author pennant.Author, key events.Key) (map[string]string, error) {
	if err := j.hub.MayRead(ctx, author, key); err != nil {
		return nil, err
	}
	var stored *state.Object
	j.ledger.read(func(s *state.State) { stored = s.Objects[key] })
	if stored == nil {
		return nil, fmt.Errorf("%s is not on the hub", key)
	}
	var secret struct{ Data map[string]string }
	err := json.Unmarshal(stored.JSON, &secret)
	return secret.Data, err
}

// unseal opens the tokens in a JSON document.
func (j *job) unseal(ctx context.Context, doc []byte) ([]byte, error) {
	values, err := j.ledger.open(ctx, events.SealedRefs(doc))
	if err != nil {
		return nil, hubError{err}
	}
	opened, complete := events.Unseal(doc, values)
	if !complete {
		return nil, errors.New("a secret value can no longer be opened; write it again")
	}
	return opened, nil
}

// secretValue opens one of a Secret's values.
func (j *job) secretValue(ctx context.Context, token string) ([]byte, error) {
	text, err := j.unseal(ctx, []byte(token))
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(string(text))
}

// request prepares to fetch a source. Its credentials are added to secrets.
func (j *job) request(ctx context.Context, source *pennant.BundleSource, namespace string, author pennant.Author, secrets *secretTexts) (worker.Load, error) {
	load := worker.Load{Source: source, Allowed: j.allowed, Credentials: fetch.Credentials{}}
	var tenant *pennant.Tenant
	j.ledger.read(func(s *state.State) { tenant = tenancy.Of(s, j.key.Namespace()) })
	if tenant != nil && tenant.Spec.Sources != nil {
		load.Allowed = j.allowed.Within(*tenant.Spec.Sources)
		if link := fetch.URLOf(source); j.allowed.Permits(link) && !load.Allowed.Permits(link) {
			return load, fmt.Errorf("%s is not among the sources of Tenant %s", link, tenant.Name)
		}
	}
	if source.SecretRef == nil {
		return load, nil
	}
	tokens, err := j.sealedSecret(ctx, author, facts.SecretKey(*source.SecretRef, namespace))
	if err != nil {
		return load, err
	}
	for name, token := range tokens {
		if load.Credentials[name], err = j.secretValue(ctx, token); err != nil {
			return load, err
		}
		if !slices.Contains([]string{"username", "known_hosts", "ca.crt"}, name) {
			secrets.hide(string(load.Credentials[name]))
		}
	}
	return load, nil
}
