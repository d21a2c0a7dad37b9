apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterStagedUpdateStrategy
metadata:
  name: careful
spec:
  minHealthySeconds: 1
  stages:
    - name: canary
      labelSelector:
        matchLabels: {env: canary}
    - name: prod
      labelSelector:
        matchLabels: {env: prod}
      maxConcurrency: 100%
      beforeStageTasks:
        - type: Approval
  autoRollback:
    progressDeadlineSeconds: 20
    failureThreshold: 1
