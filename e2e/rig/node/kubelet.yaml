apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
volumePluginDir: /var/lib/flexvolume
clusterDNS: [{{.Address}}]
clusterDomain: cluster.local
# Nothing outside the node can reach its kubelet.
authentication: {anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
# The disk is the machine's, and an image that was collected could not be pulled again.
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
