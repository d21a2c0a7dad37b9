---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourceplacements.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourcePlacement
    listKind: ClusterResourcePlacementList
    plural: clusterresourceplacements
    shortNames:
    - crp
    singular: clusterresourceplacement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.generation
      name: Gen
      type: string
    - jsonPath: .spec.policy.placementType
      name: Type
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementScheduled")].status
      name: Scheduled
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementScheduled")].observedGeneration
      name: Scheduled-Gen
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementWorkSynchronized")].status
      name: Work-Synchronized
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementWorkSynchronized")].observedGeneration
      name: Work-Synchronized-Gen
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementAvailable")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="ClusterResourcePlacementAvailable")].observedGeneration
      name: Available-Gen
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterResourcePlacement places cluster-scoped objects, and namespaces with
          what is in them, on member clusters.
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
            description: Spec says what is placed, where and how.
            properties:
              dependencies:
                description: Dependencies adds what the selected workloads need. It
                  needs feature level 2.
                properties:
                  except:
                    description: |-
                      Except lists dependencies that the members provide themselves. They are neither
                      taken from the hub nor reported as missing. A resource selector can still take one.
                    items:
                      description: DependencyException names one dependency, or all
                        those of a kind.
                      properties:
                        kind:
                          description: Kind is the kind of object.
                          enum:
                          - ConfigMap
                          - Secret
                          - ServiceAccount
                          - PersistentVolumeClaim
                          - Service
                          - PodDisruptionBudget
                          - HorizontalPodAutoscaler
                          - VerticalPodAutoscaler
                          - ScaledObject
                          type: string
                        name:
                          description: Name is the object's name. Without one, every
                            object of the kind is meant.
                          type: string
                      required:
                      - kind
                      type: object
                    maxItems: 100
                    type: array
                  include:
                    description: |-
                      Include adds the ConfigMaps, Secrets, service accounts and volume claims that the
                      selected workloads name, and the Services, autoscalers and disruption budgets that
                      point at those workloads. They come only from namespaces that the placement selects,
                      or from a ResourcePlacement's own.
                    type: boolean
                required:
                - include
                type: object
              policy:
                description: Policy chooses the clusters. Without one, all are picked.
                properties:
                  affinity:
                    description: Affinity requires or prefers clusters by their labels
                      and properties.
                    properties:
                      clusterAffinity:
                        description: ClusterAffinity requires or prefers clusters.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: PreferredDuringSchedulingIgnoredDuringExecution
                              scores the clusters of a PickN placement.
                            items:
                              description: PreferredClusterSelector adds to the score
                                of the clusters that it matches.
                              properties:
                                preference:
                                  description: Preference says which clusters get
                                    the weight, and how much of it.
                                  properties:
                                    labelSelector:
                                      description: LabelSelector matches the labels
                                        of the MemberCluster.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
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
                                            A cluster that lacks a property fails
                                            its expression.
                                          items:
                                            description: PropertyRequirement compares
                                              one property with a quantity.
                                            properties:
                                              name:
                                                description: Name is the property,
                                                  such as kubernetes-fleet.io/node-count.
                                                type: string
                                              operator:
                                                description: Operator is Gt, Ge, Lt,
                                                  Le, Eq or Ne.
                                                type: string
                                              values:
                                                description: Values holds exactly
                                                  one Kubernetes quantity.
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
                                            small values, or Descending to prefer
                                            large ones.
                                          type: string
                                      required:
                                      - name
                                      - sortOrder
                                      type: object
                                  type: object
                                weight:
                                  description: Weight is the most that the term adds.
                                    A negative weight avoids clusters.
                                  format: int32
                                  maximum: 100
                                  minimum: -100
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            maxItems: 100
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: RequiredDuringSchedulingIgnoredDuringExecution
                              is what a cluster must match to be picked.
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
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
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
                                            A cluster that lacks a property fails
                                            its expression.
                                          items:
                                            description: PropertyRequirement compares
                                              one property with a quantity.
                                            properties:
                                              name:
                                                description: Name is the property,
                                                  such as kubernetes-fleet.io/node-count.
                                                type: string
                                              operator:
                                                description: Operator is Gt, Ge, Lt,
                                                  Le, Eq or Ne.
                                                type: string
                                              values:
                                                description: Values holds exactly
                                                  one Kubernetes quantity.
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
                                            small values, or Descending to prefer
                                            large ones.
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
                        type: object
                    type: object
                  clusterNames:
                    description: ClusterNames lists the clusters of a PickFixed placement.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                  failover:
                    description: |-
                      Failover replaces a lost cluster of a PickN placement, and moves its share of divided
                      replicas. Without it, a lost cluster keeps both. KubeFleet does not have this field.
                    properties:
                      afterSeconds:
                        description: |-
                          AfterSeconds is how long a cluster must have been lost. It is given up only
                          when another cluster can take its place.
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                    - afterSeconds
                    type: object
                  numberOfClusters:
                    description: NumberOfClusters is how many clusters a PickN placement
                      wants.
                    format: int32
                    minimum: 0
                    type: integer
                  placementType:
                    default: PickAll
                    description: PlacementType picks all clusters that fit, the best
                      N, or a fixed list. It cannot be changed.
                    enum:
                    - PickAll
                    - PickN
                    - PickFixed
                    type: string
                    x-kubernetes-validations:
                    - message: placementType cannot be changed
                      rule: self == oldSelf
                  rebalance:
                    description: |-
                      Rebalance picks and divides afresh when a cluster joins, or comes back after a
                      failover. KubeFleet does not have this field.
                    properties:
                      afterSeconds:
                        description: AfterSeconds is how long the cluster must have
                          been there without a break.
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                    - afterSeconds
                    type: object
                  replicas:
                    description: |-
                      Replicas divides each workload's replicas over the picked clusters. Without it, every
                      cluster gets the whole count. KubeFleet does not have this field.
                    properties:
                      division:
                        description: |-
                          Division is Weighted to follow the weights, Capacity to follow each cluster's
                          room, or Packed to use as few clusters as have the room.
                        enum:
                        - Weighted
                        - Capacity
                        - Packed
                        type: string
                      minPerCluster:
                        description: MinPerCluster is how many replicas each cluster
                          gets before the rest are divided.
                        format: int32
                        minimum: 0
                        type: integer
                      moveUnavailable:
                        description: MoveUnavailable moves replicas that stay unschedulable
                          or unhealthy on one cluster to others.
                        properties:
                          afterSeconds:
                            description: AfterSeconds is how long they must have been
                              unavailable. Leave pods the time to start.
                            format: int32
                            minimum: 1
                            type: integer
                        required:
                        - afterSeconds
                        type: object
                      weights:
                        description: |-
                          Weights are for Weighted. A cluster takes the largest weight that selects it, and
                          gets nothing if none does. Without weights, all clusters are equal.
                        items:
                          description: ClusterWeight gives some clusters a weight.
                          properties:
                            clusterSelector:
                              description: ClusterSelector matches the labels of the
                                MemberCluster. An empty one matches all.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                            weight:
                              description: Weight is that of each of the clusters.
                              format: int32
                              minimum: 0
                              type: integer
                          required:
                          - clusterSelector
                          - weight
                          type: object
                        maxItems: 100
                        type: array
                    required:
                    - division
                    type: object
                  tolerations:
                    description: Tolerations admit tainted clusters. They can be added,
                      but not changed or removed.
                    items:
                      description: Toleration admits clusters that have a matching
                        taint.
                      properties:
                        effect:
                          description: Effect is the taint's effect. An empty effect
                            matches all.
                          enum:
                          - NoSchedule
                          type: string
                        key:
                          description: Key is the taint's key. An empty key matches
                            all, and needs the operator Exists.
                          type: string
                        operator:
                          default: Equal
                          description: Operator is Equal to match the value too, or
                            Exists to match any value.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          description: Value is the taint's value, for the operator
                            Equal.
                          type: string
                      type: object
                    maxItems: 100
                    type: array
                  topologySpreadConstraints:
                    description: TopologySpreadConstraints balance a PickN placement
                      over groups of clusters.
                    items:
                      description: TopologySpreadConstraint balances picks over the
                        values of a cluster label.
                      properties:
                        maxSkew:
                          default: 1
                          description: MaxSkew is the most by which the picks of two
                            domains may differ.
                          format: int32
                          minimum: 1
                          type: integer
                        topologyKey:
                          description: TopologyKey is the label. Clusters with the
                            same value form a domain.
                          type: string
                        whenUnsatisfiable:
                          default: DoNotSchedule
                          description: |-
                            WhenUnsatisfiable is DoNotSchedule to leave the placement short rather than
                            pass maxSkew, or ScheduleAnyway to pass it as a last resort.
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 100
                    type: array
                  whenNoLongerMatching:
                    description: |-
                      WhenNoLongerMatching says what happens on a cluster whose labels stop matching
                      the required affinity: Stay, the default, or Leave. KubeFleet does not have this field.
                    enum:
                    - Stay
                    - Leave
                    type: string
                type: object
              resourceSelectors:
                description: ResourceSelectors choose the objects. An object is placed
                  if any of them matches.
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
                maxItems: 100
                minItems: 1
                type: array
              revisionHistoryLimit:
                default: 10
                description: RevisionHistoryLimit is how many revisions are kept to
                  return to, the newest included.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              statusReportingScope:
                default: ClusterScopeOnly
                description: |-
                  StatusReportingScope, when NamespaceAccessible, also shows the status of a
                  ClusterResourcePlacement inside the namespace that it selects.
                enum:
                - ClusterScopeOnly
                - NamespaceAccessible
                type: string
              strategy:
                description: Strategy says how changes reach the clusters.
                properties:
                  applyStrategy:
                    description: ApplyStrategy says how an agent writes objects and
                      treats those that exist.
                    properties:
                      allowCoOwnership:
                        description: AllowCoOwnership lets the agent manage an object
                          that has other owners.
                        type: boolean
                      comparisonOption:
                        default: PartialComparison
                        description: |-
                          ComparisonOption is PartialComparison to compare the fields that the hub
                          sets, or FullComparison to count added fields too.
                        enum:
                        - PartialComparison
                        - FullComparison
                        type: string
                      healthRules:
                        description: HealthRules replace the built-in judgement of
                          a kind's health.
                        items:
                          description: |-
                            HealthRule judges the objects of one kind with CEL expressions, in which
                            the variable "object" is the object as the member has it.
                          properties:
                            available:
                              description: Available is true when the object is ready
                                for use.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            failed:
                              description: Failed, if set, is true when waiting will
                                not help. It is checked first.
                              maxLength: 4096
                              type: string
                            group:
                              description: Group is the API group, empty for the core
                                group.
                              type: string
                            kind:
                              description: Kind is the kind of the objects.
                              minLength: 1
                              type: string
                          required:
                          - available
                          - kind
                          type: object
                        maxItems: 50
                        type: array
                      ignoreRules:
                        description: IgnoreRules name fields that are set when an
                          object is created and then left to the member.
                        items:
                          description: IgnoreRule names fields of one kind that never
                            count as a difference.
                          properties:
                            group:
                              description: Group is the API group, empty for the core
                                group.
                              type: string
                            kind:
                              description: Kind is the kind of the objects.
                              minLength: 1
                              type: string
                            name:
                              description: Name, if set, limits the rule to objects
                                of that name.
                              type: string
                            namespace:
                              description: Namespace, if set, limits the rule to one
                                namespace.
                              type: string
                            paths:
                              description: Paths are JSON pointers, in which the segment
                                * stands for every key or element.
                              items:
                                type: string
                              maxItems: 50
                              minItems: 1
                              type: array
                          required:
                          - kind
                          - paths
                          type: object
                        maxItems: 100
                        type: array
                      ownAdopted:
                        description: |-
                          OwnAdopted makes the objects that the placement has adopted Pennant's own, for
                          good: they are then pruned and recreated like those that it created.
                        type: boolean
                      serverSideApplyConfig:
                        description: ServerSideApplyConfig tunes the type ServerSideApply.
                        properties:
                          force:
                            description: Force takes over fields that another manager
                              has set.
                            type: boolean
                        type: object
                      type:
                        default: ClientSideApply
                        description: |-
                          Type is ClientSideApply to overwrite fields that others set, ServerSideApply
                          to fail on such a conflict, or ReportDiff to compare and write nothing.
                        enum:
                        - ClientSideApply
                        - ServerSideApply
                        - ReportDiff
                        type: string
                      whenToApply:
                        default: Always
                        description: WhenToApply is Always to undo drift, or IfNotDrifted
                          to report it and leave it.
                        enum:
                        - Always
                        - IfNotDrifted
                        type: string
                      whenToTakeOver:
                        default: Always
                        description: 'WhenToTakeOver says whether an object that exists
                          is adopted: Always, IfNoDiff or Never.'
                        enum:
                        - Always
                        - IfNoDiff
                        - Never
                        type: string
                    type: object
                  autoRollback:
                    description: AutoRollback returns clusters to the last good revision
                      when a rollout fails.
                    properties:
                      failureThreshold:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          FailureThreshold rolls back at once when that many updated clusters report
                          a failure. A percentage is of the placement's clusters, rounded up.
                        pattern: ^([1-9][0-9]*|([1-9][0-9]?|100)%)$
                        x-kubernetes-int-or-string: true
                      progressDeadlineSeconds:
                        default: 600
                        description: ProgressDeadlineSeconds is how long an updated
                          cluster may stay unavailable, or a metric gate breached.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  autoRun:
                    description: AutoRun starts a staged run for each change. It needs
                      the type External.
                    properties:
                      strategyName:
                        description: StrategyName is a staged update strategy of the
                          placement's own scope.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - strategyName
                    type: object
                  deleteStrategy:
                    description: DeleteStrategy says what happens to placed objects
                      when the placement is deleted.
                    properties:
                      propagationPolicy:
                        default: Delete
                        description: PropagationPolicy is Delete to remove the objects
                          from members, or Abandon to leave them.
                        enum:
                        - Delete
                        - Abandon
                        type: string
                    type: object
                  dependsOn:
                    description: DependsOn lists placements that must be available
                      on a cluster before this one is released there.
                    items:
                      description: Dependency names a placement that goes first.
                      properties:
                        name:
                          description: Name is the placement's name.
                          pattern: ^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$
                          type: string
                        scope:
                          description: |-
                            Scope is Cluster for a ClusterResourcePlacement, or Namespaced for a
                            ResourcePlacement in the same namespace. The default is this placement's own.
                          enum:
                          - Cluster
                          - Namespaced
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                  reportBackStrategy:
                    description: ReportBackStrategy copies the status of placed objects
                      to the hub.
                    properties:
                      destination:
                        description: |-
                          Destination is OriginalResource to show the status on the hub's own object,
                          which needs a placement on one cluster, or WorkAPI to show it on each binding.
                        enum:
                        - OriginalResource
                        - WorkAPI
                        type: string
                      type:
                        default: Disabled
                        description: Type is Mirror to copy the status, or Disabled.
                        enum:
                        - Disabled
                        - Mirror
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: Mirror needs a destination
                      rule: self.type != 'Mirror' || has(self.destination)
                  rollingUpdate:
                    description: RollingUpdate sets the pace of a RollingUpdate strategy.
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        default: 25%
                        description: MaxSurge is how many clusters beyond those wanted
                          may hold the objects while the placement moves.
                        pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        default: 25%
                        description: MaxUnavailable is how many clusters may be unavailable
                          during a rollout.
                        pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
                        x-kubernetes-int-or-string: true
                      minHealthySeconds:
                        description: MinHealthySeconds is how long replaced pods must
                          stay up before their cluster frees the budget. The default
                          is 30.
                        format: int32
                        minimum: 0
                        type: integer
                      unavailablePeriodSeconds:
                        default: 60
                        description: UnavailablePeriodSeconds is how long to wait
                          after applying objects whose health cannot be told.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  type:
                    default: RollingUpdate
                    description: |-
                      Type is RollingUpdate to roll out every change, or External to leave that
                      to staged update runs. External cannot be changed back.
                    enum:
                    - RollingUpdate
                    - External
                    type: string
                    x-kubernetes-validations:
                    - message: an External strategy cannot be changed to another type
                      rule: oldSelf != 'External' || self == 'External'
                type: object
            required:
            - resourceSelectors
            type: object
            x-kubernetes-validations:
            - message: statusReportingScope cannot be changed
              rule: self.statusReportingScope == oldSelf.statusReportingScope
            - message: NamespaceAccessible needs exactly one Namespace selector
              rule: self.statusReportingScope != 'NamespaceAccessible' || self.resourceSelectors.exists_one(s,
                s.kind == 'Namespace')
            - message: policy cannot be removed once it is set
              rule: has(self.policy) || !has(oldSelf.policy)
          status:
            description: Status says how far the placement has come.
            properties:
              clusterTotals:
                description: ClusterTotals counts all the clusters, listed or not.
                  KubeFleet does not have this field.
                properties:
                  available:
                    description: Available counts those where the newest revision
                      is available.
                    type: integer
                  differing:
                    description: Differing counts those where a ReportDiff placement
                      has found differences.
                    type: integer
                  failed:
                    description: Failed counts those where it failed.
                    type: integer
                  listed:
                    description: Listed counts those that placementStatuses describes.
                    type: integer
                  progressing:
                    description: Progressing counts those that wait for it or are
                      applying it.
                    type: integer
                  rolledBack:
                    description: RolledBack counts those that are available on an
                      earlier revision, after a rollback.
                    type: integer
                  selected:
                    description: Selected counts the clusters that the scheduler picked.
                    type: integer
                  stale:
                    description: Stale counts those that are silent, so that their
                      state is unknown.
                    type: integer
                required:
                - available
                - failed
                - listed
                - progressing
                - selected
                - stale
                type: object
              conditions:
                description: Conditions sum up each step over all the clusters.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedResourceIndex:
                description: ObservedResourceIndex is the index of the revision that
                  the status is about.
                type: string
              placementStatuses:
                description: PlacementStatuses describes a bounded number of clusters,
                  troubled ones first.
                items:
                  description: ClusterStatus says how far a placement has come on
                    one cluster.
                  properties:
                    applicableClusterResourceOverrides:
                      description: ApplicableClusterResourceOverrides names the snapshots
                        of the ClusterResourceOverrides that apply.
                      items:
                        type: string
                      type: array
                    applicableResourceOverrides:
                      description: ApplicableResourceOverrides names the snapshots
                        of the ResourceOverrides that apply.
                      items:
                        description: NamespacedName names an object in a namespace.
                        properties:
                          name:
                            description: Name is the object's name.
                            type: string
                          namespace:
                            description: Namespace is the object's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                      type: array
                    clusterName:
                      description: ClusterName is empty in an entry for a place that
                        no cluster could fill.
                      type: string
                    conditions:
                      description: Conditions has one condition for each step reached.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
                        properties:
                          lastTransitionTime:
                            description: |-
                              lastTransitionTime is the last time the condition transitioned from one status to another.
                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                            format: date-time
                            type: string
                          message:
                            description: |-
                              message is a human readable message indicating details about the transition.
                              This may be an empty string.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: |-
                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                              with respect to the current state of the instance.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: |-
                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                              Producers of specific condition types may define expected values and meanings for this field,
                              and whether the values are considered a guaranteed API.
                              The value should be a CamelCase string.
                              This field may not be empty.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: status of the condition, one of True, False,
                              Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: type of condition in CamelCase or in foo.example.com/CamelCase.
                            maxLength: 316
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    diffedPlacements:
                      description: DiffedPlacements lists objects that differ and
                        that the placement has not taken over.
                      items:
                        description: DiffedPlacement is an object that differs on
                          a cluster and is not taken over.
                        properties:
                          envelope:
                            description: Envelope is the envelope that holds the object,
                              if one does.
                            properties:
                              name:
                                description: Name is the envelope's name.
                                type: string
                              namespace:
                                description: Namespace is empty for a ClusterResourceEnvelope.
                                type: string
                              type:
                                description: Type is the envelope's kind.
                                enum:
                                - ClusterResourceEnvelope
                                - ResourceEnvelope
                                type: string
                            required:
                            - name
                            type: object
                          firstDiffedObservedTime:
                            description: FirstDiffedObservedTime is when the difference
                              was first seen.
                            format: date-time
                            type: string
                          group:
                            description: Group is the API group, empty for the core
                              group.
                            type: string
                          kind:
                            description: Kind is the kind of object.
                            type: string
                          name:
                            description: Name is the object's name.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped object.
                            type: string
                          observationTime:
                            description: ObservationTime is when the difference was
                              last seen to change.
                            format: date-time
                            type: string
                          observedDiffs:
                            description: ObservedDiffs lists the fields that differ.
                            items:
                              description: PatchDetail is one field that differs between
                                the hub and a cluster.
                              properties:
                                path:
                                  description: Path is a JSON pointer to the field.
                                  type: string
                                valueInHub:
                                  description: ValueInHub is absent if the hub's object
                                    lacks the field.
                                  type: string
                                valueInMember:
                                  description: ValueInMember is absent if the cluster's
                                    object lacks the field.
                                  type: string
                              required:
                              - path
                              type: object
                            type: array
                          targetClusterObservedGeneration:
                            description: TargetClusterObservedGeneration is the object's
                              generation on the cluster, if it exists there.
                            format: int64
                            type: integer
                          version:
                            description: Version is the API version.
                            type: string
                        required:
                        - firstDiffedObservedTime
                        - kind
                        - name
                        - observationTime
                        - version
                        type: object
                      maxItems: 100
                      type: array
                    driftedPlacements:
                      description: DriftedPlacements lists objects that were changed
                        on the cluster.
                      items:
                        description: DriftedPlacement is a placed object that was
                          changed on a cluster.
                        properties:
                          envelope:
                            description: Envelope is the envelope that holds the object,
                              if one does.
                            properties:
                              name:
                                description: Name is the envelope's name.
                                type: string
                              namespace:
                                description: Namespace is empty for a ClusterResourceEnvelope.
                                type: string
                              type:
                                description: Type is the envelope's kind.
                                enum:
                                - ClusterResourceEnvelope
                                - ResourceEnvelope
                                type: string
                            required:
                            - name
                            type: object
                          firstDriftedObservedTime:
                            description: FirstDriftedObservedTime is when the drift
                              began.
                            format: date-time
                            type: string
                          group:
                            description: Group is the API group, empty for the core
                              group.
                            type: string
                          kind:
                            description: Kind is the kind of object.
                            type: string
                          name:
                            description: Name is the object's name.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped object.
                            type: string
                          observationTime:
                            description: ObservationTime is when the drift was last
                              seen to change.
                            format: date-time
                            type: string
                          observedDrifts:
                            description: ObservedDrifts lists the fields that differ.
                            items:
                              description: PatchDetail is one field that differs between
                                the hub and a cluster.
                              properties:
                                path:
                                  description: Path is a JSON pointer to the field.
                                  type: string
                                valueInHub:
                                  description: ValueInHub is absent if the hub's object
                                    lacks the field.
                                  type: string
                                valueInMember:
                                  description: ValueInMember is absent if the cluster's
                                    object lacks the field.
                                  type: string
                              required:
                              - path
                              type: object
                            type: array
                          targetClusterObservedGeneration:
                            description: TargetClusterObservedGeneration is the object's
                              generation on the cluster.
                            format: int64
                            type: integer
                          version:
                            description: Version is the API version.
                            type: string
                        required:
                        - firstDriftedObservedTime
                        - kind
                        - name
                        - observationTime
                        - targetClusterObservedGeneration
                        - version
                        type: object
                      maxItems: 100
                      type: array
                    failedPlacements:
                      description: FailedPlacements lists objects that are not applied
                        or not available.
                      items:
                        description: FailedPlacement is an object that is not applied
                          or not available on a cluster.
                        properties:
                          condition:
                            description: Condition is the object's Applied or Available
                              condition, whichever is False.
                            properties:
                              lastTransitionTime:
                                description: |-
                                  lastTransitionTime is the last time the condition transitioned from one status to another.
                                  This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                format: date-time
                                type: string
                              message:
                                description: |-
                                  message is a human readable message indicating details about the transition.
                                  This may be an empty string.
                                maxLength: 32768
                                type: string
                              observedGeneration:
                                description: |-
                                  observedGeneration represents the .metadata.generation that the condition was set based upon.
                                  For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                  with respect to the current state of the instance.
                                format: int64
                                minimum: 0
                                type: integer
                              reason:
                                description: |-
                                  reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                  Producers of specific condition types may define expected values and meanings for this field,
                                  and whether the values are considered a guaranteed API.
                                  The value should be a CamelCase string.
                                  This field may not be empty.
                                maxLength: 1024
                                minLength: 1
                                pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                type: string
                              status:
                                description: status of the condition, one of True,
                                  False, Unknown.
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: type of condition in CamelCase or in
                                  foo.example.com/CamelCase.
                                maxLength: 316
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                type: string
                            required:
                            - lastTransitionTime
                            - message
                            - reason
                            - status
                            - type
                            type: object
                          envelope:
                            description: Envelope is the envelope that holds the object,
                              if one does.
                            properties:
                              name:
                                description: Name is the envelope's name.
                                type: string
                              namespace:
                                description: Namespace is empty for a ClusterResourceEnvelope.
                                type: string
                              type:
                                description: Type is the envelope's kind.
                                enum:
                                - ClusterResourceEnvelope
                                - ResourceEnvelope
                                type: string
                            required:
                            - name
                            type: object
                          group:
                            description: Group is the API group, empty for the core
                              group.
                            type: string
                          kind:
                            description: Kind is the kind of object.
                            type: string
                          name:
                            description: Name is the object's name.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped object.
                            type: string
                          version:
                            description: Version is the API version.
                            type: string
                        required:
                        - condition
                        - kind
                        - name
                        - version
                        type: object
                      maxItems: 100
                      type: array
                    observedResourceIndex:
                      description: ObservedResourceIndex is the index of the revision
                        that the entry is about.
                      type: string
                  type: object
                type: array
              selectedResources:
                description: SelectedResources lists the selected objects. An envelope
                  is listed, its contents are not.
                items:
                  description: ResourceIdentifier names a placed object.
                  properties:
                    envelope:
                      description: Envelope is the envelope that holds the object,
                        if one does.
                      properties:
                        name:
                          description: Name is the envelope's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a ClusterResourceEnvelope.
                          type: string
                        type:
                          description: Type is the envelope's kind.
                          enum:
                          - ClusterResourceEnvelope
                          - ResourceEnvelope
                          type: string
                      required:
                      - name
                      type: object
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    kind:
                      description: Kind is the kind of object.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - kind
                  - name
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
