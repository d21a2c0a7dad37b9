package doctor

import (
	"time"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// judgeDamage reports the result of the latest background check.
func (v *survey) judgeDamage(f *Findings) {
	h := v.health
	if h == nil {
		f.Add("damage", OK, "the first check of the stored data has not ended yet")
		return
	}
	if !h.Damaged() {
		f.Add("damage", OK, "all stored data could be read %s ago", v.now.Sub(h.Checked).Round(time.Second))
	}
	if h.Log != nil {
		f.Add("damage", Failure, "%v; the state is intact, so run `pennant backup`, stop the hub and run `pennant repair`", h.Log)
	}
	if h.Vault != nil {
		f.Add("damage", Failure, "%v; stop the hub and run `pennant repair`", h.Vault)
	}
	remedy := "stop it, empty its folder and start it again"
	if len(h.Copies) > 1 {
		remedy = "run `pennant backup` now, and restore it to servers with empty folders"
	}
	for _, server := range state.SortedKeys(h.Copies) {
		if h.Log == nil {
			f.Add("damage", Failure, "NATS server %s lacks %s; %s", server, h.Copies[server], remedy)
		}
	}
	if len(h.LostValues) > 0 {
		names := make([]string, len(h.LostValues))
		for i, key := range h.LostValues {
			names[i] = string(key)
		}
		f.Add("damage", Failure, "secret values are lost in %s; apply each again", some(names))
	}
}
