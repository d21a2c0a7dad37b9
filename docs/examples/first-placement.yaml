apiVersion: v1
kind: Namespace
metadata:
  name: hello
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hello
  namespace: hello
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
  namespace: hello
data:
  text: hello
---
# Each cluster gets its own text.
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourceOverride
metadata:
  name: greeting
  namespace: hello
spec:
  resourceSelectors:
    - {group: "", version: v1, kind: ConfigMap, name: greeting}
  policy:
    overrideRules:
      - clusterSelector:
          clusterSelectorTerms: []
        jsonPatchOverrides:
          - {op: replace, path: /data/text, value: "hello from ${MEMBER-CLUSTER-NAME}"}
---
# The namespace and all in it go to every cluster labelled env=prod.
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata:
  name: hello
spec:
  resourceSelectors:
    - {group: "", version: v1, kind: Namespace, name: hello}
  policy:
    placementType: PickAll
    affinity:
      clusterAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          clusterSelectorTerms:
            - labelSelector:
                matchLabels: {env: prod}
