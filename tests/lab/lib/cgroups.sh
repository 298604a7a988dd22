# shellcheck shell=bash
# A node's cgroup subtree, on hybrid and on pure v2 hosts. Every process of the lab is in one:
#
#   system    the node's daemons, and commands run there
#   kubelet   pods
#   corp      the proxy, in the first node's subtree

readonly MEMORY_LIMIT=6G

if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  UNIFIED=/sys/fs/cgroup
  HIERARCHIES=("$UNIFIED")
else
  UNIFIED=/sys/fs/cgroup/unified
  mapfile -t HIERARCHIES < <(findmnt -rn -t cgroup,cgroup2 -o TARGET | grep '^/sys/fs/cgroup/' | sort -u)
fi

cgroups_are_hybrid() { [[ $UNIFIED != /sys/fs/cgroup ]]; }

cgroups_create() {
  local group hierarchy file cpuset
  for group in "$SUBTREE" "${CGROUPS[@]/#/$SUBTREE/}"; do
    for hierarchy in "${HIERARCHIES[@]}"; do
      mkdir "$hierarchy/$group"
    done
    # A v1 cpuset is born empty, and then accepts no process.
    cpuset=/sys/fs/cgroup/cpuset/$group
    if cgroups_are_hybrid && [[ -d $cpuset ]]; then
      for file in cpuset.cpus cpuset.mems; do
        cat "$cpuset/../$file" >"$cpuset/$file"
      done
    fi
  done
  if cgroups_are_hybrid; then
    echo "$MEMORY_LIMIT" >"/sys/fs/cgroup/memory/$SUBTREE/memory.limit_in_bytes"
  else
    echo "$MEMORY_LIMIT" >"$UNIFIED/$SUBTREE/memory.max"
  fi
}

# cgroup_move GROUP PID
cgroup_move() {
  local hierarchy
  for hierarchy in "${HIERARCHIES[@]}"; do
    echo "$2" >"$hierarchy/$1/cgroup.procs"
  done
}

# Hands the v2 controllers down. The kernel refuses while the top of the subtree holds a process.
cgroups_delegate() {
  local controller controllers
  cgroups_are_hybrid && return
  read -ra controllers <"$UNIFIED/$SUBTREE/cgroup.controllers"
  for controller in "${controllers[@]}"; do
    echo "+$controller" >"$UNIFIED/$SUBTREE/cgroup.subtree_control"
  done
}

# Whether PID is a live process of the subtree, and not a stranger that was given the same number.
cgroups_hold() {
  grep -qsE "^0::/$SUBTREE(/|$)" "/proc/$1/cgroup" && grep -qs '^State:.[^ZX]' "/proc/$1/status"
}

cgroups_pids() {
  find "$UNIFIED/$SUBTREE" -name cgroup.procs -exec cat {} + 2>/dev/null || true
}

# Kills what is in the subtree; succeeds once there was nothing to kill.
cgroups_drain() {
  local pid pids
  mapfile -t pids < <(cgroups_pids)
  for pid in "${pids[@]}"; do
    if cgroups_hold "$pid"; then kill -KILL "$pid" || true; fi
  done
  ((${#pids[@]} == 0))
}

cgroup_remove_tree() {
  [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +
}

cgroups_remove() {
  local hierarchy
  await "the lab's processes to exit" cgroups_drain
  for hierarchy in "${HIERARCHIES[@]}"; do
    await "removal of $hierarchy/$SUBTREE" cgroup_remove_tree "$hierarchy/$SUBTREE"
  done
}
