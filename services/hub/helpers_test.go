package hub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pennant runs the command line, and returns all that it printed.
func pennant(t *testing.T, stdin string, args ...string) (string, error) {
	var out strings.Builder
	if code := cli.Main(t.Context(), args, strings.NewReader(stdin), &out, &out); code != 0 {
		return out.String(), fmt.Errorf("pennant %s: exit code %d: %s", strings.Join(args, " "), code, out.String())
	}
	return out.String(), nil
}

func asAdmin(t *testing.T, h *hubtest.Hub, stdin string, args ...string) (string, error) {
	return pennant(t, stdin, append(args, "--kubeconfig", h.Kubeconfig)...)
}

func lacking(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("no %q in:\n%s", want, text)
		}
	}
	return nil
}

// fails runs a command that must fail with the given words.
func fails(t *testing.T, why string, args ...string) {
	t.Helper()
	if _, err := pennant(t, "", args...); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("pennant %s gave %v; want a failure with %q", strings.Join(args, " "), err, why)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(50 * time.Millisecond)
	}
	check(t, err)
}

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: swordfish}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}
`
