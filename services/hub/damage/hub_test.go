package damage_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// patience bounds every wait, so that a hub that hangs fails its test.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	if os.Getenv("PENNANT_TEST_LOG") == "" {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

// options leave out the API server, which would take most of each case's time.
func options(t *testing.T, data string) hub.Options {
	return hub.Options{Data: data, Listen: porttest.One(t), BusListen: porttest.One(t), Services: []string{"members"}}
}

// running is a hub with a way to write to it.
type running struct {
	*hub.Hub
	data  string
	vault *vault.Vault
	stop  func()
}

func start(t *testing.T, o hub.Options) (*running, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	h, err := hub.Start(ctx, o)
	if ctx.Err() != nil {
		t.Fatalf("the start hung: %v", err)
	}
	if err != nil {
		return nil, err
	}
	r := attach(t, h, o)
	r.stop = func() {
		cancel()
		check(t, h.Wait())
		r.stop = func() {}
	}
	t.Cleanup(func() { r.stop() })
	return r, nil
}

func attach(t *testing.T, h *hub.Hub, o hub.Options) *running {
	dir := o.Keys
	if dir == "" {
		dir = filepath.Join(o.Data, hub.KeysFolder)
	}
	keys := must(pki.Load(dir))(t)
	return &running{Hub: h, data: o.Data, vault: must(vault.New(t.Context(), h.Bus.Log, h.Bus.Replicas, keys))(t)}
}

// write is a change to one object. An empty value deletes it.
type write struct {
	key   events.Key
	value string
	seq   uint64
}

// noise returns text that does not compress to nothing.
func noise(r *rand.Rand, size int) string {
	text := make([]byte, size+1)
	for i := range text {
		text[i] = byte('a' + r.IntN(26))
	}
	return string(text)
}

// randomWrites returns one commit: a single write, or a batch.
func randomWrites(r *rand.Rand) (writes []write) {
	size := 1
	if r.IntN(4) == 0 {
		size = 2 + r.IntN(8)
	}
	for _, n := range r.Perm(60)[:size] {
		w := write{key: events.NewKey("", []string{"ConfigMap", "Secret"}[n%2], "default", fmt.Sprint("object-", n))}
		if r.IntN(10) > 0 {
			w.value = noise(r, r.IntN(2000))
		}
		if n < 10 && w.value != "" && w.key.GroupKind() == "ConfigMap" {
			// These are large enough to be stored as changes to their last version.
			w.value = noise(rand.New(rand.NewPCG(uint64(n), 0)), 10_000) + w.value
		}
		writes = append(writes, w)
	}
	return writes
}

// prepare stores the writes' secret values, and returns their events.
func (h *running) prepare(ctx context.Context, writes []write) (commit []*events.Event, _ error) {
	for _, w := range writes {
		e := &events.Event{Subject: string(w.key), Author: "test", Data: &events.ObjectDeleted{Key: w.key}}
		commit = append(commit, e)
		if w.value == "" {
			continue
		}
		obj := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": w.key.GroupKind(), "data": map[string]any{"value": w.value},
			"metadata": map[string]any{"name": w.key.Name(), "namespace": "default"},
		}}
		values, err := h.vault.Seal(ctx, obj, nil)
		if err == nil {
			err = h.vault.Store(ctx, values)
		}
		if err != nil {
			return nil, err
		}
		doc, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, err
		}
		e.Data = &events.ObjectApplied{Key: w.key, Object: doc}
	}
	return commit, nil
}

// submit returns the writes with their sequences once they are acknowledged.
func (h *running) submit(ctx context.Context, writes []write) ([]write, error) {
	commit, err := h.prepare(ctx, writes)
	if err != nil {
		return nil, err
	}
	last, err := h.Runner.Submit(ctx, func(*state.State) ([]*events.Event, error) { return commit, nil })
	for i := range writes {
		writes[i].seq = last - uint64(len(writes)-1-i)
	}
	return writes, err
}

func (h *running) writeSome(t *testing.T, r *rand.Rand, commits int) (acknowledged []write) {
	for range commits {
		acknowledged = append(acknowledged, must(h.submit(t.Context(), randomWrites(r)))(t)...)
	}
	return acknowledged
}

func (h *running) checkpoints() *checkpoint.Store {
	return &checkpoint.Store{Dir: filepath.Join(h.data, "checkpoints"), Log: h.Runner.Log}
}

func (h *running) saveCheckpoint(t *testing.T) { check(t, h.checkpoints().SaveNow(h.Runner)) }

// lostValue stands for a secret value that cannot be read.
const lostValue = "(lost)"

// contents returns the value of each object.
func (h *running) contents(t *testing.T) map[events.Key]string {
	docs, values := map[events.Key][]byte{}, map[events.Key]string{}
	check(t, h.Runner.View(t.Context(), func(s *state.State) {
		for key, o := range s.Objects {
			docs[key] = o.JSON
		}
	}))
	for key, stored := range docs {
		doc, complete, err := h.vault.Unseal(t.Context(), stored)
		check(t, err)
		var object struct{ Data struct{ Value string } }
		check(t, json.Unmarshal(doc, &object))
		values[key] = object.Data.Value
		if !complete {
			values[key] = lostValue
		}
	}
	return values
}

func resultOf(writes []write) map[events.Key]string {
	values := map[events.Key]string{}
	for _, w := range writes {
		values[w.key] = w.value
		if w.value == "" {
			delete(values, w.key)
		}
	}
	return values
}

func (h *running) wantContents(t *testing.T, want map[events.Key]string) {
	t.Helper()
	got := h.contents(t)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		if got[key] != want[key] {
			t.Fatalf("%s is %.30q; want %.30q", key, got[key], want[key])
		}
	}
}

// startWithSmallFiles starts a new hub whose streams' files hold 32 KB instead of
// 8 MB, so that a small log has many. NATS picks the size from the limit that a
// stream has when it is opened.
func startWithSmallFiles(t *testing.T, o hub.Options) *running {
	limit := func(h *running, bytes int64) {
		js := must(jetstream.New(h.Bus.Log))(t)
		for _, name := range []string{eventlog.StreamName, vault.StreamName} {
			config := must(js.Stream(t.Context(), name))(t).CachedInfo().Config
			config.MaxBytes = bytes
			must(js.UpdateStream(t.Context(), config))(t)
		}
	}
	h := must(start(t, o))(t)
	limit(h, 100_000)
	h.stop()
	h = must(start(t, o))(t)
	limit(h, -1)
	return h
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(50 * time.Millisecond)
	}
	check(t, err)
}
