# The group "shop" places its own applications on the clusters labelled team=shop.
apiVersion: pennant.dev/v1alpha1
kind: Tenant
metadata:
  name: shop
spec:
  namespaces: [shop]
  clusterSelector:
    matchLabels: {team: shop}
---
# The Namespace and its quota are the platform's, and so is the placement that carries them.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: platform
  namespace: shop
spec:
  hard:
    pods: "50"
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: shop-namespace
spec:
  resourceSelectors:
    - {group: "", version: v1, kind: Namespace, name: shop, selectionScope: NamespaceWithResourceSelectors}
    - {group: "", version: v1, kind: ResourceQuota, name: platform}
  policy:
    affinity:
      clusterAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          clusterSelectorTerms:
            - labelSelector:
                matchLabels: {team: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: developers
  namespace: shop
  labels:
    pennant.dev/hub-policy: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pennant:developer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: approvers
  namespace: shop
  labels:
    pennant.dev/hub-policy: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pennant:approver"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-leads}
