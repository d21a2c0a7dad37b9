# The namespace "checkout" on two production clusters in different zones,
# with a stand-in for a cluster that stays silent for five minutes.
apiVersion: v1
kind: Namespace
metadata:
  name: checkout
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: checkout
data:
  logLevel: info
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: checkout
spec:
  resourceSelectors:
  - {group: "", version: v1, kind: Namespace, name: checkout}
  policy:
    placementType: PickN
    numberOfClusters: 2
    affinity:
      clusterAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          clusterSelectorTerms:
          - labelSelector:
              matchLabels: {env: prod}
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 50
          preference:
            labelSelector:
              matchLabels: {tier: gold}
    topologySpreadConstraints:
    - topologyKey: zone
    failover:
      afterSeconds: 300
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacementDisruptionBudget
metadata:
  name: checkout
spec:
  maxUnavailable: 1
