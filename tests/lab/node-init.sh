#!/bin/bash
# The first process in a node's namespaces: lays out its file systems, then keeps them alive.
set -euo pipefail

if (($# != 4)) || [[ $1 != mnt:* || $1 == "$(readlink /proc/self/ns/mnt)" ]]; then
  echo "node-init.sh is run by lab.sh, in a new mount namespace" >&2
  exit 2
fi
readonly state=$2 log=$3 node_name=$4

# A new /sys shows this network namespace's interfaces, and cgroups rooted at the node's subtree.
mount_sys() {
  local mounts target type options
  mounts=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | grep '^/sys/fs/cgroup' | sort -u)
  umount --recursive /sys
  mount -t sysfs sysfs /sys
  mount -t bpf bpf /sys/fs/bpf
  if grep -q '^/sys/fs/cgroup cgroup2 ' <<<"$mounts"; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r target type options; do
    mkdir "$target"
    mount -t "$type" -o "$options" "$type" "$target"
    # Controllers that share a hierarchy, such as cpu,cpuacct, are also looked up one by one.
    if [[ $target == *,* ]]; then
      tr , '\n' <<<"${target##*/}" | xargs -I{} ln -s "${target##*/}" /sys/fs/cgroup/{}
    fi
  done <<<"$mounts"
}

# Leaves only this network namespace's sysctls writable. The kubelet exits unless some global ones
# read as it wants, so it is shown files that say so.
shield_sysctls() {
  local setting stand_in
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp -p /run sysctl.XXXXXX)
    echo "${setting#*=}" >"$stand_in"
    chmod 444 "$stand_in"
    mount --bind -o ro "$stand_in" "/proc/sys/${setting%=*}"
  done
}

mount_state() {
  mount --bind "$state/var-lib" /var/lib
  mount --bind "$log/node" /var/log
  mount --bind "$state/config/hosts" /etc/hosts
  # With systemd-resolved this is a link into /run, which is empty here.
  local resolv_conf
  resolv_conf=$(readlink -m /etc/resolv.conf)
  [[ $resolv_conf != /run/* ]] || install -D /dev/null "$resolv_conf"
  mount --bind "$state/config/resolv.conf" "$resolv_conf"
  # A fixed path, for configuration that is read in place.
  ln -s "$state" /run/lab
}

mount -t proc proc /proc
mount -t tmpfs tmpfs /run
mount_sys
shield_sysctls
mount_state
mount --make-rshared /
hostname "$node_name"
touch "$state/run/node-ready"

# As process 1, bash reaps orphans while it waits. A pipe that nobody writes to needs no child.
mkfifo /run/never
while true; do read -rt 1 <>/run/never || true; done
