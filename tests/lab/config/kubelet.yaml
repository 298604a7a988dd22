apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: @STATE@/pki/ca.crt
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupRoot: /kubelet
staticPodPath: @NODE_STATE@/manifests
fileCheckFrequency: 2s
resolvConf: @NODE_STATE@/config/resolv.conf
clusterDomain: cluster.local
clusterDNS: [@DNS_IP@]
volumePluginDir: /var/lib/flex
oomScoreAdj: 0
failSwapOn: false
# A nearly full disk must not evict pods, or delete images that cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 50Mi
