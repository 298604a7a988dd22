# shellcheck shell=bash
# Bringing the whole lab up, and taking it down.

# Fills in each @NAME@ from settings.sh.
render_config() {
  local template text name
  for template in "$LAB_DIR"/config/*; do
    text=$(<"$template")
    for name in STATE NODE_STATE CNI_BIN NODE_NAME NODE_IP PROXY_IP POD_CIDR NODE_POD_CIDR SERVICE_CIDR DNS_IP; do
      text=${text//"@$name@"/"${!name}"}
    done
    echo "$text" >"$NODE_STATE/config/${template##*/}"
  done
}

node_state_create() {
  mkdir -p "$NODE_STATE"/{config,home,kube,manifests,pid,run,var-lib} "$NODE_LOG/node"
  render_config
}

state_create() {
  mkdir -p "$STATE"
  touch "$STATE/.lab"
  find "$STATE" -xdev -mindepth 1 ! -name .lab -delete
  node_state_create
}

kubeadm_phase() {
  on_node kubeadm init phase "$@" --config "$STATE/config/kubeadm.yaml" &>>"$STATE/log/kubeadm.log" ||
    die "kubeadm init phase $1 failed:"$'\n'"$(tail -n 10 "$STATE/log/kubeadm.log")"
}

start_control_plane() {
  component_launch etcd
  component_launch containerd
  kubeadm_phase certs all
  kubeadm_phase kubeconfig all --kubeconfig-dir "$STATE/kube"
  component_await etcd
  component_launch apiserver
  component_await containerd
  images_preload
  component_await apiserver

  # kubeadm-config and kubelet-config, then cluster-info.
  kubeadm_phase upload-config all --kubeconfig "$ADMIN_KUBECONFIG"
  kubeadm_phase bootstrap-token --skip-token-print --kubeconfig "$ADMIN_KUBECONFIG"
  on_node kubectl create clusterrolebinding lab:apiserver-to-kubelet \
    --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client >/dev/null
}

start_the_rest() {
  local name names=(controller-manager scheduler kubelet kube-proxy prometheus proxy)
  for name in "${names[@]}"; do component_launch "$name"; done
  for name in "${names[@]}"; do component_await "$name"; done
  await "the node" on_node kubectl wait --for condition=Ready "node/$NODE_NAME" --timeout 5s
  await "the default service account" on_node kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

cluster_up() {
  preflight
  cluster_down # What a killed run left behind.
  trap cluster_down EXIT
  trap 'exit 1' HUP INT TERM
  state_create
  cgroups_create
  network_create
  node_create
  start_control_plane
  start_the_rest
  trap - EXIT
  echo "lab: up in ${SECONDS}s" >&2
}

# Logs and configuration stay until the next `up`.
cluster_down() {
  second_node_remove
  cgroups_remove
  network_remove
  [[ ! -e $STATE/.lab ]] || rm -rf --one-file-system "${STATE:?}"/{home,kube,pid,pki,run,var-lib}
}
