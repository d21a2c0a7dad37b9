# The file that `pennant join` wrote: --set-file join=FILE. An agent that has
# joined keeps its key in the cluster, so an upgrade can leave this out.
join: ""

image:
  # Build it with `make image`, and push it where the cluster can pull it.
  repository: pennant
  # The default is the chart's appVersion.
  tag: ""
  pullSecrets: []

rbac:
  # What placements may do to this cluster. The default lets them place any
  # kind, RBAC included. With a list of kinds, give each every verb.
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
    - {nonResourceURLs: ["*"], verbs: ["*"]}

# Set this to keep the hub's users from reading this cluster's objects, events
# and logs. They can never read Secrets or change anything that way.
refuseReads: false

# Further flags for pennant-agent. The folder /tmp can be written.
extraArgs: []
# Further variables, volumes and mounts, as in a pod. For example:
#   extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The user and group id of the pods. The word platform leaves both unset, as
# OpenShift needs.
userID: 65532

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

nodeSelector: {}
tolerations: []
priorityClassName: ""
