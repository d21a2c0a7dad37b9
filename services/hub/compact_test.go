package hub_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/compact"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
)

const leaked = "correct-horse-battery"

func settings(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}, data: {k: %q}}", name, value)
}

// unzipped returns a file's bytes, followed by those of each gzip or zstd stream anywhere in it.
func unzipped(t *testing.T, path string, data []byte) []byte {
	all := bytes.NewBuffer(bytes.Clone(data))
	_ = gzfile.Read(path, func(r *bufio.Reader) error { // Most files are not gzip.
		_, err := io.Copy(all, r)
		return err
	})
	decoder := must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)))(t)
	defer decoder.Close()
	for rest := data; ; rest = rest[1:] {
		at := bytes.Index(rest, []byte{0x28, 0xb5, 0x2f, 0xfd})
		if at < 0 {
			return all.Bytes()
		}
		rest = rest[at:]
		if decoder.Reset(bytes.NewReader(rest)) == nil {
			_, _ = io.Copy(all, decoder) // It fails at whatever follows the stream.
		}
	}
}

// holding lists the files that hold a text, compressed or not.
func holding(t *testing.T, text string, roots ...string) (paths []string) {
	for _, root := range roots {
		check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			// Folders cannot be read, and NATS may remove a file meanwhile.
			if data, err := os.ReadFile(path); err == nil && bytes.Contains(unzipped(t, path, data), []byte(text)) {
				paths = append(paths, path)
			}
			return nil
		}))
	}
	return paths
}

func checkpointsOf(h *hubtest.Hub) *checkpoint.Store {
	return &checkpoint.Store{Dir: filepath.Join(h.Options.Data, "checkpoints"), Log: h.Runner.Log}
}

// leak puts the password in a small and a large object and in a checkpoint, and takes it out again.
func leak(t *testing.T, h *hubtest.Hub, between func()) {
	filler := strings.Repeat("filler ", 5000)
	must(asAdmin(t, h, shop+"---\n"+settings("small", leaked)+"\n---\n"+settings("large", filler+leaked), "apply", "-f", "-"))(t)
	check(t, checkpointsOf(h).SaveNow(h.Runner))
	between()
	must(asAdmin(t, h, settings("small", "gone")+"\n---\n"+settings("large", filler), "apply", "-f", "-"))(t)
}

func TestCompactionDropsThePastAndNothingElse(t *testing.T) {
	h := hubtest.Start(t)
	run := func(args ...string) string { return must(asAdmin(t, h, "", args...))(t) }
	refused := func(why string, args ...string) { fails(t, why, append(args, "--kubeconfig", h.Kubeconfig)...) }
	leak(t, h, func() {
		pad(t, h, eventlog.SegmentEvents)
		check(t, h.Runner.Log.Trim(t.Context(), time.Now()))
		must(asAdmin(t, h, settings("small", leaked+" again"), "apply", "-f", "-"))(t)
	})
	cut := fmt.Sprint(h.Runner.Cursor().Seq + 1)
	must(asAdmin(t, h, settings("large", strings.Repeat("filler ", 5000)+"kept")+"\n---\n"+strings.Replace(shop, "name: shop}]", "name: default}]", 1), "apply", "-f", "-"))(t)
	if found := holding(t, leaked, h.Options.Data); len(found) < 3 {
		t.Fatalf("want the password in NATS, the archive and a checkpoint; found %v", found)
	}

	refused("nothing was dropped", "compact", "--before", cut)
	refused("there is no event", "compact", "--before", "999999", "--yes")
	refused("is not a sequence", "compact", "--before", "soon")
	check(t, lacking(run("compact", "--before", "30d", "--yes"), "nothing to drop"))
	check(t, lacking(must(asAdmin(t, h, "y\n", "compact", "--before", cut))(t), "for good", "history starts with the checkpoint at event"))
	check(t, lacking(run("compact", "--before", cut, "--yes"), "nothing to drop"))
	out := t.TempDir()
	backup, export := filepath.Join(out, "hub.backup"), filepath.Join(t.TempDir(), "log.jsonl")
	run("backup", "--out", backup)
	if found := holding(t, leaked, h.Options.Data, out); len(found) > 0 {
		t.Errorf("the password is still in %v", found)
	}

	works := func() {
		t.Helper()
		const starts = "history starts with the checkpoint at event"
		large := must(kubernetes.NewForConfigOrDie(h.Config).CoreV1().ConfigMaps("default").Get(t.Context(), "large", metav1.GetOptions{}))(t)
		check(t, lacking(large.Data["k"], "filler kept"))
		wantPassword(t, h)
		check(t, lacking(run("replay", "--verify"), starts))
		check(t, lacking(run("log"), starts, "large applied", "compaction of the events"))
		check(t, lacking(run("log", "--why", cut), cut))
		check(t, lacking(run("status", "--at", cut), "shop"))
		check(t, lacking(run("rollout", "history", "shop"), "\n0 "))
		refused(starts, "status", "--at", "3")
		refused(starts, "status", "--at", "24h")
		refused(starts, "log", "--from", "3")
		must(asAdmin(t, h, settings("large", large.Data["k"]+" on"), "apply", "-f", "-"))(t)
		if health := must(h.Scrubber.Check(t.Context()))(t); health.Damaged() {
			t.Errorf("the background check found %+v", health)
		}
	}
	works()
	_, lines, _ := strings.Cut(run("log", "-o", "json"), "\n") // The first line is a note.
	check(t, os.WriteFile(export, []byte(lines), 0o600))
	must(pennant(t, "", "replay", "--verify", "--log", export))(t)
	check(t, lacking(must(pennant(t, "", "status", "--log", export))(t), "shop"))
	check(t, os.WriteFile(export, []byte(strings.Replace(lines, `"gone"`, `"here"`, 1)), 0o600))
	fails(t, "checksum is wrong", "replay", "--log", export)

	h.Stop()
	h = hubtest.StartWith(t, h.Options)
	works()
	h.Stop()
	data := t.TempDir()
	must(pennant(t, "", "restore", backup, "--data", data, "--keys", filepath.Join(h.Options.Data, hub.KeysFolder)))(t)
	h = hubtest.StartWith(t, hub.Options{Data: data})
	works()

	// A schedule drops all, once all is old.
	later := &compact.Compactor{Runner: h.Runner, Checkpoints: checkpointsOf(h)}
	for _, wait := range []time.Duration{0, 2 * compact.MinAge} {
		later.Now = func() time.Time { return time.Now().Add(wait) }
		end := h.Runner.Cursor().Seq
		check(t, later.Due(t.Context(), compact.MinAge))
		if origin := must(h.Runner.Log.Origin(t.Context()))(t); (origin.Seq >= end) != (wait > 0) {
			t.Errorf("after %s, history starts at %d of %d events", wait, origin.Seq, end)
		}
	}
	must(asAdmin(t, h, settings("small", "last"), "apply", "-f", "-"))(t)
	run("replay")
	fails(t, "at least 1h", "hub", "--data", t.TempDir(), "--compact-before", "5m")
}

func TestCompactionOnThreeServersWhileOthersWrite(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	must(pennant(t, "", "keys", keys))(t)
	servers, url := startNATS(t, keys)
	h := hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url})
	other := hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url, Services: []string{"api"}})
	roots := []string{h.Options.Data, other.Options.Data}
	for _, s := range servers {
		roots = append(roots, s.StoreDir())
	}
	leak(t, other, func() {})
	if found := holding(t, leaked, roots...); len(found) < 4 {
		t.Fatalf("found the password only in %v", found)
	}
	stop, written := make(chan struct{}), make(chan int)
	go func() {
		for n := 0; ; n++ {
			if _, err := asAdmin(t, other, settings("busy", fmt.Sprint(n)), "apply", "-f", "-"); err != nil {
				t.Error(err)
			}
			select {
			case <-stop:
				written <- n
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	_, err := asAdmin(t, h, "", "compact", "--before", events.Moment{Time: time.Now()}.String(), "--yes")
	close(stop)
	last := <-written
	check(t, err)
	eventually(t, func() error {
		if found := holding(t, leaked, roots...); len(found) > 0 {
			return fmt.Errorf("the password is still in %v", found)
		}
		return nil
	})
	backup := filepath.Join(t.TempDir(), "hub.backup")
	must(asAdmin(t, other, "", "backup", "--out", backup))(t)
	h.Stop()
	other.Stop()

	// A new process starts from the checkpoint in NATS, here and after a restore.
	_, restored := startNATS(t, keys)
	must(pennant(t, "", "restore", backup, "--nats", restored, "--keys", keys))(t)
	for _, url := range []string{url, restored} {
		h = hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url})
		busy := must(kubernetes.NewForConfigOrDie(h.Config).CoreV1().ConfigMaps("default").Get(t.Context(), "busy", metav1.GetOptions{}))(t)
		if busy.Data["k"] != fmt.Sprint(last) {
			t.Errorf("the last write is %s; want %d", busy.Data["k"], last)
		}
		must(asAdmin(t, h, "", "replay", "--verify"))(t)
		h.Stop()
	}
}

func TestEditsToALargeObjectCostAboutThemselves(t *testing.T) {
	h := hubtest.Start(t)
	var value strings.Builder
	for value.Len() < 500_000 {
		value.WriteString(rand.Text())
	}
	stored := func() uint64 {
		storage, _, err := h.Bus.Storage(t.Context())
		check(t, err)
		return storage[0].Used
	}
	const placed = `
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: all},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: default}]}}`
	must(asAdmin(t, h, settings("large", value.String())+"\n---"+placed, "apply", "-f", "-"))(t)
	first := stored()
	for n := range 5 {
		must(asAdmin(t, h, settings("large", fmt.Sprint(n, value.String())), "apply", "-f", "-"))(t)
	}
	check(t, checkpointsOf(h).SaveNow(h.Runner))
	saved := must(os.Stat(checkpoint.Files(checkpointsOf(h).Dir)[0]))(t).Size()
	t.Logf("the object takes %d bytes, five edits %d and a checkpoint %d", first, stored()-first, saved)
	if edits := stored() - first; first > 400_000 || edits > 25_000 || saved > 500_000 {
		t.Error("something is stored more than once")
	}
	h.Stop()
	check(t, os.RemoveAll(checkpointsOf(h).Dir))
	h = hubtest.StartWith(t, h.Options)
	check(t, lacking(must(asAdmin(t, h, "", "log", "--type", "object", "--tail", "6", "-o", "json"))(t), `"k":"4`+value.String()))
}
