# The bundle "shop" on every production cluster, one cluster at a time.
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: shop
spec:
  resourceSelectors:
  - {group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: shop}
  policy:
    affinity:
      clusterAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          clusterSelectorTerms:
          - labelSelector:
              matchLabels: {env: prod}
  strategy:
    rollingUpdate: {maxUnavailable: 1}
    autoRollback: {progressDeadlineSeconds: 600}
