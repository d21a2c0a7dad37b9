# The built-in ClusterRoles of a hub. Bind one by its name; it needs no object.
pennant:viewer:
  - &readWorkloads
    apiGroups: ["", apps, autoscaling, batch, discovery.k8s.io, events.k8s.io, networking.k8s.io, policy]
    resources:
      [configmaps, cronjobs, daemonsets, deployments, deployments/scale, endpoints, endpointslices, events, horizontalpodautoscalers,
      ingresses, jobs, limitranges, namespaces, networkpolicies, persistentvolumeclaims, poddisruptionbudgets, pods, replicasets,
      replicasets/scale, replicationcontrollers, resourcequotas, serviceaccounts, services, statefulsets, statefulsets/scale]
    verbs: &read [get, list, watch]
  # Overrides, envelopes and bundles are left out, since they can hold secret values.
  - &readPlacements
    apiGroups: [placement.kubernetes-fleet.io]
    resources:
      [approvalrequests, clusterresourceplacementstatuses, resourcebindings, resourceplacements, resourcesnapshots,
      schedulingpolicysnapshots, stagedupdateruns, stagedupdatestrategies]
    verbs: *read
  # The next three rules have an effect only through a ClusterRoleBinding.
  - &readFleetPlacements
    apiGroups: [placement.kubernetes-fleet.io]
    resources:
      [clusterapprovalrequests, clusterresourcebindings, clusterresourceplacementdisruptionbudgets, clusterresourceplacementevictions,
      clusterresourceplacements, clusterresourcesnapshots, clusterschedulingpolicysnapshots, clusterstagedupdateruns,
      clusterstagedupdatestrategies]
    verbs: *read
  - &readClusters {apiGroups: [cluster.kubernetes-fleet.io], resources: [memberclusters], verbs: *read}
  - &readFleet
    apiGroups: [pennant.dev]
    resources: [maintenancewindows, releasechannels, rollouts, rolloutsequences, tenants]
    verbs: *read
  - &readPods {apiGroups: [members.pennant.dev], resources: [events, pods], verbs: *read}

pennant:developer:
  - *readWorkloads
  - *readPlacements
  - apiGroups: ["", apps, autoscaling, batch, coordination.k8s.io, networking.k8s.io, policy]
    resources:
      [configmaps, cronjobs, daemonsets, deployments, deployments/scale, horizontalpodautoscalers, ingresses, jobs, leases,
      networkpolicies, persistentvolumeclaims, poddisruptionbudgets, pods, replicasets, replicasets/scale, secrets,
      serviceaccounts, services, statefulsets, statefulsets/scale]
    verbs: &write [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [resourceenvelopes, resourceoverrides, resourceplacements, stagedupdateruns]
    verbs: *write
  - {apiGroups: [placement.kubernetes-fleet.io], resources: [resourceoverridesnapshots], verbs: *read}
  - {apiGroups: [pennant.dev], resources: [bundles], verbs: *write}
  - &readLog {apiGroups: [pennant.dev], resources: [logs], verbs: [get]}
  - {apiGroups: [members.pennant.dev], resources: ["*"], verbs: *read}

pennant:approver:
  - *readWorkloads
  - *readPlacements
  - *readFleetPlacements
  - *readClusters
  - *readFleet
  - *readPods
  - *readLog
  - &approve
    apiGroups: [placement.kubernetes-fleet.io]
    resources: [approvalrequests/status, clusterapprovalrequests/status]
    verbs: [get, update, patch]

pennant:auditor:
  - *readWorkloads
  - *readPlacements
  - *readFleetPlacements
  - *readClusters
  - *readFleet
  - *readLog
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, clusterroles, rolebindings, roles], verbs: *read}
  - {apiGroups: [pennant.dev], resources: [users], verbs: [list]}

# The wildcard leaves out a backup, which holds the sealed secret values, and no verb here issues, revokes or escalates.
pennant:operator:
  - {apiGroups: ["*"], resources: ["*"], verbs: *write}
  - {apiGroups: [""], resources: [limitranges, namespaces, resourcequotas], verbs: *write}
  - *approve
