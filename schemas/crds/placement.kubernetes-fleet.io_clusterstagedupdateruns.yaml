---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterstagedupdateruns.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterStagedUpdateRun
    listKind: ClusterStagedUpdateRunList
    plural: clusterstagedupdateruns
    shortNames:
    - csur
    singular: clusterstagedupdaterun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementName
      name: Placement
      type: string
    - jsonPath: .spec.resourceSnapshotIndex
      name: Resource-Snapshot-Index
      type: string
    - jsonPath: .status.policySnapshotIndexUsed
      name: Policy-Snapshot-Index
      type: string
    - jsonPath: .status.conditions[?(@.type=="Initialized")].status
      name: Initialized
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].status
      name: Succeeded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.stagedRolloutStrategyName
      name: Strategy
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterStagedUpdateRun takes one revision of a ClusterResourcePlacement
          through the stages of a strategy.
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
            description: Spec names the placement, the strategy and the revision.
            properties:
              placementName:
                description: PlacementName is a placement of the same scope whose
                  strategy is External.
                maxLength: 255
                type: string
              resourceSnapshotIndex:
                description: ResourceSnapshotIndex is a retained revision. Without
                  it the run takes the newest.
                type: string
              stagedRolloutStrategyName:
                description: StagedRolloutStrategyName is a strategy of the same scope.
                type: string
              state:
                default: Initialize
                description: State is Initialize to prepare the run, Run to carry
                  it out, or Stop to start no more clusters.
                enum:
                - Initialize
                - Run
                - Stop
                type: string
            required:
            - placementName
            - stagedRolloutStrategyName
            type: object
          status:
            description: Status says how far the run has come.
            properties:
              appliedStrategy:
                description: AppliedStrategy is the placement's apply strategy when
                  the run last moved.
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
              conditions:
                description: Conditions are Initialized, Progressing and Succeeded.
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
              deletionStageStatus:
                description: DeletionStageStatus is the stage that withdraws from
                  clusters that are no longer scheduled.
                properties:
                  afterStageTaskStatus:
                    description: AfterStageTaskStatus has an entry for each task after
                      the stage.
                    items:
                      description: TaskStatus says how far a stage's task has come.
                      properties:
                        approvalRequestName:
                          description: ApprovalRequestName is the request that an
                            Approval makes.
                          type: string
                        conditions:
                          description: Conditions are ApprovalRequestCreated and ApprovalRequestApproved,
                            or WaitTimeElapsed.
                          items:
                            description: Condition contains details for one aspect
                              of the current state of this API Resource.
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
                          type: array
                        type:
                          description: Type is the task's type.
                          enum:
                          - TimedWait
                          - Approval
                          type: string
                      required:
                      - type
                      type: object
                    type: array
                  beforeStageTaskStatus:
                    description: BeforeStageTaskStatus has an entry for each task
                      before the stage.
                    items:
                      description: TaskStatus says how far a stage's task has come.
                      properties:
                        approvalRequestName:
                          description: ApprovalRequestName is the request that an
                            Approval makes.
                          type: string
                        conditions:
                          description: Conditions are ApprovalRequestCreated and ApprovalRequestApproved,
                            or WaitTimeElapsed.
                          items:
                            description: Condition contains details for one aspect
                              of the current state of this API Resource.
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
                          type: array
                        type:
                          description: Type is the task's type.
                          enum:
                          - TimedWait
                          - Approval
                          type: string
                      required:
                      - type
                      type: object
                    type: array
                  clusterCount:
                    description: ClusterCount is how many clusters the stage has.
                    type: integer
                  clusters:
                    description: Clusters lists up to 100 in the order of their update,
                      keeping those under way.
                    items:
                      description: RunClusterStatus says how far a run has come on
                        one cluster.
                      properties:
                        clusterName:
                          description: ClusterName is the cluster's name.
                          type: string
                        clusterResourceOverrideSnapshots:
                          description: ClusterResourceOverrideSnapshots names the
                            versions of cluster-scoped overrides that it gets.
                          items:
                            type: string
                          type: array
                        conditions:
                          description: Conditions are Started and Succeeded.
                          items:
                            description: Condition contains details for one aspect
                              of the current state of this API Resource.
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
                          type: array
                        resourceOverrideSnapshots:
                          description: ResourceOverrideSnapshots names the versions
                            of namespaced overrides that it gets.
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
                      required:
                      - clusterName
                      type: object
                    type: array
                  conditions:
                    description: Conditions are Progressing and Succeeded.
                    items:
                      description: Condition contains details for one aspect of the
                        current state of this API Resource.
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
                  endTime:
                    description: EndTime is when the stage completed.
                    format: date-time
                    type: string
                  metricGateStatus:
                    description: MetricGateStatus has the last verdict on each metric
                      gate.
                    items:
                      description: MetricGateStatus is the last verdict on a metric
                        gate.
                      properties:
                        message:
                          description: Message gives the value or the error.
                          type: string
                        name:
                          description: Name is the gate's name.
                          type: string
                        since:
                          description: Since is when the verdict was first given.
                          format: date-time
                          type: string
                        verdict:
                          description: Verdict is Passed, Breached, or Unknown for
                            no data or an error.
                          type: string
                      required:
                      - name
                      - since
                      - verdict
                      type: object
                    type: array
                  stageName:
                    description: StageName is the stage's name.
                    type: string
                  startTime:
                    description: StartTime is when the stage began to update clusters.
                    format: date-time
                    type: string
                required:
                - clusterCount
                - clusters
                - stageName
                type: object
              fleetChanges:
                description: FleetChanges lists the latest clusters that were taken
                  in, moved or dropped.
                items:
                  description: FleetChange records that a run followed a change in
                    the fleet.
                  properties:
                    change:
                      description: Change is TakenIn, Moved, Dropped, or LeftOut for
                        a cluster that no stage takes.
                      type: string
                    clusterName:
                      description: ClusterName is the cluster's name.
                      type: string
                    stageName:
                      description: StageName is the stage that the cluster is in afterwards.
                      type: string
                    time:
                      description: Time is when the run noted it.
                      format: date-time
                      type: string
                  required:
                  - change
                  - clusterName
                  - time
                  type: object
                type: array
              policyObservedClusterCount:
                description: PolicyObservedClusterCount is how many clusters the policy
                  asks for, or -1 for PickAll.
                type: integer
              policySnapshotIndexUsed:
                description: PolicySnapshotIndexUsed is the placement's policy index
                  that the run follows.
                type: string
              resourceSnapshotIndexUsed:
                description: ResourceSnapshotIndexUsed is the revision that the run
                  rolls out.
                type: string
              stagedUpdateStrategySnapshot:
                description: StagedUpdateStrategySnapshot is the strategy as the run
                  found it.
                properties:
                  autoRollback:
                    description: |-
                      AutoRollback ends a failing run and returns its clusters to the last good
                      revision. It takes the place of the placement's own.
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
                  independentApproval:
                    description: IndependentApproval lets nobody approve or skip a
                      stage who is among the authors of the run's change.
                    type: boolean
                  minHealthySeconds:
                    description: MinHealthySeconds is how long replaced pods must
                      stay up before their cluster is done. The default is 30.
                    format: int32
                    minimum: 0
                    type: integer
                  stages:
                    description: Stages run in order.
                    items:
                      description: Stage is a group of clusters and the gates around
                        their update.
                      properties:
                        afterStageTasks:
                          description: AfterStageTasks start together when the last
                            cluster is done, and all must pass.
                          items:
                            description: StageTask is a gate before or after a stage.
                            properties:
                              type:
                                description: Type is Approval to wait for a user,
                                  or TimedWait to soak.
                                enum:
                                - TimedWait
                                - Approval
                                type: string
                              waitTime:
                                description: WaitTime is how long a TimedWait's stage
                                  must have been healthy, such as 1h30m.
                                pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(s|m|h)){1,2}([0-9]{1,6}(\.[0-9]+)?s)?)$
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 2
                          type: array
                        beforeStageTasks:
                          description: BeforeStageTasks may hold an Approval, which
                            the stage needs to start.
                          items:
                            description: StageTask is a gate before or after a stage.
                            properties:
                              type:
                                description: Type is Approval to wait for a user,
                                  or TimedWait to soak.
                                enum:
                                - TimedWait
                                - Approval
                                type: string
                              waitTime:
                                description: WaitTime is how long a TimedWait's stage
                                  must have been healthy, such as 1h30m.
                                pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(s|m|h)){1,2}([0-9]{1,6}(\.[0-9]+)?s)?)$
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 1
                          type: array
                        labelSelector:
                          description: LabelSelector matches clusters. {} matches
                            all, and an absent selector none.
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
                        maxConcurrency:
                          anyOf:
                          - type: integer
                          - type: string
                          default: 1
                          description: |-
                            MaxConcurrency is how many clusters are updated at once. A percentage is of
                            the stage's size, rounded down, and at least 1.
                          pattern: ^([1-9][0-9]?|100)%$
                          x-kubernetes-int-or-string: true
                        metricGates:
                          description: MetricGates must pass once the last cluster
                            is done, and throughout a TimedWait.
                          items:
                            description: |-
                              MetricGate makes a stage wait on a PromQL condition once its clusters are
                              done. No data, or an error, does not pass.
                            properties:
                              condition:
                                description: 'Condition must hold for every sample:
                                  one of <, <=, >, >=, == and !=, then a number, as
                                  in "< 0.01".'
                                maxLength: 40
                                pattern: ^(<=?|>=?|==|!=) *-?[0-9]+(\.[0-9]+)?([eE]-?[0-9]{1,2})?$
                                type: string
                              name:
                                description: Name tells the gates of a stage apart.
                                maxLength: 63
                                pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                                type: string
                              query:
                                description: Query is an instant PromQL query that
                                  gives a scalar or a vector.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              server:
                                description: Server is the name that the hub's operator
                                  gave a Prometheus server. It is not an address.
                                pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                                type: string
                            required:
                            - condition
                            - name
                            - query
                            - server
                            type: object
                          maxItems: 10
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        name:
                          description: Name is unique within the strategy.
                          maxLength: 63
                          pattern: ^[a-z0-9]+$
                          type: string
                        sortingLabelKey:
                          description: SortingLabelKey orders the clusters by the
                            integer in that label, then by name.
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 31
                    type: array
                  unavailablePeriodSeconds:
                    description: |-
                      UnavailablePeriodSeconds is how long a cluster stays under way after it
                      has applied objects whose health cannot be told.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - stages
                type: object
              stagesStatus:
                description: StagesStatus has an entry for each stage.
                items:
                  description: StageStatus says how far one stage has come.
                  properties:
                    afterStageTaskStatus:
                      description: AfterStageTaskStatus has an entry for each task
                        after the stage.
                      items:
                        description: TaskStatus says how far a stage's task has come.
                        properties:
                          approvalRequestName:
                            description: ApprovalRequestName is the request that an
                              Approval makes.
                            type: string
                          conditions:
                            description: Conditions are ApprovalRequestCreated and
                              ApprovalRequestApproved, or WaitTimeElapsed.
                            items:
                              description: Condition contains details for one aspect
                                of the current state of this API Resource.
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
                            type: array
                          type:
                            description: Type is the task's type.
                            enum:
                            - TimedWait
                            - Approval
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                    beforeStageTaskStatus:
                      description: BeforeStageTaskStatus has an entry for each task
                        before the stage.
                      items:
                        description: TaskStatus says how far a stage's task has come.
                        properties:
                          approvalRequestName:
                            description: ApprovalRequestName is the request that an
                              Approval makes.
                            type: string
                          conditions:
                            description: Conditions are ApprovalRequestCreated and
                              ApprovalRequestApproved, or WaitTimeElapsed.
                            items:
                              description: Condition contains details for one aspect
                                of the current state of this API Resource.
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
                            type: array
                          type:
                            description: Type is the task's type.
                            enum:
                            - TimedWait
                            - Approval
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                    clusterCount:
                      description: ClusterCount is how many clusters the stage has.
                      type: integer
                    clusters:
                      description: Clusters lists up to 100 in the order of their
                        update, keeping those under way.
                      items:
                        description: RunClusterStatus says how far a run has come
                          on one cluster.
                        properties:
                          clusterName:
                            description: ClusterName is the cluster's name.
                            type: string
                          clusterResourceOverrideSnapshots:
                            description: ClusterResourceOverrideSnapshots names the
                              versions of cluster-scoped overrides that it gets.
                            items:
                              type: string
                            type: array
                          conditions:
                            description: Conditions are Started and Succeeded.
                            items:
                              description: Condition contains details for one aspect
                                of the current state of this API Resource.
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
                            type: array
                          resourceOverrideSnapshots:
                            description: ResourceOverrideSnapshots names the versions
                              of namespaced overrides that it gets.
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
                        required:
                        - clusterName
                        type: object
                      type: array
                    conditions:
                      description: Conditions are Progressing and Succeeded.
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
                    endTime:
                      description: EndTime is when the stage completed.
                      format: date-time
                      type: string
                    metricGateStatus:
                      description: MetricGateStatus has the last verdict on each metric
                        gate.
                      items:
                        description: MetricGateStatus is the last verdict on a metric
                          gate.
                        properties:
                          message:
                            description: Message gives the value or the error.
                            type: string
                          name:
                            description: Name is the gate's name.
                            type: string
                          since:
                            description: Since is when the verdict was first given.
                            format: date-time
                            type: string
                          verdict:
                            description: Verdict is Passed, Breached, or Unknown for
                              no data or an error.
                            type: string
                        required:
                        - name
                        - since
                        - verdict
                        type: object
                      type: array
                    stageName:
                      description: StageName is the stage's name.
                      type: string
                    startTime:
                      description: StartTime is when the stage began to update clusters.
                      format: date-time
                      type: string
                  required:
                  - clusterCount
                  - clusters
                  - stageName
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
