---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: tenants.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: Tenant
    listKind: TenantList
    plural: tenants
    singular: tenant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.memberRole
      name: Member-Role
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Tenant says where the ResourcePlacements of some namespaces may
          place, and with which rights.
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
            description: Spec names the namespaces and what they may use.
            properties:
              clusterSelector:
                description: |-
                  ClusterSelector matches by label the clusters that they may use. {} matches all.
                  A placement leaves a cluster that stops matching.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              memberRole:
                default: edit
                description: MemberRole is the ClusterRole on each member with whose
                  rights, in the object's namespace, the tenant's objects are applied.
                maxLength: 200
                pattern: ^[a-z0-9]([-a-z0-9.:]*[a-z0-9])?$
                type: string
              namespaces:
                description: Namespaces are the tenant's. A namespace belongs to at
                  most one Tenant.
                items:
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              sources:
                description: |-
                  Sources lists the URL prefixes from which their Bundles may fetch, within those that the hub allows.
                  Without the field they may use all of the hub's, and with an empty list none.
                items:
                  type: string
                maxItems: 100
                type: array
              stagedOnly:
                description: StagedOnly holds every placement of theirs whose strategy
                  type is not External, so that no change goes around a strategy's
                  approvals.
                type: boolean
            required:
            - clusterSelector
            - namespaces
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
