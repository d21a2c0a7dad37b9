package events

import (
	"bytes"
	"cmp"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Tenancy says which of a placement's objects a member applies with a tenant's rights.
type Tenancy struct {
	// All is set for a tenant's own placement. In any other, it holds only for the objects that a tenant wrote.
	All bool `json:"all,omitempty"`
	// Roles names, for each namespace with such objects, the member's ClusterRole that gives those rights.
	Roles map[string]string `json:"roles"`
}

// RoleFor returns the ClusterRole with whose rights a manifest is applied, or "" for
// the agent's own. t may be nil. The bare Namespace that an administrator's Bundle
// brings to a tenant's placement is the agent's to make.
func (t *Tenancy) RoleFor(m *Manifest) string {
	if t == nil {
		t = &Tenancy{}
	}
	if !t.All && !TenantWritten(m.Body) || m.Ref().IsBareNamespace() {
		return ""
	}
	return cmp.Or(t.Roles[m.Key.Namespace()], pennant.DefaultMemberRole)
}

// TenantWritten reports whether the JSON of an object has the annotation pennant.AnnotationTenantWritten.
func TenantWritten(object []byte) bool {
	if !bytes.Contains(object, []byte(pennant.AnnotationTenantWritten)) {
		return false
	}
	var head struct {
		Metadata struct {
			Annotations map[string]any `json:"annotations"`
		} `json:"metadata"`
	}
	_ = utiljson.Unmarshal(object, &head) // No member takes an object that does not fit.
	return head.Metadata.Annotations[pennant.AnnotationTenantWritten] == "true"
}

// MarkTenantWritten gives a decoded object that annotation.
func MarkTenantWritten(object map[string]any) {
	for _, field := range []string{"metadata", "annotations"} {
		inner, isMap := object[field].(map[string]any)
		if !isMap {
			inner = map[string]any{}
			object[field] = inner
		}
		object = inner
	}
	object[pennant.AnnotationTenantWritten] = "true"
}
