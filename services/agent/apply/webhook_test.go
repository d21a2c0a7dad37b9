package apply

import "testing"

func TestOnlyAWebhookThatCoversItsOwnPodsWaits(t *testing.T) {
	for _, c := range []struct {
		group, resource string
		want            bool
	}{
		{"", "pods", true},
		{"", "*", true},
		{"*", "*/*", true},
		{"*", "replicasets", true},
		{"apps", "*", true},
		{"", "namespaces", false},
		{"cert-manager.io", "*/*", false},
		{"vault.example.com", "secrets", false},
	} {
		if got := (webhookRule{APIGroups: []string{c.group}, Resources: []string{c.resource}}).blocksBackends(); got != c.want {
			t.Errorf("%q in the group %q: got %v", c.resource, c.group, got)
		}
	}
}
