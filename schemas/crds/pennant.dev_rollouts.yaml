---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: rollouts.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    shortNames:
    - upgrade
    singular: rollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sequence
      name: Sequence
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Rollout takes one version of one part of the clusters through a sequence. The
          hub makes one when a ReleaseChannel moves, and a user can make one too.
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
            description: Spec names the version and holds the controls.
            properties:
              cancelled:
                description: Cancelled ends the rollout for good. Running upgrades
                  finish.
                type: boolean
              completeStages:
                description: CompleteStages holds the numbers, from 1, of stages whose
                  remaining clusters and soak are skipped.
                items:
                  format: int32
                  maximum: 15
                  minimum: 1
                  type: integer
                maxItems: 15
                type: array
                x-kubernetes-list-type: set
              paused:
                description: Paused starts nothing new. Running upgrades finish.
                type: boolean
              sequence:
                description: Sequence names the RolloutSequence.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: sequence cannot be changed
                  rule: self == oldSelf
              type:
                description: Type is the part to upgrade.
                enum:
                - ControlPlane
                - Nodes
                - Agent
                type: string
                x-kubernetes-validations:
                - message: type cannot be changed
                  rule: self == oldSelf
              version:
                description: Version is the target.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: version cannot be changed
                  rule: self == oldSelf
            required:
            - sequence
            - type
            - version
            type: object
            x-kubernetes-validations:
            - message: 'a cancelled rollout cannot go on: start another'
              rule: '!has(oldSelf.cancelled) || !oldSelf.cancelled || has(self.cancelled)
                && self.cancelled'
          status:
            description: Status is the progress, stage by stage.
            properties:
              clusters:
                description: Clusters lists at most 100, troubled ones first. pennant
                  upgrade describe lists all.
                items:
                  description: UpgradeClusterStatus is the progress of one cluster.
                  properties:
                    attempts:
                      description: Attempts counts those made.
                      format: int32
                      type: integer
                    name:
                      description: Name is the MemberCluster's.
                      type: string
                    operation:
                      description: Operation is the sequence, in the log, of the event
                        that started its latest attempt.
                      format: int64
                      type: integer
                    reason:
                      description: Reason says what it waits for, why it is ineligible,
                        or how it failed.
                      type: string
                    stage:
                      description: Stage is the number of its stage.
                      format: int32
                      type: integer
                    state:
                      description: State is PENDING, INELIGIBLE, RUNNING, SUCCEEDED
                        or FAILED.
                      type: string
                    updateTime:
                      description: UpdateTime is when any of this last changed.
                      format: date-time
                      type: string
                  required:
                  - name
                  - stage
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions holds Completed.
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
              message:
                description: Message says what the rollout waits for, or how it ended.
                type: string
              stage:
                description: Stage is the number of the first stage that is not complete.
                format: int32
                type: integer
              stages:
                description: Stages are in order.
                items:
                  description: UpgradeStageStatus is the progress of one stage.
                  properties:
                    clusters:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: Clusters counts its clusters by state.
                      type: object
                    endTime:
                      description: EndTime is when it was completed.
                      format: date-time
                      type: string
                    number:
                      description: Number counts from 1.
                      format: int32
                      type: integer
                    soakDuration:
                      description: SoakDuration is the length of its soak.
                      maxLength: 32
                      minLength: 2
                      type: string
                    soakEndTime:
                      description: SoakEndTime is when a running soak will end.
                      format: date-time
                      type: string
                    soakStartTime:
                      description: SoakStartTime is when the soak began.
                      format: date-time
                      type: string
                    startTime:
                      description: StartTime is when it began to run.
                      format: date-time
                      type: string
                    state:
                      description: State is PENDING, RUNNING, SOAKING, FORCED_SOAKING,
                        COMPLETED or CANCELLED.
                      type: string
                  required:
                  - number
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              state:
                description: State is PENDING, RUNNING, PAUSED, COMPLETED or CANCELLED.
                type: string
              updateTime:
                description: UpdateTime is when it last moved.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
