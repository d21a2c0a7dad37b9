---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterstagedupdatestrategies.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterStagedUpdateStrategy
    listKind: ClusterStagedUpdateStrategyList
    plural: clusterstagedupdatestrategies
    shortNames:
    - csus
    singular: clusterstagedupdatestrategy
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: ClusterStagedUpdateStrategy lists the stages through which a
          run takes a ClusterResourcePlacement.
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
            description: Spec lists the stages.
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
                    description: ProgressDeadlineSeconds is how long an updated cluster
                      may stay unavailable, or a metric gate breached.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              independentApproval:
                description: IndependentApproval lets nobody approve or skip a stage
                  who is among the authors of the run's change.
                type: boolean
              minHealthySeconds:
                description: MinHealthySeconds is how long replaced pods must stay
                  up before their cluster is done. The default is 30.
                format: int32
                minimum: 0
                type: integer
              stages:
                description: Stages run in order.
                items:
                  description: Stage is a group of clusters and the gates around their
                    update.
                  properties:
                    afterStageTasks:
                      description: AfterStageTasks start together when the last cluster
                        is done, and all must pass.
                      items:
                        description: StageTask is a gate before or after a stage.
                        properties:
                          type:
                            description: Type is Approval to wait for a user, or TimedWait
                              to soak.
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
                      description: BeforeStageTasks may hold an Approval, which the
                        stage needs to start.
                      items:
                        description: StageTask is a gate before or after a stage.
                        properties:
                          type:
                            description: Type is Approval to wait for a user, or TimedWait
                              to soak.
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
                      description: LabelSelector matches clusters. {} matches all,
                        and an absent selector none.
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
                      description: MetricGates must pass once the last cluster is
                        done, and throughout a TimedWait.
                      items:
                        description: |-
                          MetricGate makes a stage wait on a PromQL condition once its clusters are
                          done. No data, or an error, does not pass.
                        properties:
                          condition:
                            description: 'Condition must hold for every sample: one
                              of <, <=, >, >=, == and !=, then a number, as in "<
                              0.01".'
                            maxLength: 40
                            pattern: ^(<=?|>=?|==|!=) *-?[0-9]+(\.[0-9]+)?([eE]-?[0-9]{1,2})?$
                            type: string
                          name:
                            description: Name tells the gates of a stage apart.
                            maxLength: 63
                            pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                            type: string
                          query:
                            description: Query is an instant PromQL query that gives
                              a scalar or a vector.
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
                      description: SortingLabelKey orders the clusters by the integer
                        in that label, then by name.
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
        required:
        - spec
        type: object
    served: true
    storage: true
