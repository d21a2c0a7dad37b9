# Goes with placement.yaml. Each cluster learns its zone, and gold ones log more.
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourceOverride
metadata:
  name: settings
  namespace: checkout
spec:
  placement:
    name: checkout
  resourceSelectors:
  - {group: "", version: v1, kind: ConfigMap, name: settings}
  policy:
    overrideRules:
    - clusterSelector:
        clusterSelectorTerms: []
      jsonPatchOverrides:
      - {op: add, path: /data/zone, value: "${MEMBER-CLUSTER-LABEL-KEY-zone}"}
    - clusterSelector:
        clusterSelectorTerms:
        - labelSelector:
            matchLabels: {tier: gold}
      jsonPatchOverrides:
      - {op: replace, path: /data/logLevel, value: debug}
