---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourceplacementdisruptionbudgets.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourcePlacementDisruptionBudget
    listKind: ClusterResourcePlacementDisruptionBudgetList
    plural: clusterresourceplacementdisruptionbudgets
    shortNames:
    - crpdb
    singular: clusterresourceplacementdisruptionbudget
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterResourcePlacementDisruptionBudget limits evictions of the
          ClusterResourcePlacement that has the same name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec holds the limit.
            properties:
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: MaxUnavailable is how many clusters may be unavailable
                  after an eviction. It is for PickN.
                pattern: ^([0-9]{1,2}|100)%$
                x-kubernetes-int-or-string: true
              minAvailable:
                anyOf:
                - type: integer
                - type: string
                description: MinAvailable is how many clusters must be available after
                  an eviction. For PickAll it is an integer.
                pattern: ^([0-9]{1,2}|100)%$
                x-kubernetes-int-or-string: true
            type: object
            x-kubernetes-validations:
            - message: set maxUnavailable or minAvailable, not both
              rule: '!has(self.maxUnavailable) || !has(self.minAvailable)'
        required:
        - spec
        type: object
    served: true
    storage: true
