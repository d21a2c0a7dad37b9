---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: maintenancewindows.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: MaintenanceWindow
    listKind: MaintenanceWindowList
    plural: maintenancewindows
    shortNames:
    - mw
    singular: maintenancewindow
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.timeZone
      name: Time-Zone
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MaintenanceWindow says when changes to some clusters may start, or when they
          may not. A cluster with windows is open during any of them, unless a freeze holds.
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
            description: Spec says which clusters it is for, and when.
            properties:
              appliesTo:
                description: AppliesTo limits it to Rollouts of placements or to cluster
                  Upgrades. Without it, it governs both.
                items:
                  description: Activity is a kind of change that windows govern.
                  enum:
                  - Rollouts
                  - Upgrades
                  type: string
                type: array
                x-kubernetes-list-type: set
              clusterSelector:
                description: ClusterSelector matches clusters by label. {} matches
                  all.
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
              once:
                description: Once lists one-off periods.
                items:
                  description: OneOffPeriod happens once.
                  properties:
                    end:
                      description: End has the same form, and is the first moment
                        after the period.
                      maxLength: 40
                      type: string
                    start:
                      description: Start is a date and time in timeZone, such as "2030-12-20T18:00",
                        or an RFC 3339 time with its own offset.
                      maxLength: 40
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 100
                type: array
              timeZone:
                default: UTC
                description: TimeZone is the IANA zone, such as Europe/Berlin, whose
                  wall clock the periods follow.
                maxLength: 64
                type: string
              type:
                default: Window
                description: Type is Window to allow changes only during the periods,
                  or Freeze to forbid them then.
                enum:
                - Window
                - Freeze
                type: string
              weekly:
                description: Weekly lists recurring periods.
                items:
                  description: WeeklyPeriod recurs on some days of the week.
                  properties:
                    days:
                      description: Days are those on which the period starts. Without
                        any, it starts every day.
                      items:
                        description: Weekday is a day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    end:
                      description: End is a time of day. One that is not after start
                        is on the next day.
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    start:
                      description: Start is a time of day, such as "22:00".
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 50
                type: array
            required:
            - clusterSelector
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
