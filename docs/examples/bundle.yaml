# An ingress controller from a chart in Git, with more replicas in production.
apiVersion: pennant.dev/v1alpha1
kind: ClusterBundle
metadata: {name: ingress}
spec:
  namespace: ingress
  source:
    git: {url: "https://git.example.com/platform", ref: main, path: charts/ingress}
  helm:
    values: {replicas: 1}
    clusterValues:
      - clusterSelector: {matchLabels: {env: prod}}
        values: {replicas: 3, host: "${MEMBER-CLUSTER-NAME}.example.com"}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: ingress}
spec:
  resourceSelectors:
    - {group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: ingress}
