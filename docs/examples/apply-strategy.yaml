# The namespace "billing" on every cluster. Changes made on a member are
# reported and left in place, except to one field that is the member's to set.
apiVersion: v1
kind: Namespace
metadata:
  name: billing
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: billing
data:
  logLevel: info
  maintenance: "off"
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: billing
spec:
  resourceSelectors:
  - {group: "", version: v1, kind: Namespace, name: billing}
  strategy:
    applyStrategy:
      whenToApply: IfNotDrifted
      ignoreRules:
      - kind: ConfigMap
        name: settings
        paths: [/data/maintenance]
      healthRules:
      - group: db.example.com
        kind: Database
        available: object.status.phase == "Running"
        failed: object.status.phase == "Error"
