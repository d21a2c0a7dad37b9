package rotation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/users"
	userfacts "github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	memberfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

const (
	answerWait = 3 * time.Second
	// statusWait keeps a status within the time that `pennant doctor` waits.
	statusWait = 12 * time.Second
)

// Status is how a hub's keys stand, as the process that was asked has them.
type Status struct {
	// Origin, Step and Stage are as in [pki.Ring], and Stamp covers all kinds.
	Origin string    `json:"origin"`
	Stamp  string    `json:"stamp,omitempty"`
	Step   int       `json:"step"`
	Stage  pki.Stage `json:"stage"`
	Level  int       `json:"featureLevel"`
	Keys   []Version `json:"keys"`
	Lags   []Lag     `json:"lags,omitempty"`
}

// Version is one version of a key.
type Version struct {
	Kind  pki.Kind  `json:"kind"`
	ID    string    `json:"id"`
	Made  time.Time `json:"made"`
	InUse bool      `json:"inUse"`
}

// State says in words whether the hub uses the version.
func (v Version) State() string {
	if v.InUse {
		return "in use"
	}
	return "accepted"
}

// Lag is something that has not caught up with the keys.
type Lag struct {
	What   string   `json:"what"`
	Names  []string `json:"names,omitempty"`
	Remedy string   `json:"remedy"`
	Weight Weight   `json:"weight"`
	// Users says that the names are those of users, which not everyone may list.
	Users bool `json:"users,omitempty"`
}

// Weight says what a lag means for the next step.
type Weight string

const (
	// Blocks means that the next step would break the hub or lose data.
	Blocks Weight = "blocks"
	// LeftBehind means that the next step shuts out those who are named.
	LeftBehind Weight = "leftBehind"
	// Harmless means that the next step may be taken.
	Harmless Weight = "harmless"
)

// Describe puts a lag into words, with at most so many names.
func (l Lag) Describe(names int) string {
	if len(l.Names) == 0 {
		return l.What + "; " + l.Remedy
	}
	return fmt.Sprintf("%s: %s; %s", l.What, prose.First(names, l.Names), l.Remedy)
}

// Next returns the command that takes a rotation on, or nothing if none is under way.
func (s Status) Next() string {
	return map[pki.Stage]string{pki.Started: "pennant rotate switch", pki.Switched: "pennant rotate retire"}[s.Stage]
}

// Ask asks a hub how its keys stand. Every process reads its keys file first.
var Ask = rpc.Endpoint[struct{}, Status]{
	Path: "/pennant/keys", Params: rpc.NoParams,
	Needs: func(struct{}) []query.Permission { return users.OnUser("list", "") },
}

// Route serves [Ask].
func (f *Follower) Route() rpc.Route {
	return Ask.Answer(func(ctx context.Context, _ struct{}) (Status, error) { return f.Status(ctx), nil })
}

// Status says how the keys stand. What cannot be found out is a lag too.
func (f *Follower) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	f.refresh()
	keys := f.Keys.Ring()
	status := Status{Origin: keys.Origin, Stamp: keys.Stamp(pki.Kinds...), Step: keys.Step, Stage: keys.Stage()}
	for _, kind := range pki.Kinds {
		for _, key := range keys.Accepted(kind) {
			status.Keys = append(status.Keys, Version{Kind: kind, ID: key.ID, Made: key.Made, InUse: key == keys.InUse(kind)})
		}
	}
	// Before the first rotation nothing can lag, so NATS is not asked.
	var unsynced error
	if keys.Step > 0 {
		unsynced = f.Runner.Sync(ctx)
		status.note(unsynced)
	}
	var processes []string
	f.Runner.Read(func(s *state.State) {
		status.Level, processes = s.Features.Level(), state.SortedKeys(s.Features.Processes)
		status.checkAgents(s, keys)
		status.checkUsers(s, keys)
	})
	if keys.Step > 0 && unsynced == nil {
		// Values are counted last, when no process seals any under the old key.
		f.checkProcesses(ctx, &status, processes)
		f.checkServers(ctx, &status)
		f.checkValues(ctx, &status)
	}
	return status
}

// add notes a lag, if it names anyone.
func (s *Status) add(lag Lag) {
	if len(lag.Names) > 0 {
		s.Lags = append(s.Lags, lag)
	}
}

func (s *Status) note(err error) {
	if err != nil {
		s.Lags = append(s.Lags, Lag{What: "the hub cannot tell all (" + err.Error() + ")", Remedy: "see `pennant doctor`", Weight: Blocks})
	}
}

func (f *Follower) checkProcesses(ctx context.Context, status *Status, names []string) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	answers := make([]*standing, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if answer, err := f.Bus.Log.RequestWithContext(ctx, subjectOf(name), nil); err == nil {
				_ = json.Unmarshal(answer.Data, &answers[i]) // An answer that cannot be read is none.
			}
		})
	}
	asking.Wait()
	silent := Lag{What: "hub processes that do not answer", Remedy: "start each, or if it is gone run `pennant version forget`", Weight: Blocks}
	behind := Lag{What: "hub processes with other keys", Remedy: "give all the latest " + pki.FileName, Weight: Blocks}
	for i, answer := range answers {
		switch {
		case answer == nil:
			silent.Names = append(silent.Names, names[i])
		case answer.Trouble != "":
			behind.Names = append(behind.Names, fmt.Sprintf("%s (%s)", names[i], answer.Trouble))
		case answer.Step != status.Step:
			behind.Names = append(behind.Names, fmt.Sprintf("%s (step %d)", names[i], answer.Step))
		}
	}
	status.add(silent)
	status.add(behind)
}

func (f *Follower) checkServers(ctx context.Context, status *Status) {
	stale, silent, err := f.Bus.StaleServers(ctx)
	status.note(err)
	status.add(Lag{What: "NATS servers with other keys", Names: stale, Remedy: "run `pennant nats-config` again, and restart them one at a time", Weight: Blocks})
	if silent > 0 && err == nil {
		status.Lags = append(status.Lags, Lag{What: "no answer from " + prose.Count(silent, "NATS server"), Remedy: "start each with a new configuration", Weight: LeftBehind})
	}
}

func (f *Follower) checkValues(ctx context.Context, status *Status) {
	stale, err := f.Vault.Stale(ctx)
	status.note(err)
	if stale > 0 {
		status.Lags = append(status.Lags, Lag{What: prose.Count(stale, "secret value") + " under the old key", Remedy: "the hub is sealing them again", Weight: Blocks})
	}
}

func (s *Status) checkAgents(st *state.State, keys *pki.Ring) {
	identities, hubCAs := memberfacts.Of(st).Identities, keys.IDs(pki.HubCA)
	lacking := Lag{What: "clusters that lack the new CA", Remedy: "bring each online with an agent of v0.2.0 or later, or else it must join again", Weight: LeftBehind}
	if len(hubCAs) == 1 {
		lacking.What, lacking.Weight = "clusters that may still trust a retired CA", Harmless
		lacking.Remedy = "each drops it as soon as its agent connects, and must join again only if it never learnt the new one"
	}
	unrenewed := Lag{What: "clusters with a certificate from the old CA", Remedy: "each gets a new one when it next connects", Weight: Harmless}
	for _, name := range state.SortedKeys(identities.Agents) {
		has := identities.Keys[name]
		if keys.Stamp(pki.HubCA) != "" && (!slices.Contains(has.HubCAs, hubCAs[len(hubCAs)-1]) || len(hubCAs) == 1 && len(has.HubCAs) > 1) {
			lacking.Names = append(lacking.Names, name)
		}
		if inUse := keys.InUse(pki.MemberCA); inUse != keys.Accepted(pki.MemberCA)[0] && has.MemberCA != inUse.ID {
			unrenewed.Names = append(unrenewed.Names, name)
		}
	}
	s.add(lacking)
	s.add(unrenewed)
}

func (s *Status) checkUsers(st *state.State, keys *pki.Ring) {
	if !slices.Contains(keys.Rotating(), pki.HubCA) {
		return
	}
	lag := Lag{What: "users with no certificate from the new CA", Remedy: "each runs `pennant renew`, or gets a kubeconfig from `pennant user`", Weight: LeftBehind, Users: true}
	all := userfacts.Of(st).Users
	for _, name := range state.SortedKeys(all) {
		valid := all[name].Valid(time.Now())
		if len(valid) > 0 && !slices.ContainsFunc(valid, func(c userfacts.Certificate) bool { return c.CA == keys.Newest(pki.HubCA).ID }) {
			lag.Names = append(lag.Names, name)
		}
	}
	s.add(lag)
}
