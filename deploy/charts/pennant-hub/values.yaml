# The file that `pennant keys DIR` wrote: --set-file keys=DIR/keys.pem.
# Pass it again after each step of `pennant rotate`.
keys: ""
# Or the name of a Secret that holds it as keys.pem.
keysSecret: ""

image:
  # Build it with `make image`, and push it where the cluster can pull it.
  repository: pennant
  # The default is the chart's appVersion.
  tag: ""
  pullSecrets: []

# Names and addresses by which users and agents reach the API and the bus from
# outside this cluster. They go into the certificates.
hosts: []
# What agents and users dial for the bus: tls://HOST:7422, or wss://HOST:443.
# The default is the Service's name inside this cluster, and a forwarded port.
busURLs: []

# The API's Service has port 443. The bus's has 7422, and 443 for WebSocket.
service:
  type: ClusterIP
  annotations: {}

# The volume of each hub pod: the log in a single pod, and checkpoints.
# An upgrade may raise the size, if the storage class allows expansion.
storage:
  size: 10Gi
  className: ""

archive:
  # Move events older than this, such as 720h, out of NATS. Empty keeps all there.
  keep: ""
  # With NATS, all hub pods share the archive: name a ReadWriteMany claim.
  claim: ""

# The Prometheus servers that metric gates may name, as NAME: URL.
metricsServers: {}

# Further flags for `pennant hub`, such as --oidc-issuer-url.
extraArgs: []
# Further variables, volumes and mounts of the hub's pods, as in a pod. For example:
#   extraVolumes: [{name: oidc, configMap: {name: oidc-ca}}]
#   extraVolumeMounts: [{name: oidc, mountPath: /oidc}]
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The user and group id of the pods. The word platform leaves both unset, as
# OpenShift needs.
userID: 65532

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 4Gi}

nats:
  # Run three NATS servers and several hub pods, in place of one pod with an
  # embedded server. Moving between the two is a backup and a restore.
  enabled: false
  hubReplicas: 2
  # How long a hub pod that is stopping goes on serving. It must be longer than
  # your load balancer takes to drop a pod.
  hubShutdownSeconds: 10
  image: nats:2.15.3
  extraEnv: []
  storage:
    size: 20Gi
    className: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}

nodeSelector: {}
tolerations: []
