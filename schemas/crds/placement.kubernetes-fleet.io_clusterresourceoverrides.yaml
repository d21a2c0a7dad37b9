---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourceoverrides.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourceOverride
    listKind: ClusterResourceOverrideList
    plural: clusterresourceoverrides
    singular: clusterresourceoverride
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterResourceOverride changes cluster-scoped objects for some clusters.
          One that names a Namespace also changes every placed object in it.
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
            description: Spec says which objects change, and how.
            properties:
              clusterResourceSelectors:
                description: ClusterResourceSelectors name the objects. Each needs
                  a name and takes no labelSelector.
                items:
                  description: 'ResourceSelector matches objects of one kind: by name,
                    by label, or all of them.'
                  properties:
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    kind:
                      description: Kind is the kind of object.
                      type: string
                    labelSelector:
                      description: LabelSelector matches objects by label. It excludes
                        name.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                    name:
                      description: Name matches one object. It excludes labelSelector.
                      type: string
                    selectionScope:
                      default: NamespaceWithResources
                      description: |-
                        SelectionScope says what comes along with a Namespace: all that is in it,
                        nothing, or what the placement's other selectors match in it.
                      enum:
                      - NamespaceWithResources
                      - NamespaceOnly
                      - NamespaceWithResourceSelectors
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - group
                  - kind
                  - version
                  type: object
                maxItems: 20
                minItems: 1
                type: array
              placement:
                description: |-
                  Placement limits the override to one placement. Without it, the override
                  applies in every placement that selects the object.
                properties:
                  name:
                    description: Name is the placement's name.
                    type: string
                  scope:
                    default: Cluster
                    description: |-
                      Scope is Cluster for a ClusterResourcePlacement, or Namespaced for a
                      ResourcePlacement in the override's namespace.
                    enum:
                    - Cluster
                    - Namespaced
                    type: string
                required:
                - name
                type: object
              policy:
                description: Policy holds the changes.
                properties:
                  overrideRules:
                    description: OverrideRules are applied in order, each to the clusters
                      that it matches.
                    items:
                      description: OverrideRule is one change for a set of clusters.
                      properties:
                        clusterSelector:
                          description: |-
                            ClusterSelector matches clusters by label. If it is absent, it matches none;
                            with an empty list of terms, it matches all.
                          properties:
                            clusterSelectorTerms:
                              description: ClusterSelectorTerms are alternatives.
                                An empty list matches every cluster.
                              items:
                                description: ClusterSelectorTerm matches the clusters
                                  that satisfy all of its parts.
                                properties:
                                  labelSelector:
                                    description: LabelSelector matches the labels
                                      of the MemberCluster.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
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
                                  propertySelector:
                                    description: PropertySelector matches the cluster's
                                      properties. Only a required term has one.
                                    properties:
                                      matchExpressions:
                                        description: MatchExpressions must all hold.
                                          A cluster that lacks a property fails its
                                          expression.
                                        items:
                                          description: PropertyRequirement compares
                                            one property with a quantity.
                                          properties:
                                            name:
                                              description: Name is the property, such
                                                as kubernetes-fleet.io/node-count.
                                              type: string
                                            operator:
                                              description: Operator is Gt, Ge, Lt,
                                                Le, Eq or Ne.
                                              type: string
                                            values:
                                              description: Values holds exactly one
                                                Kubernetes quantity.
                                              items:
                                                type: string
                                              maxItems: 1
                                              type: array
                                          required:
                                          - name
                                          - operator
                                          - values
                                          type: object
                                        maxItems: 100
                                        type: array
                                    required:
                                    - matchExpressions
                                    type: object
                                  propertySorter:
                                    description: PropertySorter scales the weight
                                      by a property. Only a preferred term has one.
                                    properties:
                                      name:
                                        description: Name is the property.
                                        type: string
                                      sortOrder:
                                        description: SortOrder is Ascending to prefer
                                          small values, or Descending to prefer large
                                          ones.
                                        type: string
                                    required:
                                    - name
                                    - sortOrder
                                    type: object
                                type: object
                              maxItems: 10
                              type: array
                          required:
                          - clusterSelectorTerms
                          type: object
                        jsonPatchOverrides:
                          description: JSONPatchOverrides are RFC 6902 operations,
                            applied in order.
                          items:
                            description: JSONPatch changes one field.
                            properties:
                              op:
                                description: Op is add, remove or replace.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              path:
                                description: |-
                                  Path is a JSON pointer. It cannot reach the object's type, its status, or
                                  metadata other than labels and annotations.
                                type: string
                              value:
                                description: |-
                                  Value is any JSON. In its text, ${MEMBER-CLUSTER-NAME} becomes the cluster's
                                  name and ${MEMBER-CLUSTER-LABEL-KEY-region} the value of its label "region".
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - op
                            - path
                            type: object
                          maxItems: 20
                          minItems: 1
                          type: array
                        overrideType:
                          default: JSONPatch
                          description: OverrideType is JSONPatch to change the object,
                            or Delete to keep it off the clusters.
                          enum:
                          - JSONPatch
                          - Delete
                          type: string
                      type: object
                    maxItems: 20
                    minItems: 1
                    type: array
                required:
                - overrideRules
                type: object
            required:
            - clusterResourceSelectors
            - policy
            type: object
            x-kubernetes-validations:
            - message: placement cannot be added, changed or removed
              rule: 'has(self.placement) ? has(oldSelf.placement) && self.placement
                == oldSelf.placement : !has(oldSelf.placement)'
        required:
        - spec
        type: object
    served: true
    storage: true
