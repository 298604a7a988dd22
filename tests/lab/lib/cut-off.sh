# shellcheck shell=bash
# Cutting the API server off from the kubelets, as a firewall in front of the nodes would.

# The API server runs on the first node, so one rule there covers both kubelets. It also resets
# the connections that the API server has kept open.
kubelets_cut_off() {
  on_node nft -f - <<EOF
table ip lab_cut_off {
  chain kubelets {
    type filter hook output priority 0
    ip daddr { $FIRST_IP, $SECOND_IP } tcp dport 10250 reject with tcp reset
  }
}
EOF
}

# Adding the table first lets this succeed when nothing is cut off.
kubelets_reconnect() {
  on_node nft 'add table ip lab_cut_off; delete table ip lab_cut_off'
}
