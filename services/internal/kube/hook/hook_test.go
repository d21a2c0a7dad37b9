package hook_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

func manifest(annotations string) *events.Manifest {
	body := json.RawMessage(`{"metadata":{"annotations":{` + annotations + `}}}`)
	return &events.Manifest{Key: "Job.batch/shop/a", Digest: events.Sum(body), Body: body}
}

func TestWhenAHookRuns(t *testing.T) {
	const ordinary = "ordinary"
	for annotations, want := range map[string]string{
		``:                                   ordinary,
		`"helm.sh/hook":""`:                  ordinary,
		`"helm.sh/hook":"crd-install"`:       ordinary,
		`"argocd.argoproj.io/sync-wave":"1"`: ordinary,
		`"note":"{\"helm.sh/hook\":\"x\"}"`:  ordinary,
		`"helm.sh/hook":"test-success"`:      "",
		`"helm.sh/hook":"preinstall"`:        "",
		`"helm.sh/hook":"Pre-Install, post-delete\n","other":1`:               "install/pre delete/post",
		`"argocd.argoproj.io/hook":"Skip","helm.sh/hook":"pre-install"`:       "",
		`"argocd.argoproj.io/hook":"PostSync","helm.sh/hook":"post-upgrade"`:  "install/healthy upgrade/healthy rollback/healthy",
		`"argocd.argoproj.io/hook":"PreDelete","helm.sh/hook":"pre-rollback"`: "delete/pre",
	} {
		m := manifest(annotations)
		a := hook.Of(m)
		var runs []string
		for _, event := range []hook.Event{hook.Install, hook.Upgrade, hook.Rollback, hook.Delete, hook.None} {
			for _, phase := range []hook.Phase{hook.Before, hook.During, hook.After, hook.Healthy, hook.Failure} {
				if a.RunsIn(event, phase) {
					runs = append(runs, fmt.Sprint(event, "/", phase))
				}
			}
		}
		got := strings.Join(runs, " ")
		if !a.IsHook() {
			got = ordinary
		}
		if got != want || (len(a.Warnings()) > 0) != (want == "") {
			t.Errorf("%s: got %q with the warnings %q, want %q", annotations, got, a.Warnings(), want)
		}
		if is := hook.Mentioned(m.Body) && hook.Is(m.Digest, func(events.Digest) *events.Manifest { return m }); is == (want == ordinary) {
			t.Errorf("%s: the manifest is misjudged", annotations)
		}
	}
}

func TestAWeightThatIsNoNumberIsNamed(t *testing.T) {
	a := hook.Of(manifest(`"helm.sh/hook":"pre-install","helm.sh/hook-weight":"first"`))
	if a.Weight() != 0 || len(a.Warnings()) != 1 {
		t.Errorf("the weight is %d, with the warnings %q", a.Weight(), a.Warnings())
	}
}
