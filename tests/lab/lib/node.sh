# shellcheck shell=bash
# A node's namespaces: making them, and running commands in them.

# Whether the process recorded under NAME still runs.
running() { [[ -s $NODE_STATE/pid/$1 ]] && cgroups_hold "$(<"$NODE_STATE/pid/$1")"; }

# The process that PID forked to get into a PID namespace.
forked_child() {
  grep -qxE 'nsenter|unshare' "/proc/$1/comm" && pgrep --oldest --parent "$1"
}

node_create() {
  local parent init namespaces=(--mount --uts --ipc --cgroup)
  [[ ${LAB_PIDNS:-1} == 0 ]] || namespaces+=(--pid)
  (
    # The cgroup that unshare runs in becomes the root that the node sees.
    cgroup_move "$SUBTREE" "$BASHPID"
    exec nsenter --net="/run/netns/$NODE_NETNS" env -i PATH="$PATH" \
      setsid unshare "${namespaces[@]}" --propagation private --fork \
      "$LAB_DIR/node-init.sh" "$(readlink /proc/self/ns/mnt)" "$NODE_STATE" "$NODE_LOG" "$NODE_NAME"
  ) </dev/null &>"$NODE_LOG/node.log" &
  parent=$!
  disown
  await "the node's namespaces" test -e "$NODE_STATE/run/node-ready"

  init=$(forked_child "$parent")
  echo "$init" >"$NODE_STATE/pid/node"
  cgroup_move "$SUBTREE/system" "$parent"
  cgroup_move "$SUBTREE/system" "$init"
  cgroups_delegate
}

# node_exec [VAR=value...] COMMAND...: replaces the calling shell. Of the caller's environment only
# PATH goes along, so the machine's own proxy settings never reach the lab.
node_exec() {
  running node || die "not up"
  cgroup_move "$SUBTREE/system" "$BASHPID"
  exec nsenter --target "$(<"$NODE_STATE/pid/node")" --mount --net --uts --ipc --pid --cgroup \
    env -i --chdir="$PWD" PATH="$PATH" HOME="$NODE_STATE/home" KUBECONFIG="$ADMIN_KUBECONFIG" "$@"
}

on_node() { (node_exec "$@"); }
