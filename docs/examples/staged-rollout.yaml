# Every change to the namespace goes to the clusters labelled env=canary first,
# soaks there, and waits for an approval before it reaches the others.
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release
  namespace: storefront
data:
  version: "1"
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterStagedUpdateStrategy
metadata:
  name: canary-first
spec:
  stages:
  - name: canary
    labelSelector:
      matchLabels: {env: canary}
    afterStageTasks:
    - {type: TimedWait, waitTime: 3s}
  - name: prod
    labelSelector:
      matchExpressions:
      - {key: env, operator: NotIn, values: [canary]}
    maxConcurrency: 50%
    beforeStageTasks:
    - {type: Approval}
  # These times suit a demonstration. Real workloads need minutes.
  autoRollback:
    progressDeadlineSeconds: 15
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: storefront
spec:
  resourceSelectors:
  - {group: "", version: v1, kind: Namespace, name: storefront}
  strategy:
    type: External
    autoRun:
      strategyName: canary-first
