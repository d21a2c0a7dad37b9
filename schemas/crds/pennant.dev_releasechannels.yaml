---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: releasechannels.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: ReleaseChannel
    listKind: ReleaseChannelList
    plural: releasechannels
    shortNames:
    - channel
    singular: releasechannel
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.agentVersion
      name: Agent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ReleaseChannel holds the versions that its clusters should run.
          Raising one starts rollouts.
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
            description: Spec holds the versions.
            properties:
              agentVersion:
                description: AgentVersion is of pennant-agent, such as v0.2.0.
                maxLength: 64
                type: string
              version:
                description: Version is of Kubernetes, such as 1.34.3, v1.33.4+k3s1
                  or 1.33.5-gke.1201000.
                maxLength: 64
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
