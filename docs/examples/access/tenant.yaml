# The group "shop" may place its own applications, and sees nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenant
  labels:
    pennant.dev/hub-policy: "true"
rules:
  - apiGroups: ["", apps, batch, networking.k8s.io, placement.kubernetes-fleet.io]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [pennant.dev]
    resources: [bundles]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [pennant.dev]
    resources: [logs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenant
  namespace: shop
  labels:
    pennant.dev/hub-policy: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenant
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: shop
