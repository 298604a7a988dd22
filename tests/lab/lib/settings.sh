# shellcheck shell=bash disable=SC2034 # The other files use these.
# The lab's names, addresses and directories.

readonly SUBTREE=proxywatch-lab
readonly NODE_NETNS=proxywatch-lab-node
readonly CORP_NETNS=proxywatch-lab-corp

readonly NODE_NAME=lab-node
readonly NODE_IP=10.50.0.10
readonly GATEWAY_IP=10.50.0.1
readonly PROXY_IP=198.51.100.1
readonly POD_CIDR=10.244.0.0/16
readonly NODE_POD_CIDR=10.244.0.0/24
readonly SERVICE_CIDR=10.96.0.0/12
readonly DNS_IP=10.96.0.10
# An external address at which the corporate network refuses every connection.
readonly REFUSING_IP=203.0.113.7

STATE=${LAB_STATE:+$(readlink -m "$LAB_STATE")}
CNI_BIN=$(readlink -m "${LAB_CNI_BIN:-/usr/lib/cni}")
readonly STATE CNI_BIN
readonly PKI=$STATE/pki
readonly ADMIN_KUBECONFIG=$STATE/kube/super-admin.conf
