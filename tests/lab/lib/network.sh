# shellcheck shell=bash
# The network namespaces of the nodes and the proxy, joined by one bridge to each other and to nothing else.

network_create() {
  ip netns add "$CORP_NETNS"
  # Without an address of its own, a bridge changes it as ports come and go.
  ip -netns "$CORP_NETNS" -batch - <<EOF
link add corp0 address 02:00:00:00:00:01 type bridge
address add $GATEWAY_IP/24 dev corp0
address add $PROXY_IP/32 dev lo
address add $REFUSING_IP/32 dev lo
link set lo up
link set corp0 up
route add $POD_CIDR via $FIRST_IP
EOF
  ip netns exec "$CORP_NETNS" sysctl -qw net.ipv4.ip_forward=0
  network_add_node
}

# The node's port on the bridge has the node's name.
network_add_node() {
  ip netns add "$NODE_NETNS"
  ip -netns "$NODE_NETNS" -batch - <<EOF
link add eth0 type veth peer name $NODE_NAME netns $CORP_NETNS
address add $NODE_IP/24 dev eth0
link set lo up
link set eth0 up
route add default via $GATEWAY_IP
EOF
  ip -netns "$CORP_NETNS" link set "$NODE_NAME" master corp0 up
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

network_add_second_node() {
  with_second_node network_add_node
  ip -netns "$SECOND_NETNS" route add "$FIRST_POD_CIDR" via "$FIRST_IP"
  ip -netns "$FIRST_NETNS" route add "$SECOND_POD_CIDR" via "$SECOND_IP"
  ip -netns "$CORP_NETNS" route add "$SECOND_POD_CIDR" via "$SECOND_IP"
}

# After a failed join, any of these may be missing.
network_remove_second_node() {
  local netns
  [[ -e /run/netns/$SECOND_NETNS ]] || return 0
  for netns in "$FIRST_NETNS" "$CORP_NETNS"; do
    ip -netns "$netns" route delete "$SECOND_POD_CIDR" 2>/dev/null || true
    # The next node at this address has another hardware address.
    ip -netns "$netns" neighbour flush to "$SECOND_IP" 2>/dev/null || true
  done
  # The kernel removes a namespace's links only later, and the next join needs the name.
  ip -netns "$CORP_NETNS" link delete "$SECOND_NAME" 2>/dev/null || true
  ip netns delete "$SECOND_NETNS"
}

network_remove() {
  local netns
  for netns in "$FIRST_NETNS" "$CORP_NETNS"; do
    [[ ! -e /run/netns/$netns ]] || ip netns delete "$netns"
  done
}

# Replaces the calling shell with a command beside the proxy.
corp_exec() {
  cgroup_move "$SUBTREE/corp" "$BASHPID"
  exec nsenter --net="/run/netns/$CORP_NETNS" env -i PATH="$PATH" "$@"
}
