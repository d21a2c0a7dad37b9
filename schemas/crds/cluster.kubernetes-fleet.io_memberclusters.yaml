---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: memberclusters.cluster.kubernetes-fleet.io
spec:
  group: cluster.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-cluster
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    shortNames:
    - cluster
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Joined")].status
      name: Joined
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.agentStatus[?(@.type=="MemberAgent")].lastReceivedHeartbeat
      name: Member-Agent-Last-Seen
      type: date
    - jsonPath: .status.properties.kubernetes-fleet\.io/node-count.value
      name: Node-Count
      type: string
    - jsonPath: .status.resourceUsage.available.cpu
      name: Available-CPU
      type: string
    - jsonPath: .status.resourceUsage.available.memory
      name: Available-Memory
      type: string
    - jsonPath: .status.resourceUsage.allocatable.cpu
      name: Allocatable-CPU
      priority: 1
      type: string
    - jsonPath: .status.resourceUsage.allocatable.memory
      name: Allocatable-Memory
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: MemberCluster registers one Kubernetes cluster with the fleet.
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
            description: Spec is how the fleet treats the cluster.
            properties:
              deleteOptions:
                description: DeleteOptions is stored for compatibility with KubeFleet
                  and has no effect.
                properties:
                  validationMode:
                    default: Strict
                    description: ValidationMode has no effect.
                    enum:
                    - Skip
                    - Strict
                    type: string
                type: object
              heartbeatPeriodSeconds:
                default: 60
                description: HeartbeatPeriodSeconds is the longest time between two
                  of the agent's heartbeats.
                format: int32
                maximum: 600
                minimum: 1
                type: integer
              identity:
                description: |-
                  Identity is stored for compatibility with KubeFleet and has no effect.
                  An agent proves who it is with the key that it made when it joined.
                properties:
                  apiGroup:
                    description: |-
                      apiGroup holds the API group of the referenced subject.
                      Defaults to "" for ServiceAccount subjects.
                      Defaults to "rbac.authorization.k8s.io" for User and Group subjects.
                    type: string
                  kind:
                    description: |-
                      kind of object being referenced. Values defined by this API group are "User", "Group", and "ServiceAccount".
                      If the Authorizer does not recognized the kind value, the Authorizer should report an error.
                    type: string
                  name:
                    description: name of the object being referenced.
                    type: string
                  namespace:
                    description: |-
                      namespace of the referenced object.  If the object kind is non-namespace, such as "User" or "Group", and this value is not empty
                      the Authorizer should report an error.
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-map-type: atomic
              taints:
                description: Taints keep away new placements that do not tolerate
                  them. What is placed stays.
                items:
                  description: Taint keeps a cluster from being picked by placements
                    that do not tolerate it.
                  properties:
                    effect:
                      description: Effect is always NoSchedule.
                      enum:
                      - NoSchedule
                      type: string
                    key:
                      description: Key names the taint, in the syntax of a label key.
                      type: string
                    value:
                      description: Value qualifies the key, in the syntax of a label
                        value.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 100
                type: array
            required:
            - identity
            type: object
          status:
            description: Status is what the cluster's agent last reported.
            properties:
              agentStatus:
                description: AgentStatus has an entry for each agent in the cluster.
                items:
                  description: AgentStatus describes one agent in a cluster.
                  properties:
                    conditions:
                      description: Conditions say whether the agent has joined and
                        can reach its API server.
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
                    lastReceivedHeartbeat:
                      description: LastReceivedHeartbeat is when the hub last heard
                        from the agent.
                      format: date-time
                      type: string
                    type:
                      description: Type is MemberAgent.
                      type: string
                  required:
                  - type
                  type: object
                type: array
              conditions:
                description: Conditions say whether the cluster has joined and is
                  well.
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
              namespaces:
                additionalProperties:
                  type: string
                description: Namespaces has a key for each namespace, and no values,
                  if the agent runs with --report-namespaces.
                type: object
              properties:
                additionalProperties:
                  description: PropertyValue is one observation of a cluster property.
                  properties:
                    observationTime:
                      description: ObservationTime is when the value was recorded.
                      format: date-time
                      type: string
                    value:
                      description: Value is compared as a Kubernetes quantity.
                      type: string
                  required:
                  - observationTime
                  - value
                  type: object
                description: Properties are the values that placements can select
                  and sort by.
                type: object
              resourceUsage:
                description: ResourceUsage sums the resources of the cluster's nodes.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is the part that pods may use.
                    type: object
                  available:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Available is the allocatable part that no pod has
                      requested.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Capacity is all that the nodes have.
                    type: object
                  observationTime:
                    description: ObservationTime is when the sums were recorded.
                    format: date-time
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name of a member cluster has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
