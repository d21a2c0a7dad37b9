package prober

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// These are the answers that a real Prometheus is hard to bring to give. The
// e2e module runs gates against a real one.
func TestOnlyACompleteAnswerPasses(t *testing.T) {
	vector := func(more string, values ...string) string {
		var samples []string
		for i, value := range values {
			samples = append(samples, fmt.Sprintf(`{"metric":{"pod":"p%d"},"value":[1,%q]}`, i, value))
		}
		return `{"status":"success",` + more + `"data":{"resultType":"vector","result":[` + strings.Join(samples, ",") + `]}}`
	}
	answers := map[string]string{
		"good": vector("", "0", "0.5"), "one bad": vector("", "0", "NaN", "2"), "nan": vector("", "0", "NaN"), "none": vector(""),
		"partial": vector(`"warnings":["a store is down"],`, "0"), "huge": vector("", strings.Repeat("0", maxAnswer)), "html": "<html>",
		"range": `{"status":"success","data":{"resultType":"matrix","result":[]}}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.FormValue("query"); query == "moved" {
			http.Redirect(w, r, "/elsewhere?query=good", http.StatusFound)
		} else {
			_, _ = w.Write([]byte(answers[query]))
		}
	}))
	defer server.Close()
	servers, err := NewServers([]string{"main=" + server.URL})
	if err != nil {
		t.Fatal(err)
	}
	check := func(name, query, want string) {
		t.Helper()
		verdict, message := servers.Measure(t.Context(), pennant.MetricGate{Server: name, Query: query, Condition: "<= 0.5"})
		if got := string(verdict) + ": " + message; !strings.HasPrefix(got, want) || strings.Contains(got, "127.0.0.1") {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	check("main", "good", string(events.MetricPassed))
	check("main", "one bad", `Breached: 2 is not <= 0.5 for {pod="p2"}`)
	check("main", "nan", "Unknown: the value is not a number")
	check("main", "none", "Unknown: the query gave no data")
	check("main", "partial", "Unknown: main warned: a store is down")
	check("main", "huge", "Unknown: the answer is larger than 8 MiB")
	check("main", "html", "Unknown: main answered")
	check("main", "moved", "Unknown: main answered")
	check("main", "range", "Unknown: the query must give a scalar or an instant vector")
	check("other", "good", "Unknown: the hub has no metrics server named other")
	server.Close()
	check("main", "good", "Unknown: main cannot be reached")
}

func TestBadSettingsAreRefusedWithoutRepeatingThem(t *testing.T) {
	for _, settings := range [][]string{{"http://me:secret@host"}, {"main"}, {"main=ftp://me:secret@host"}, {"a=http://host", "a=http://host"}} {
		if _, err := NewServers(settings); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", settings, err)
		}
	}
}
