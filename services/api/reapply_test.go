package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
)

func TestARepeatedApplyIsUnchangedOnlyWhileAllElseIs(t *testing.T) {
	p := startHub(t).publisher(t, "admin")
	mine := configMap("default", "again", "mine")
	for _, want := range []events.Action{events.Created, events.Unchanged, events.Unchanged} {
		expectActions(t, p.publish(t, mine, namespace("again")), want, want)
	}
	must(p.apply(t, configMap("default", "again", "theirs")))(t)
	expectActions(t, p.publish(t, mine), events.Configured)
	if got := p.placed("ConfigMap/default/again"); !strings.Contains(got, "mine") {
		t.Errorf("placed as %s", got)
	}
	if answer := p.publisher(t, "guest").publish(t, namespace("again")); len(answer.Errors) != 1 || answer.Errors[0].Code != http.StatusForbidden {
		t.Errorf("a user without the right gets %+v", answer)
	}
}
