---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourcebindings.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourceBinding
    listKind: ClusterResourceBindingList
    plural: clusterresourcebindings
    shortNames:
    - crb
    singular: clusterresourcebinding
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="WorkSynchronized")].status
      name: WorkSynchronized
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: ResourcesApplied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: ResourceAvailable
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterResourceBinding shows a ClusterResourcePlacement on one
          cluster. It is read-only.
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
            description: BindingSpec says what a cluster should hold of a placement.
            properties:
              applyStrategy:
                description: ApplyStrategy is the placement's apply strategy.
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
                    description: HealthRules replace the built-in judgement of a kind's
                      health.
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
                          description: Failed, if set, is true when waiting will not
                            help. It is checked first.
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
                    description: IgnoreRules name fields that are set when an object
                      is created and then left to the member.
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
                          description: Name, if set, limits the rule to objects of
                            that name.
                          type: string
                        namespace:
                          description: Namespace, if set, limits the rule to one namespace.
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
              clusterDecision:
                description: ClusterDecision says why the cluster was picked.
                properties:
                  clusterName:
                    description: ClusterName is the cluster.
                    type: string
                  clusterScore:
                    description: ClusterScore is its score when it was picked.
                    properties:
                      affinityScore:
                        description: AffinityScore is the sum over the preferred terms.
                        format: int32
                        type: integer
                      priorityScore:
                        description: TopologySpreadScore is the sum over the spread
                          constraints, and is compared first.
                        format: int32
                        type: integer
                    required:
                    - affinityScore
                    - priorityScore
                    type: object
                  reason:
                    description: Reason explains the verdict.
                    type: string
                  selected:
                    description: Selected says whether it is picked.
                    type: boolean
                required:
                - clusterName
                - reason
                - selected
                type: object
              clusterResourceOverrideSnapshots:
                description: ClusterResourceOverrideSnapshots are the ClusterResourceOverrides
                  that shaped what was sent.
                items:
                  type: string
                type: array
              resourceOverrideSnapshots:
                description: ResourceOverrideSnapshots are the ResourceOverrides that
                  shaped what was sent.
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
              resourceSnapshotName:
                description: ResourceSnapshotName is the revision that the cluster
                  was sent.
                type: string
              schedulingPolicySnapshotName:
                description: SchedulingPolicySnapshotName is the policy in force.
                type: string
              state:
                description: State is Scheduled before anything is sent, then Bound,
                  and Unscheduled while removal is due.
                type: string
              targetCluster:
                description: TargetCluster is the cluster.
                type: string
            required:
            - clusterDecision
            - resourceSnapshotName
            - schedulingPolicySnapshotName
            - state
            - targetCluster
            type: object
          status:
            description: BindingStatus says how far a placement has come on one cluster.
            properties:
              conditions:
                description: Conditions has one condition for each step reached.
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
              diffedPlacements:
                description: DiffedPlacements lists objects that differ and that the
                  placement has not taken over.
                items:
                  description: DiffedPlacement is an object that differs on a cluster
                    and is not taken over.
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
                    observationTime:
                      description: ObservationTime is when the difference was last
                        seen to change.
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
                type: array
              driftedPlacements:
                description: DriftedPlacements lists objects that were changed on
                  the cluster.
                items:
                  description: DriftedPlacement is a placed object that was changed
                    on a cluster.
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
                      description: FirstDriftedObservedTime is when the drift began.
                      format: date-time
                      type: string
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
                    observationTime:
                      description: ObservationTime is when the drift was last seen
                        to change.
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
                type: array
              failedPlacements:
                description: FailedPlacements lists objects that are not applied or
                  not available.
                items:
                  description: FailedPlacement is an object that is not applied or
                    not available on a cluster.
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
                  - condition
                  - kind
                  - name
                  - version
                  type: object
                type: array
              mirroredStatuses:
                description: MirroredStatuses holds the status of each placed object,
                  when the placement mirrors to WorkAPI.
                items:
                  description: MirroredStatus is the status that an object has on
                    a cluster.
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
                    status:
                      description: Status is the object's own status field.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - kind
                  - name
                  - status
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
