package inventory

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/watch"
)

// Claim is what one placement wants of one object.
type Claim struct {
	Placement events.PlacementID
	Manifest  *events.Manifest
	Settings  *events.Settings
	// Role is the ClusterRole with whose rights a tenant's object is applied. It is empty for the agent's own rights.
	Role string
}

// NewClaim returns a claim with the rights that its manifest and settings call for.
func NewClaim(id events.PlacementID, m *events.Manifest, settings *events.Settings) Claim {
	c := Claim{Placement: id, Manifest: m, Settings: settings, Role: settings.Tenancy.RoleFor(m)}
	if c.byTenant() && c.Role == "" {
		// The agent makes the bare Namespace with its own rights, so the tenant's
		// strategy must not have it strip that Namespace's labels or delete one that it found.
		c.Settings = new(*settings)
		c.Settings.Apply.ComparisonOption, c.Settings.Apply.OwnAdopted = placement.PartialComparison, false
	}
	return c
}

func (c Claim) byTenant() bool {
	return c.Role != "" || c.Settings.Tenancy != nil && c.Settings.Tenancy.All
}

// Yields reports whether the claim is a tenant's and the other is the platform's, which then counts alone.
func (c Claim) Yields(other Claim) bool {
	return c.byTenant() && !other.byTenant() && !other.Observes()
}

// Observes reports whether the claim only compares.
func (c Claim) Observes() bool { return c.Settings.Apply.Type == placement.ReportDiff }

// Claims are in the order in which they were made.
type Claims []Claim

// Of returns a placement's claim.
func (cs Claims) Of(id events.PlacementID) (Claim, bool) {
	if i := cs.index(id); i >= 0 {
		return cs[i], true
	}
	return Claim{}, false
}

func (cs Claims) index(id events.PlacementID) int {
	return slices.IndexFunc(cs, func(c Claim) bool { return c.Placement == id })
}

// decides reports whether one of the claims has a say in what becomes of the object. A
// tenant's has none while the platform wants the object, whichever came first.
func (cs Claims) decides(c Claim) bool { return !c.Observes() && !slices.ContainsFunc(cs, c.Yields) }

// Rivals returns the claims to apply a manifest other than the owner's.
func (cs Claims) Rivals(owner events.PlacementID) (rivals Claims) {
	if held, ok := cs.Of(owner); ok {
		for _, c := range cs {
			if !c.Observes() && c.Manifest.Digest != held.Manifest.Digest {
				rivals = append(rivals, c)
			}
		}
	}
	return rivals
}

// HoldsSecrets reports whether a manifest has secret values. An override can put
// a sealed value into any kind. The hub opens it after taking the manifest's
// digest, so such a manifest no longer matches its digest.
func HoldsSecrets(m *events.Manifest) bool {
	return m.Key.GroupKind() == kube.SecretKind || events.Sum(m.Body) != m.Digest
}

// object is all that the agent knows about one key.
type object struct {
	key    events.Key
	claims Claims
	// generation counts changes to claims. The results of a turn that began before one are dropped.
	generation int
	record     Record
	// tokenAt is the edit of the inventory that stores record.Token.
	tokenAt uint64
	// applied is the manifest that record.Digest names, if it is known.
	applied *events.Manifest
	live    *watch.Object
	// syncWave is that of the manifest that was claimed last.
	syncWave int
	// answer is the hub's answer about the object. It serves one turn.
	answer Answer
	effort effort
}

// effort describes the turns that one generation of an object's claims has had.
type effort struct {
	generation int
	// tries counts the failed turns in a row.
	tries int
	// since is when the first turn began.
	since time.Time
}

// object returns what is known about a key, which it adds if need be.
func (inv *Inventory) object(key events.Key) *object {
	if inv.objects[key] == nil {
		inv.objects[key] = &object{key: key, live: inv.watches.Track(key)}
	}
	return inv.objects[key]
}

// discard drops an object that is neither claimed nor recorded, and reports whether it did.
func (inv *Inventory) discard(o *object) bool {
	if len(o.claims) > 0 || o.record.Owner != "" {
		return false
	}
	o.live.Untrack()
	inv.dropped(o.key)
	delete(inv.objects, o.key)
	delete(inv.retrying, o.key)
	return true
}

// elect settles the object's owner: the present one while it has a claim to
// decide, otherwise the first placement that has.
func (o *object) elect() {
	if c, ok := o.claims.Of(o.record.Owner); ok && o.claims.decides(c) {
		return
	}
	if i := slices.IndexFunc(o.claims, o.claims.decides); i >= 0 {
		o.record.Owner, o.record.Role = o.claims[i].Placement, o.claims[i].Role
		o.record.LetGo = o.record.LetGo && o.record.Role != ""
	}
}

// leaving reports whether the object is recorded and no longer wanted.
func (o *object) leaving() bool {
	return o.record.Owner != "" && o.claims.index(o.record.Owner) < 0
}

// wanted reports whether some placement is to apply the object.
func (o *object) wanted() bool {
	c, ok := o.claims.Of(o.record.Owner)
	return ok && !c.Observes()
}
