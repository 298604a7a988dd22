# shellcheck shell=bash
# Adding the second node to a running lab, and removing it.

# The Node is made ahead of its kubelet, or it would be given a pod range that its CNI does not use.
second_node_register() {
  on_node kubeadm kubeconfig user --config "$STATE/config/kubeadm.yaml" \
    --org system:nodes --client-name "system:node:$SECOND_NAME" >"$STATE/second/kube/kubelet.conf"
  on_node kubectl create --validate=false --filename - >/dev/null <<EOF
apiVersion: v1
kind: Node
metadata:
  name: $SECOND_NAME
spec:
  podCIDR: $SECOND_POD_CIDR
EOF
}

# The Node goes first, so that no DaemonSet replaces its pods. No kubelet is left to confirm their end.
second_node_unregister() {
  local pods=(pods --all-namespaces --field-selector "spec.nodeName=$SECOND_NAME")
  on_node kubectl delete node "$SECOND_NAME" --ignore-not-found >/dev/null
  # kubectl warns about --force even when there is nothing to delete.
  [[ $(on_node kubectl get "${pods[@]}" --output name) ]] || return 0
  on_node kubectl delete "${pods[@]}" --force --ignore-not-found >/dev/null
}

second_node_join() {
  local name
  running node || die "not up"
  ! with_second_node running node || die "the second node has joined already"
  second_node_leave # What a killed run left behind.
  trap second_node_leave EXIT
  trap 'exit 1' HUP INT TERM
  with_second_node node_state_create
  with_second_node cgroups_create
  network_add_second_node
  with_second_node node_create
  with_second_node component_start containerd
  images_export | with_second_node on_node ctr --namespace k8s.io images import - >/dev/null
  second_node_register
  for name in kubelet kube-proxy; do with_second_node component_start "$name"; done
  await "the second node" on_node kubectl wait --for condition=Ready "node/$SECOND_NAME" --timeout 5s
  trap - EXIT
  echo "lab: joined in ${SECONDS}s" >&2
}

# Removes what the second node has on the machine, which needs no API server. Its logs stay.
second_node_remove() {
  with_second_node cgroups_remove
  network_remove_second_node
  [[ ! -e $STATE/.lab ]] || rm -rf --one-file-system "${STATE:?}/second"
}

second_node_leave() {
  running node || die "not up"
  second_node_remove
  second_node_unregister
}
