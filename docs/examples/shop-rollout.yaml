# Each change to the namespace shop goes to the canary, and to the other
# clusters once someone approves.
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterStagedUpdateStrategy
metadata:
  name: shop
spec:
  stages:
  - name: canary
    labelSelector:
      matchLabels: {ring: canary}
  - name: rest
    labelSelector:
      matchExpressions:
      - {key: ring, operator: NotIn, values: [canary]}
    beforeStageTasks:
    - {type: Approval}
  autoRollback:
    progressDeadlineSeconds: 600
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: shop
spec:
  resourceSelectors:
  - {group: "", version: v1, kind: Namespace, name: shop}
  strategy:
    type: External
    autoRun:
      strategyName: shop
