---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: rolloutsequences.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: RolloutSequence
    listKind: RolloutSequenceList
    plural: rolloutsequences
    shortNames:
    - seq
    singular: rolloutsequence
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.channel
      name: Channel
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RolloutSequence orders the clusters of some fleets into stages, through which
          each new version moves.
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
            description: Spec holds the stages.
            properties:
              displayName:
                description: DisplayName is shown beside the name.
                maxLength: 128
                type: string
              forceSoakAfter:
                description: ForceSoakAfter is how long a stage runs before its soak
                  begins anyway. It is 30d if absent.
                maxLength: 32
                minLength: 2
                type: string
              retryAfter:
                description: |-
                  RetryAfter is the pause after a cluster's first failure. It is 10m if absent,
                  and doubles with each failure, up to 32 times as long.
                maxLength: 32
                minLength: 2
                type: string
              stages:
                description: Stages run in order. Changing which clusters they select
                  cancels the active rollouts.
                items:
                  description: SequenceStage selects clusters. One that several stages
                    select belongs to the earliest.
                  properties:
                    fleets:
                      description: Fleets are values of the label pennant.dev/fleet.
                        A fleet belongs to one sequence.
                      items:
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    labelSelector:
                      description: |-
                        LabelSelector is CEL over resource.labels, or a plain selector such as
                        ring=early. Each fleet needs a stage without one.
                      maxLength: 2048
                      type: string
                    maxConcurrency:
                      anyOf:
                      - type: integer
                      - type: string
                      description: MaxConcurrency is how many of the stage's clusters
                        may be upgrading or failed at once. It is all if absent.
                      pattern: ^([1-9][0-9]?|100)%$
                      x-kubernetes-int-or-string: true
                    metricGates:
                      description: MetricGates must pass before the stage completes,
                        also after a forced soak.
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
                    soakDuration:
                      description: 'SoakDuration is the wait after the stage''s clusters
                        are done: at most 30 days, and 90 over the sequence.'
                      maxLength: 32
                      minLength: 2
                      type: string
                  required:
                  - fleets
                  type: object
                maxItems: 15
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              upgradeTimeout:
                description: UpgradeTimeout is how long a cluster has to report the
                  version. It is 12h if absent.
                maxLength: 32
                minLength: 2
                type: string
            required:
            - stages
            type: object
          status:
            description: Status says which version the sequence follows.
            properties:
              activeRollouts:
                description: ActiveRollouts names the Rollouts that have not ended.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              channel:
                description: 'Channel is the most conservative among them: the one
                  with the lowest version.'
                type: string
              clusters:
                description: Clusters counts the members of its fleets.
                format: int32
                type: integer
              conditions:
                description: Conditions holds Ready.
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
              version:
                description: Version is that channel's Kubernetes version.
                type: string
            required:
            - clusters
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
