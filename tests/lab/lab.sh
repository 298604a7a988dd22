#!/bin/bash
# The command line of the lab: a real Kubernetes in private namespaces. See README.md.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

LAB_DIR=$(dirname "$(readlink -f "$0")")
source "$LAB_DIR/lib/settings.sh"
source "$LAB_DIR/lib/wait.sh"
source "$LAB_DIR/lib/cgroups.sh"
source "$LAB_DIR/lib/network.sh"
source "$LAB_DIR/lib/cut-off.sh"
source "$LAB_DIR/lib/node.sh"
source "$LAB_DIR/lib/components.sh"
source "$LAB_DIR/lib/images.sh"
source "$LAB_DIR/lib/preflight.sh"
source "$LAB_DIR/lib/cluster.sh"
source "$LAB_DIR/lib/second-node.sh"

usage() {
  cat >&2 <<EOF
usage: LAB_STATE=DIR lab.sh [second] COMMAND

  up | down
  join | leave                               add or remove the second node
  cut-off | reconnect                        the API server's way to the kubelets

on the first node, or after "second" on the second:

  status
  start | restart COMPONENT [VAR=value...]   with exactly that extra environment
  stop COMPONENT
  logs COMPONENT
  import FILE                                an OCI or Docker image archive
  image NAME [BINARY...]                     build busybox plus BINARY... and import it
  kubectl | helm | ctr ARG...
  exec [VAR=value...] COMMAND [ARG...]       in the node's namespaces

components: ${COMPONENTS[*]}
EOF
  exit 2
}

if [[ ${1:-} == second ]]; then
  select_second_node
  shift
fi
command=${1:-}
shift || usage
case $command in
  up | down | join | leave | cut-off | reconnect) [[ $NODE_NAME != "$SECOND_NAME" ]] || usage ;;
  status | kubectl | helm | ctr) ;;
  start | restart | stop | logs) component_known "${1:-}" || usage ;;
  import | image | exec) (($# > 0)) || usage ;;
  *) usage ;;
esac
((EUID == 0)) || die "needs root"
[[ $STATE ]] || die "set LAB_STATE to a directory for the lab's state"

case $command in
  up) cluster_up ;;
  down) cluster_down ;;
  join) second_node_join ;;
  leave) second_node_leave ;;
  cut-off) kubelets_cut_off ;;
  reconnect) kubelets_reconnect ;;
  status) components_status ;;
  start) component_start "$@" ;;
  stop) component_stop "$1" ;;
  restart)
    component_stop "$1"
    component_start "$@"
    ;;
  logs) cat "$NODE_LOG/$1.log" ;;
  import) image_import "$1" ;;
  image) image_build "$1" '["/bin/sh"]' "${@:2}" ;;
  kubectl | helm) node_exec "$command" "$@" ;;
  ctr) node_exec ctr --namespace k8s.io "$@" ;;
  exec) node_exec "$@" ;;
esac
