package inventory

import "slices"

// GiveWay has each claim to a bare Namespace take the manifest of the first claim
// that says more. A bundle brings a bare Namespace only so that it exists, which
// must not conflict with the placement that gives it labels.
func (cs Claims) GiveWay() {
	bare := func(c Claim) bool { return c.Manifest.Ref().IsBareNamespace() }
	fuller := slices.IndexFunc(cs, func(c Claim) bool { return !c.Observes() && !bare(c) })
	for i, c := range cs {
		if fuller >= 0 && !c.Observes() && bare(c) {
			cs[i].Manifest = cs[fuller].Manifest
		}
	}
}
