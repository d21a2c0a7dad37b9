---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourceoverridesnapshots.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourceOverrideSnapshot
    listKind: ClusterResourceOverrideSnapshotList
    plural: clusterresourceoverridesnapshots
    singular: clusterresourceoverridesnapshot
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterResourceOverrideSnapshot shows one version of a ClusterResourceOverride.
          It is read-only.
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
            description: OverrideSnapshotSpec is one version of an override.
            properties:
              overrideHash:
                description: OverrideHash identifies the spec.
                format: byte
                type: string
              overrideSpec:
                description: OverrideSpec is the override's spec.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - overrideHash
            - overrideSpec
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
