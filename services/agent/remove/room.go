package remove

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Kubernetes has no reason codes for a lack of room, only these wordings.
var (
	quotaText     = regexp.MustCompile(`exceeded quota: `)
	allocatedText = regexp.MustCompile(`provided (port|IP) is already allocated`)
	// takenText is how admission says that another object has the same host, path or role.
	takenText = regexp.MustCompile(`(?i)(denied|forbidden).*(already|conflicts? with|duplicate)`)
	limitText = regexp.MustCompile(`is forbidden: .*(usage|ratio) per (Container|Pod|PersistentVolumeClaim)`)
	// wordText matches a name, with its namespace if that is given, a port or an address.
	wordText = regexp.MustCompile(`\w([\w./:-]*\w)?`)
)

// makesRoom reports whether an object that is no longer wanted must go before
// the rest of the revision can be applied. In doubt it says no: the revision
// then fails with the member's error, and what ran before still runs.
func makesRoom(key events.Key, live *kube.Object, unapplied []inventory.Unapplied) bool {
	var failures []inventory.Unapplied
	for _, u := range unapplied {
		if u.Result == nil {
			return false
		}
		if u.Result.State == result.NotApplied {
			failures = append(failures, u)
		}
	}
	if len(failures) == 0 {
		// A new webhook waits for its backend, whose pods the old one may be refusing.
		return wave.OfRemoval(key) == wave.RemoveWebhooks
	}
	if slices.ContainsFunc(failures, func(u inventory.Unapplied) bool { return refuses(key, live, u) }) {
		return true
	}
	// Giving up an object that works is of use only if room is all that the revision lacks.
	for _, u := range failures {
		if text := u.Result.Message; !quotaText.MatchString(text) && !allocatedText.MatchString(text) && !takenText.MatchString(text) {
			return false
		}
	}
	return slices.ContainsFunc(failures, func(u inventory.Unapplied) bool { return occupies(key, live, u) })
}

// refuses reports whether live is the webhook, policy, quota or limit that refused an object.
func refuses(key events.Key, live *kube.Object, u inventory.Unapplied) bool {
	text, near := u.Result.Message, u.Key.Namespace() == key.Namespace()
	switch {
	case key.GroupKind() == "ResourceQuota":
		return near && regexp.MustCompile(`(exceeded|failed) quota: `+regexp.QuoteMeta(key.Name())+`([^\w.-]|$)`).MatchString(text)
	case key.GroupKind() == "LimitRange":
		return near && limitText.MatchString(text)
	case wave.OfRemoval(key) != wave.RemoveWebhooks:
		return false
	}
	webhooks, _ := live.Object["webhooks"].([]any)
	return strings.Contains(text, "with binding '"+key.Name()+"'") || slices.ContainsFunc(webhooks, func(webhook any) bool {
		return strings.Contains(text, fmt.Sprintf("webhook %q", fields.Path{"name"}.In(webhook)))
	})
}

// occupies reports whether live has what an object of the same kind was refused.
func occupies(key events.Key, live *kube.Object, u inventory.Unapplied) bool {
	if u.Key.GroupKind() != key.GroupKind() {
		return false
	}
	text := u.Result.Message
	words := wordText.FindAllString(text, -1)
	switch {
	case quotaText.MatchString(text):
		exposed := strings.Contains(text, "services.loadbalancers") || strings.Contains(text, "services.nodeports")
		return u.Key.Namespace() == key.Namespace() && (!exposed || fields.Path{"spec", "type"}.In(live.Object) != "ClusterIP")
	case allocatedText.MatchString(text):
		return slices.ContainsFunc(allocations(live), func(value string) bool { return slices.Contains(words, value) })
	case key.Namespace() != "":
		return slices.Contains(words, key.Namespace()+"/"+key.Name())
	}
	return slices.Contains(words, key.Name())
}

// allocations lists the node ports and cluster addresses of a Service.
func allocations(service *kube.Object) (texts []string) {
	spec, _ := service.Object["spec"].(fields.Map)
	addresses, _ := spec["clusterIPs"].([]any)
	values := append([]any{spec["healthCheckNodePort"]}, addresses...)
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		values = append(values, fields.Path{"nodePort"}.In(port))
	}
	for _, value := range values {
		if value != nil {
			texts = append(texts, fmt.Sprint(value))
		}
	}
	return texts
}
