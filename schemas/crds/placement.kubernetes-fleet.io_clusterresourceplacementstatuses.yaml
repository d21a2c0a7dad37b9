---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterresourceplacementstatuses.placement.kubernetes-fleet.io
spec:
  group: placement.kubernetes-fleet.io
  names:
    categories:
    - fleet
    - fleet-placement
    kind: ClusterResourcePlacementStatus
    listKind: ClusterResourcePlacementStatusList
    plural: clusterresourceplacementstatuses
    shortNames:
    - crps
    singular: clusterresourceplacementstatus
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .sourceStatus.observedResourceIndex
      name: Resource-Index
      type: string
    - jsonPath: .lastUpdatedTime
      name: Last-Updated
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterResourcePlacementStatus shows the status of a ClusterResourcePlacement
          inside the namespace that it selects. It is read-only.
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
          lastUpdatedTime:
            description: LastUpdatedTime is when that status last changed.
            format: date-time
            type: string
          metadata:
            type: object
          sourceStatus:
            description: SourceStatus is the placement's status.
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
        - lastUpdatedTime
        - sourceStatus
        type: object
    served: true
    storage: true
    subresources: {}
