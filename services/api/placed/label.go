package placed

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// checkPolicyLabel refuses HubPolicyLabel where it would neither grant anything nor keep the object
// on the hub, as its author expects. The object is wrapped if an envelope or a bundle holds it.
func checkPolicyLabel(obj *unstructured.Unstructured, wrapped bool) error {
	value, labelled := child(obj.Object, "metadata", "labels")[HubPolicyLabel]
	switch {
	case !labelled || value == "false":
		return nil
	case obj.GroupVersionKind().Group != rbacv1.GroupName:
		return fmt.Errorf("the label %s does nothing on a %s, only on roles and their bindings; remove it", HubPolicyLabel, obj.GetKind())
	case wrapped:
		return fmt.Errorf("the label %s does nothing inside an envelope or a bundle; apply the %s itself", HubPolicyLabel, obj.GetKind())
	case value != "true":
		return fmt.Errorf(`the label %s must be "true" or "false"`, HubPolicyLabel)
	}
	return nil
}
