# The user "prometheus" may scrape the hub, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metrics
  labels:
    pennant.dev/hub-policy: "true"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metrics
  labels:
    pennant.dev/hub-policy: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: metrics
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: prometheus
