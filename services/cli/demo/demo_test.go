package demo_test

import (
	"bufio"
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/events/eventtest"
	"github.com/pennant-fleet/pennant/services/cli"
)

func TestTheDemoShowsEachStepAndStaysUp(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	dir, exit := t.TempDir(), make(chan int, 1)
	output, printed := io.Pipe()
	go func() {
		exit <- cli.Main(ctx, []string{"demo", "--data", dir}, nil, printed, printed)
		_ = printed.Close()
	}()
	var text strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		text.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "us.kubeconfig") {
			checkEvents(t, filepath.Join(dir, "hub", "admin.kubeconfig"))
			stop()
		}
	}
	rest := text.String()
	for _, want := range []string{
		"stand-in", "eu       example.com/shop:1.0  2 ready  EUR", "us       example.com/shop:1.1  2 ready  USD",
		"+ GOLD", "us       example.com/shop:1.1  2 ready  USD", "waits for approval", "approved by admin",
		"rolled back to 2", "canary   example.com/shop:1.2  2 ready", "nothing would move", "http://127.0.0.1:", "export KUBECONFIG=",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, text.String())
		}
	}
	if code := <-exit; code != 0 {
		t.Errorf("the demo ended with %d:\n%s", code, text.String())
	}
}

// checkEvents holds each event against its schema and the CloudEvents SDK.
func checkEvents(t *testing.T, kubeconfig string) {
	client, err := events.Connect(t.Context(), kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	sources := map[string]bool{}
	for e, err := range client.Replay(t.Context(), events.ReplayOptions{}) {
		if err == nil {
			sources[e.Source], err = true, eventtest.Check(e)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, service := range []string{"api", "selector", "scheduler", "override", "rollout", "drift", "members"} {
		if !sources[service] {
			t.Errorf("no event came from %s", service)
		}
	}
}
