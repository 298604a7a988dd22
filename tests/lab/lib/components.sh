# shellcheck shell=bash
# The lab's daemons: how each is started, known to be ready, and stopped.

component_known() { [[ " ${COMPONENTS[*]} " == *" $1 "* && $1 != *" "* ]]; }

# component_exec NAME [VAR=value...]: replaces the calling shell.
component_exec() {
  local name=$1
  shift
  case $name in
    proxy) corp_exec "$@" setsid tinyproxy -d -c "$STATE/config/tinyproxy.conf" ;;
    etcd)
      node_exec "$@" setsid etcd --data-dir /run/etcd --listen-peer-urls http://127.0.0.1:2380 \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
      ;;
    containerd) node_exec "$@" setsid containerd --config "$NODE_STATE/config/containerd.toml" ;;
    apiserver)
      node_exec "$@" setsid kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --advertise-address "$NODE_IP" --service-cluster-ip-range "$SERVICE_CIDR" \
        --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
        --client-ca-file "$PKI/ca.crt" --authorization-mode Node,RBAC \
        --enable-admission-plugins NodeRestriction --allow-privileged \
        --feature-gates MutatingAdmissionPolicy=true \
        --runtime-config admissionregistration.k8s.io/v1beta1=true \
        --kubelet-client-certificate "$PKI/apiserver-kubelet-client.crt" \
        --kubelet-client-key "$PKI/apiserver-kubelet-client.key" \
        --kubelet-preferred-address-types InternalIP \
        --service-account-key-file "$PKI/sa.pub" --service-account-signing-key-file "$PKI/sa.key" \
        --service-account-issuer https://kubernetes.default.svc.cluster.local
      ;;
    controller-manager)
      node_exec "$@" setsid kube-controller-manager --kubeconfig "$STATE/kube/controller-manager.conf" \
        --leader-elect=false --secure-port 0 --use-service-account-credentials \
        --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/sa.key" \
        --allocate-node-cidrs --cluster-cidr "$POD_CIDR" --service-cluster-ip-range "$SERVICE_CIDR" \
        --flex-volume-plugin-dir /var/lib/flex
      ;;
    scheduler)
      node_exec "$@" setsid kube-scheduler --kubeconfig "$STATE/kube/scheduler.conf" \
        --leader-elect=false --secure-port 0
      ;;
    kubelet)
      node_exec "$@" setsid kubelet --config "$NODE_STATE/config/kubelet.yaml" \
        --kubeconfig "$NODE_STATE/kube/kubelet.conf" --node-ip "$NODE_IP"
      ;;
    kube-proxy) node_exec "$@" setsid kube-proxy --config "$NODE_STATE/config/kube-proxy.yaml" ;;
    prometheus)
      node_exec "$@" setsid prometheus --config.file "$LAB_DIR/prometheus.yaml" \
        --web.listen-address 127.0.0.1:9090 --storage.tsdb.path /var/lib/prometheus
      ;;
  esac
}

node_serves() { on_node curl --silent --fail --max-time 5 "$1"; }

component_ready() {
  case $1 in
    proxy) ip netns exec "$CORP_NETNS" ss -Hltn 'sport = 3128' | grep -q . ;;
    etcd) node_serves http://127.0.0.1:2379/health ;;
    containerd) on_node ctr --connect-timeout 1s version ;;
    apiserver) on_node kubectl get --raw /readyz --request-timeout 5s ;;
    kubelet) node_serves http://127.0.0.1:10248/healthz ;;
    kube-proxy) node_serves http://127.0.0.1:10249/healthz ;;
    prometheus) node_serves http://127.0.0.1:9090/-/ready ;;
    controller-manager | scheduler) true ;; # They listen on no port here.
  esac
}

component_stopped() { ! running "$1"; }
component_settled() { component_stopped "$1" || component_ready "$1"; }

# record_pid NAME PID: succeeds once the daemon launched as PID is known, or has died.
record_pid() {
  [[ -e /proc/$2 ]] || return 0
  if [[ $1 == proxy ]]; then
    cgroups_hold "$2" && echo "$2" >"$NODE_STATE/pid/$1"
  else
    forked_child "$2" >"$NODE_STATE/pid/$1"
  fi
}

# component_launch NAME [VAR=value...]: does not wait until it is ready.
component_launch() {
  local setting pid
  running node || die "not up"
  component_stopped "$1" || die "$1 is already running"
  for setting in "${@:2}"; do
    [[ $setting == ?*=* ]] || die "expected VAR=value, got '$setting'"
  done
  (cd / && component_exec "$@") </dev/null &>>"$NODE_LOG/$1.log" &
  pid=$!
  disown
  await "$1 to start" record_pid "$1" "$pid"
}

component_await() {
  await "$1 to be ready" component_settled "$1"
  running "$1" || die "$1 exited:"$'\n'"$(tail -n 10 "$NODE_LOG/$1.log")"
}

component_start() {
  component_launch "$@"
  component_await "$1"
}

component_stop() {
  local pid
  running "$1" || return 0
  pid=$(<"$NODE_STATE/pid/$1")
  kill "$pid"
  # The API server would wait a minute for open watches.
  within 5 component_stopped "$1" || kill -KILL "$pid" || true
  await "$1 to exit" component_stopped "$1"
}

# Fails unless everything runs.
components_status() {
  local name status=0
  running node || die "not up"
  for name in node "${COMPONENTS[@]}"; do
    if running "$name"; then
      echo "$name $(<"$NODE_STATE/pid/$name")"
    else
      echo "$name stopped"
      status=1
    fi
  done
  return "$status"
}
