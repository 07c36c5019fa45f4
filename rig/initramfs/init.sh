#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The guest's first process. If it fails, the kernel panics and the rig says so.
set -e
export PATH=/bin:/rig/bin:/usr/bin:/usr/sbin HOME=/tmp

mkdir -p /proc /sys /dev /tmp /host /share /usr /etc /lib "$(readlink /rig)"
chmod 1777 /tmp
chmod a+rx /root
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t debugfs none /sys/kernel/debug
mount -t tracefs none /sys/kernel/tracing
rig-mounts up

ln -s /usr/lib/x86_64-linux-gnu /rig/lib/modules /lib/
ln -s /usr/lib64 /usr/sbin /
ln -s /usr/bin/bash /bin/
ln -s /proc/self/fd /dev/fd
cd /tmp

# For make coverage.
if [ -x /share/.perfbuf ]; then
	cp /share/.perfbuf /bin/perfbuf
	mkdir -m 1777 /gcov
	export GCOV_PREFIX=/gcov GCOV_ERROR_FILE=/dev/null
fi

# A boot parameter that the kernel does not know arrives as a variable.
if [ -n "${rig_shell:-}" ]; then
	setsid cttyhack sh || true
	poweroff -f
fi
exec rig-agent
