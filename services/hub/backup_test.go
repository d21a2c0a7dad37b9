package hub_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

// pad appends events that change nothing.
func pad(t *testing.T, h *hubtest.Hub, n int) {
	must(h.Runner.Submit(t.Context(), func(*state.State) (commit []*events.Event, _ error) {
		for range n {
			commit = append(commit, &events.Event{Data: &events.ObjectDeleted{Key: "ConfigMap/default/none"}})
		}
		return commit, nil
	}))(t)
}

func wantPassword(t *testing.T, h *hubtest.Hub) {
	t.Helper()
	secret := must(kubernetes.NewForConfigOrDie(h.Config).CoreV1().Secrets("shop").Get(t.Context(), "db", metav1.GetOptions{}))(t)
	if got := string(secret.Data["password"]); got != "swordfish" {
		t.Errorf("the restored password is %q", got)
	}
}

func TestBackupAndRestore(t *testing.T) {
	ctx := t.Context()
	old := hubtest.Start(t)
	keys, file := filepath.Join(old.Options.Data, hub.KeysFolder), filepath.Join(t.TempDir(), "hub.backup")
	must(asAdmin(t, old, shop, "apply", "-f", "-"))(t)
	must(asAdmin(t, old, "", "join", "east", "--out", "-"))(t)
	pad(t, old, eventlog.SegmentEvents)
	check(t, old.Runner.Log.Trim(ctx, time.Now()))
	old.Stop()
	old = hubtest.StartWith(t, old.Options)
	check(t, lacking(must(asAdmin(t, old, "", "doctor"))(t), fmt.Sprintf("of which %d are archived", eventlog.SegmentEvents)))
	must(asAdmin(t, old, "", "replay", "--verify"))(t)
	check(t, lacking(must(asAdmin(t, old, "", "backup", "--out", file))(t), "clusters: 1, placements: 1, secret values: 1", "keys.pem"))
	pad(t, old, 5)
	lost := must(kubernetes.NewForConfigOrDie(old.Config).CoreV1().Namespaces().List(ctx, metav1.ListOptions{}))(t).ResourceVersion

	t.Run("bad input is refused and writes nothing", func(t *testing.T) { tryBadRestores(t, file, keys) })
	fails(t, "another hub is running", "restore", file, "--data", old.Options.Data)
	old.Stop()
	fails(t, "overwrites nothing", "restore", file, "--data", old.Options.Data)

	data := t.TempDir()
	check(t, lacking(must(pennant(t, "", "restore", file, "--data", data, "--keys", keys))(t), "revocations included"))
	h := hubtest.StartWith(t, hub.Options{Data: data})
	wantPassword(t, h)
	h.Runner.Read(func(s *state.State) {
		if s.Clusters["east"] == nil || len(membersfacts.Of(s).Identities.Tokens) > 0 {
			t.Errorf("want the cluster without its join token; got %v and %v", s.ClusterNames(), membersfacts.Of(s).Identities.Tokens)
		}
	})
	// The new history passes the sequence at which the watch left the old one.
	pad(t, h, 50)
	watch, err := kubernetes.NewForConfigOrDie(h.Config).CoreV1().Namespaces().Watch(ctx, metav1.ListOptions{ResourceVersion: lost, TimeoutSeconds: new(int64(30))})
	if err == nil {
		defer watch.Stop()
		err = apierrors.FromObject((<-watch.ResultChan()).Object)
	}
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("a watch from the lost history gave %v", err)
	}
	must(asAdmin(t, h, strings.Replace(shop, "swordfish", "new", 1), "apply", "-f", "-"))(t)
	must(asAdmin(t, h, "", "replay", "--verify"))(t)
}

func tryBadRestores(t *testing.T, file, keys string) {
	var text []byte
	check(t, gzfile.Read(file, func(r *bufio.Reader) (err error) {
		text, err = io.ReadAll(r)
		return err
	}))
	if bytes.Contains(text, []byte("swordfish")) || bytes.Contains(text, []byte("c3dvcmRmaXNo")) || bytes.Contains(text, []byte("PRIVATE KEY")) {
		t.Error("the backup holds a secret in the clear")
	}
	lines := bytes.SplitAfter(text, []byte("\n"))
	data, bad := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "bad")
	for why, content := range map[string][]byte{
		"cut short":            bytes.Join(lines[:len(lines)-2], nil),
		"follows event":        bytes.Replace(text, lines[3], nil, 1),
		"damaged":              bytes.Replace(text, []byte(`"name":"db"`), []byte(`"name":"dx"`), 1),
		"not a Pennant backup": bytes.Join(lines[1:], nil),
		"or later":             bytes.Replace(text, []byte("pennant-backup/2"), []byte("pennant-backup/3"), 1),
	} {
		check(t, gzfile.Write(bad, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		}))
		fails(t, why, "restore", bad, "--data", data, "--keys", keys)
	}
	compressed := must(os.ReadFile(file))(t)
	compressed[len(compressed)-6] ^= 1
	check(t, os.WriteFile(bad, compressed, 0o600))
	fails(t, "checksum", "restore", bad, "--data", data, "--keys", keys)

	otherKeys := t.TempDir()
	must(pennant(t, "", "keys", otherKeys))(t)
	fails(t, "not the keys of the hub", "restore", file, "--data", data, "--keys", otherKeys)
	fails(t, "--keys", "restore", file, "--data", data)
	check(t, lacking(must(pennant(t, "", "restore", file, "--data", data, "--keys", keys, "--dry-run"))(t), "checked"))
	if _, err := os.Stat(data); err == nil {
		t.Error("the data folder was made")
	}
}

func TestRestoreMovesAHubToThreeServers(t *testing.T) {
	old := hubtest.Start(t)
	keys, file := filepath.Join(old.Options.Data, hub.KeysFolder), filepath.Join(t.TempDir(), "hub.backup")
	servers, url := startNATS(t, keys)
	must(asAdmin(t, old, shop, "apply", "-f", "-"))(t)
	must(asAdmin(t, old, "", "backup", "--out", file))(t)
	old.Stop()

	// A restore that was cut short leaves its marker and part of a log.
	b := must(bus.Open(t.Context(), bus.Options{Keys: must(pki.Load(keys))(t), URL: url}))(t)
	defer b.Close()
	eventually(t, func() error {
		_, err := must(jetstream.New(b.Log))(t).CreateStream(t.Context(), jetstream.StreamConfig{Name: "PENNANT_RESTORING", Replicas: 3})
		return err
	})
	partial := &eventlog.Importer{Log: must(eventlog.Open(t.Context(), b.Log, 3))(t)}
	check(t, partial.Add(t.Context(), &events.Event{ID: "1", Type: "partial", Source: "api"}))
	check(t, partial.Flush(t.Context()))
	fails(t, "has not finished", "hub", "--data", t.TempDir(), "--keys", keys, "--nats", url, "--listen", "127.0.0.1:0")

	must(pennant(t, "", "restore", file, "--nats", url, "--keys", keys))(t)
	h := hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url})
	wantPassword(t, h)
	servers[0].Shutdown()
	eventually(t, func() error {
		out, _ := asAdmin(t, h, "", "doctor")
		return lacking(out, "only 2 of 3 NATS servers")
	})
}
