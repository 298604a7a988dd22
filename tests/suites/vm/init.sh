#!/bin/sh
# The guest's first process. The kernel passes RIG_LAYOUT on from its command line.
export PATH=/usr/sbin:/usr/bin:/bin RIG_AGENT=/rig/proxywatch
/bin/busybox --install -s /bin
ln -s /bin/busybox /sbin/modprobe
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
echo "guest: Linux $(uname -r)"
if [ "$RIG_LAYOUT" = systemd ]; then
  exec /lib/systemd/systemd --unit rig.service
elif [ "$RIG_LAYOUT" = cgroup2 ]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  mkdir /sys/fs/cgroup/pids
  mount -t cgroup -o pids cgroup /sys/fs/cgroup/pids
fi
/rig/guest --test-threads 1 --nocapture --color never "$RIG_LAYOUT::"
poweroff -f
