# shellcheck shell=bash
# Two network namespaces, the node's and the proxy's, joined to each other and to nothing else.

network_create() {
  ip netns add "$NODE_NETNS"
  ip netns add "$CORP_NETNS"
  ip -netns "$NODE_NETNS" -batch - <<EOF
link add eth0 type veth peer name corp0 netns $CORP_NETNS
address add $NODE_IP/24 dev eth0
link set lo up
link set eth0 up
route add default via $GATEWAY_IP
EOF
  ip -netns "$CORP_NETNS" -batch - <<EOF
address add $GATEWAY_IP/24 dev corp0
address add $PROXY_IP/32 dev lo
address add $REFUSING_IP/32 dev lo
link set lo up
link set corp0 up
route add $POD_CIDR via $NODE_IP
EOF
  ip netns exec "$CORP_NETNS" sysctl -qw net.ipv4.ip_forward=0
  ip netns exec "$NODE_NETNS" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.icmp_ratelimit=0
  ip netns exec "$NODE_NETNS" sysctl -qw net.bridge.bridge-nf-call-iptables=1

  # There is no cluster DNS, so refuse queries rather than let them time out.
  ip netns exec "$NODE_NETNS" nft -f - <<EOF
table ip lab {
  chain no_dns {
    type filter hook forward priority 0
    ip daddr $DNS_IP reject
  }
}
EOF
}

network_remove() {
  local netns
  for netns in "$NODE_NETNS" "$CORP_NETNS"; do
    [[ ! -e /run/netns/$netns ]] || ip netns delete "$netns"
  done
}

# Replaces the calling shell with a command beside the proxy.
corp_exec() {
  cgroup_move "$SUBTREE/corp" "$BASHPID"
  exec nsenter --net="/run/netns/$CORP_NETNS" env -i PATH="$PATH" "$@"
}
