package store_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/store"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
)

// lossy loses the answer to one chosen write.
type lossy struct {
	http.RoundTripper
	writesLeft int
}

func (l *lossy) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(r)
	if r.Method == http.MethodPost && err == nil {
		l.writesLeft--
		if l.writesLeft == 0 {
			return nil, errors.Join(errors.New("the answer was lost"), response.Body.Close())
		}
	}
	return response, err
}

type fixture struct {
	*testing.T
	ctx       context.Context
	client    *kube.Client
	network   *lossy
	namespace string
	journal   *store.Journal
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// reopen checks what a new agent finds.
func (f *fixture) reopen(damaged bool, want ...string) {
	f.Helper()
	journal, entries, err := store.New(f.client, f.namespace).OpenJournal(f.ctx)
	f.must(err)
	got := make([]string, len(entries.Data))
	for i, data := range entries.Data {
		f.must(json.Unmarshal(data, &got[i]))
	}
	f.journal = journal
	if !slices.Equal(got, want) || entries.Damaged != damaged {
		f.Fatalf("got %.10q, damaged: %v; want %.10q", got, entries.Damaged, want)
	}
}

func (f *fixture) write(entries ...string) {
	f.Helper()
	for _, entry := range entries {
		f.must(f.journal.Write(f.ctx, entry, f.journal.WantsBase()))
	}
}

func (f *fixture) parts() (items []kube.Item) {
	_, err := f.client.List(f.ctx, kube.Scope{Resource: kube.Secrets, Namespace: f.namespace, MetadataOnly: true},
		func(item kube.Item) { items = append(items, item) })
	f.must(err)
	return items
}

func TestJournal(t *testing.T) {
	member, err := kubeapi.StartMember(t.Context(), kubeapi.MemberOptions{})
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise) // It never fails.
	large := fmt.Sprintf("%x", noise)

	for name, test := range map[string]func(*fixture){
		"large": func(f *fixture) {
			f.write("base", large)
			f.reopen(false, "base", large)
		},
		"torn": func(f *fixture) {
			f.write("base", "change")
			f.network.writesLeft = 1
			if f.journal.Write(f.ctx, large, false) == nil {
				f.Fatal("the write did not fail")
			}
			f.reopen(false, "base", "change")
			f.write("next")
			f.reopen(false, "next")
		},
		"unanswered": func(f *fixture) {
			f.write("base")
			f.network.writesLeft = 1
			if f.journal.Write(f.ctx, large, false) == nil {
				f.Fatal("the write did not fail")
			}
			f.must(f.journal.Finish(f.ctx))
			f.reopen(false, "base", large)
		},
		"holed": func(f *fixture) {
			f.write("base", "kept", "deleted", "cut off")
			part := f.parts()[2]
			f.must(f.client.Delete(f.ctx, kube.Secrets, part.Key, part.UID))
			f.reopen(true, "base", "kept")
		},
		"trimmed": func(f *fixture) {
			f.write("base")
			for !f.journal.WantsBase() {
				f.write("change")
			}
			f.write("new base", "last")
			for more := true; more; {
				more, err = f.journal.Trim(f.ctx)
				f.must(err)
			}
			f.reopen(false, "new base", "last")
			if len(f.parts()) != 2 {
				f.Errorf("%d parts are left", len(f.parts()))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, ctx: t.Context(), namespace: name, network: &lossy{}}
			config := rest.CopyConfig(member.Config)
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { f.network.RoundTripper = next; return f.network })
			f.client, err = kube.NewClient(config)
			f.must(err)
			f.reopen(false)
			test(f)
		})
	}
}
