package validate

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/schemas/cluster"
)

func init() { register(memberCluster, cluster.Group, cluster.KindMemberCluster) }

func memberCluster(r *report, _, member *cluster.MemberCluster) {
	path := specPath.Child("taints")
	for i, taint := range member.Spec.Taints {
		r.invalid(path.Index(i).Child("key"), taint.Key, validation.IsQualifiedName(taint.Key))
		r.invalid(path.Index(i).Child("value"), taint.Value, validation.IsValidLabelValue(taint.Value))
	}
	unique(r, path, member.Spec.Taints)
}
