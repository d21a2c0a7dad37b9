---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: clusterbundles.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - fleet
    kind: ClusterBundle
    listKind: ClusterBundleList
    plural: clusterbundles
    singular: clusterbundle
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterBundle is a named set of manifests that one selector places
          whole, whatever their scope and namespace.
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
            description: Spec holds the manifests, or says where they come from.
            properties:
              clusterScopedKinds:
                description: |-
                  ClusterScopedKinds lists custom kinds, as Kind.group, whose objects have no namespace.
                  It is needed only for kinds whose CRD is neither on the hub nor in a ClusterBundle.
                items:
                  pattern: ^[A-Z][A-Za-z0-9]*\.[a-z0-9.-]+$
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
              helm:
                description: Helm gives a chart its values.
                properties:
                  clusterValues:
                    description: ClusterValues are for some clusters. Every entry
                      that matches applies, in order, after the values for all.
                    items:
                      description: ClusterValues are values for the clusters that
                        match a selector.
                      properties:
                        clusterSelector:
                          description: ClusterSelector matches clusters by label.
                            {} matches all.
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
                        values:
                          description: Values can hold variables, such as ${MEMBER-CLUSTER-NAME}.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: ValuesFiles are files in the source, by their
                            paths from the chart's folder. A path can hold variables.
                          items:
                            type: string
                          maxItems: 20
                          type: array
                        valuesFrom:
                          description: ValuesFrom reads values from Secrets on the
                            hub.
                          items:
                            description: SecretValues reads values from one key of
                              a Secret on the hub.
                            properties:
                              key:
                                description: Key is the one in the Secret's data.
                                  The default is values.yaml.
                                maxLength: 253
                                type: string
                              path:
                                description: Path, such as auth.password, makes the
                                  key's content that one value. Without it, the content
                                  is YAML with values.
                                pattern: ^[^.]+(\.[^.]+){0,30}$
                                type: string
                              secretRef:
                                description: SecretRef names the Secret.
                                properties:
                                  name:
                                    description: Name is the Secret's name.
                                    pattern: ^[a-z0-9][a-z0-9.-]{0,252}$
                                    type: string
                                  namespace:
                                    description: Namespace is the Secret's. The default
                                      is the bundle's namespace.
                                    pattern: ^[a-z0-9][a-z0-9-]{0,62}$
                                    type: string
                                required:
                                - name
                                type: object
                            required:
                            - secretRef
                            type: object
                          maxItems: 20
                          type: array
                      required:
                      - clusterSelector
                      type: object
                    maxItems: 1000
                    type: array
                  releaseName:
                    description: ReleaseName is what templates see as .Release.Name.
                      The default is the bundle's name.
                    pattern: ^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$
                    type: string
                  skipCRDs:
                    description: SkipCRDs leaves out the chart's folder crds, as Helm's
                      --skip-crds does.
                    type: boolean
                  skipHooks:
                    description: SkipHooks leaves out the chart's hooks, as Helm's
                      --no-hooks does.
                    type: boolean
                  values:
                    description: Values can hold variables, such as ${MEMBER-CLUSTER-NAME}.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: ValuesFiles are files in the source, by their paths
                      from the chart's folder. A path can hold variables.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                  valuesFrom:
                    description: ValuesFrom reads values from Secrets on the hub.
                    items:
                      description: SecretValues reads values from one key of a Secret
                        on the hub.
                      properties:
                        key:
                          description: Key is the one in the Secret's data. The default
                            is values.yaml.
                          maxLength: 253
                          type: string
                        path:
                          description: Path, such as auth.password, makes the key's
                            content that one value. Without it, the content is YAML
                            with values.
                          pattern: ^[^.]+(\.[^.]+){0,30}$
                          type: string
                        secretRef:
                          description: SecretRef names the Secret.
                          properties:
                            name:
                              description: Name is the Secret's name.
                              pattern: ^[a-z0-9][a-z0-9.-]{0,252}$
                              type: string
                            namespace:
                              description: Namespace is the Secret's. The default
                                is the bundle's namespace.
                              pattern: ^[a-z0-9][a-z0-9-]{0,62}$
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    maxItems: 20
                    type: array
                type: object
              manifests:
                description: Manifests are the objects themselves, in place of a source.
                  `pennant apply --bundle` writes them.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-type: atomic
              namespace:
                description: |-
                  Namespace is for objects that name none, and is a chart's release namespace.
                  The default is a Bundle's own, and default for a ClusterBundle.
                pattern: ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$
                type: string
              source:
                description: Source is followed by the hub. It holds plain manifests,
                  a kustomization or a chart.
                properties:
                  git:
                    description: Git is a folder of a Git repository.
                    properties:
                      path:
                        description: Path is a folder or a file in the repository.
                          The default is its root.
                        maxLength: 1024
                        type: string
                      ref:
                        description: Ref is a branch, a tag or a whole commit hash.
                          The default is the repository's default branch.
                        maxLength: 256
                        type: string
                      url:
                        description: URL starts with https://, http:// or ssh://,
                          or has the form git@host:path.
                        maxLength: 2048
                        type: string
                    required:
                    - url
                    type: object
                  helm:
                    description: Helm is a chart in a Helm or OCI repository.
                    properties:
                      chart:
                        description: Chart is the chart's name.
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,249}$
                        type: string
                      url:
                        description: URL is the repository's, without the chart's
                          name. It starts with https://, http:// or oci://.
                        maxLength: 2048
                        type: string
                      version:
                        description: Version is a version, or a range such as 1.x,
                          of which the newest is taken. The default is the newest
                          stable one.
                        maxLength: 256
                        type: string
                    required:
                    - chart
                    - url
                    type: object
                  interval:
                    description: Interval is how often the hub looks for a change,
                      such as 30s. The default is 1m.
                    pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                    type: string
                  oci:
                    description: OCI is an artifact in a registry.
                    properties:
                      path:
                        description: Path is a folder or a file in the artifact. The
                          default is its root.
                        maxLength: 1024
                        type: string
                      ref:
                        description: Ref is a tag or a digest. The default is latest.
                        maxLength: 256
                        type: string
                      url:
                        description: URL is oci://HOST/REPOSITORY.
                        maxLength: 2048
                        type: string
                    required:
                    - url
                    type: object
                  secretRef:
                    description: |-
                      SecretRef names a Secret on the hub with the credentials: username and password, bearerToken,
                      .dockerconfigjson, or identity and known_hosts. It may also hold ca.crt.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        pattern: ^[a-z0-9][a-z0-9.-]{0,252}$
                        type: string
                      namespace:
                        description: Namespace is the Secret's. The default is the
                          bundle's namespace.
                        pattern: ^[a-z0-9][a-z0-9-]{0,62}$
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of git, oci and helm
                  rule: '[has(self.git), has(self.oci), has(self.helm)].exists_one(x,
                    x)'
            type: object
          status:
            description: Status says what was last fetched and rendered.
            properties:
              conditions:
                description: Conditions holds Ready, which is False with the reason
                  if the last fetch or a rendering failed.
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
              objects:
                description: Objects counts the bundle's objects. A chart may give
                  some clusters more or fewer.
                type: integer
              observedFetch:
                description: ObservedFetch is the value of the annotation pennant.dev/fetch
                  that was last acted on.
                type: string
              origin:
                description: Origin is the state of the source that the bundle's objects
                  come from.
                properties:
                  author:
                    description: Author is who made it, as far as the source says.
                    type: string
                  message:
                    description: Message is the first line of the commit's message.
                    type: string
                  ref:
                    description: Ref is the branch, the tag or the chart's version.
                    type: string
                  revision:
                    description: Revision is the commit's hash, or the digest of the
                      artifact or the chart.
                    type: string
                type: object
              renderings:
                description: Renderings counts a chart's distinct outputs.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
