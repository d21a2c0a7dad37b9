package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
)

// tells waits until the agent's word on an object, as Go prints it, has a text.
func (m *member) tells(key, text string) {
	m.t.Helper()
	m.Eventually(func() error {
		if got := fmt.Sprintf("%+v", m.Copy(events.Key(m.expand(key)))); !strings.Contains(got, text) {
			return fmt.Errorf("the copy of %s is %s, which lacks %s", key, got, text)
		}
		return nil
	})
}

const webKey, widgetKey = "Deployment.apps/NS/web", "Widget.NS.example.com/NS/w"

func TestTheAgentTellsOfItsCopies(t *testing.T) {
	m := start(t)
	m.assign("", deployment("replicas: 2,", "image: one"), configMap("c", "a: b"))
	m.tells(webKey, "Health:2 Behind:true Pods:{Wanted:2 All:0")
	m.markReady()
	m.tells(webKey, "Health:0 Behind:false Pods:{Wanted:2 All:2 Updated:2 Ready:2 Available:2} Stuck:false JSON: ")
	m.tells("ConfigMap/NS/c", none)

	// The pods of the version before are still counted while the next cannot be applied.
	m.assign("", deployment("replicas: -1,", "image: one"))
	m.tells(webKey, "Health:3 Behind:false Pods:{Wanted:2 All:2")
	m.assign("", configMap("c", "a: b"))
	m.tells(webKey, none)
}

func TestACopyGivesNothingAway(t *testing.T) {
	m := start(t)
	m.place("", crd(anySchema))
	m.post(widgets, "stranger", widget("{}"))
	m.patch(widgets+"w/status", "controller", `status: {note: private, count: 1, conditions: [{type: Ready, status: "True", message: private}]}`)
	m.assign("whenToTakeOver: Never", crd(anySchema), widget("{}"))
	m.tells(widgetKey, "Health:3 Behind:false Pods:{Wanted:0 All:0 Updated:0 Ready:0 Available:0} Stuck:false JSON: ")

	m.assign("", crd(anySchema), widget("{}"))
	m.tells(widgetKey, `"note":"private"`)

	// A manifest in which the link has opened a sealed value no longer matches its digest.
	opened := m.manifests(crd(anySchema), widget("{password: private}"))
	opened[1].Digest = events.Sum([]byte("sealed"))
	m.Send(m.Assignment("p", events.Settings{}, opened))
	m.tells(widgetKey, `JSON:{"conditions":[{"status":"True","type":"Ready"}],"count":1}`)
}
