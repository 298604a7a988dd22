# shellcheck shell=bash disable=SC2034 # The other files use these.
# The lab's names, addresses and directories.

readonly FIRST_NETNS=proxywatch-lab-node
readonly SECOND_NETNS=proxywatch-lab-node-2
readonly CORP_NETNS=proxywatch-lab-corp

readonly SECOND_NAME=lab-node-2
readonly FIRST_IP=10.50.0.10
readonly SECOND_IP=10.50.0.20
readonly GATEWAY_IP=10.50.0.1
readonly PROXY_IP=198.51.100.1
readonly POD_CIDR=10.244.0.0/16
readonly FIRST_POD_CIDR=10.244.0.0/24
# Far from the ranges that the controller manager gives to Nodes that a test makes up.
readonly SECOND_POD_CIDR=10.244.100.0/24
readonly SERVICE_CIDR=10.96.0.0/12
readonly DNS_IP=10.96.0.10
# An external address at which the corporate network refuses every connection.
readonly REFUSING_IP=203.0.113.7

STATE=${LAB_STATE:+$(readlink -m "$LAB_STATE")}
CNI_BIN=$(readlink -m "${LAB_CNI_BIN:-/usr/lib/cni}")
readonly STATE CNI_BIN
readonly PKI=$STATE/pki
readonly ADMIN_KUBECONFIG=$STATE/kube/super-admin.conf

# The other files act on the node that is selected.
select_first_node() {
  NODE_NAME=lab-node
  NODE_IP=$FIRST_IP
  NODE_POD_CIDR=$FIRST_POD_CIDR
  NODE_NETNS=$FIRST_NETNS
  NODE_STATE=$STATE
  NODE_LOG=$STATE/log
  SUBTREE=proxywatch-lab
  CGROUPS=(system kubelet corp)
  COMPONENTS=(proxy etcd containerd apiserver controller-manager scheduler kubelet kube-proxy prometheus)
}

select_second_node() {
  NODE_NAME=$SECOND_NAME
  NODE_IP=$SECOND_IP
  NODE_POD_CIDR=$SECOND_POD_CIDR
  NODE_NETNS=$SECOND_NETNS
  NODE_STATE=$STATE/second
  NODE_LOG=$STATE/log/second
  # Beside the first node's subtree, since an agent watches everything below its node's root.
  SUBTREE=proxywatch-lab-2
  CGROUPS=(system kubelet)
  COMPONENTS=(containerd kubelet kube-proxy)
}

# with_second_node FUNCTION [ARG...]
with_second_node() (
  select_second_node
  "$@"
)

select_first_node
