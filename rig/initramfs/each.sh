#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The first process of 'make each': upstream's selftests, what perffs holds, and an error.
export PATH=/bin

busybox mkdir /proc /sys /tmp
busybox mount -t proc none /proc
busybox mount -t sysfs none /sys
busybox mount -t devtmpfs none /dev

# Under -icount a loop can be preempted at the same place for ever. If sigtrap_threads has its
# event disabled there, its threads get no signal. Waking at odd times moves that place.
while :; do
	busybox usleep "$(busybox shuf -i 0-9999 -n 1)"
done &
stirrer=$!
busybox taskset -p 1 $stirrer >/dev/null

# On one CPU: under -icount the two take turns, and a test that races them can starve.
for test in /selftests/*; do
	busybox taskset 1 "$test" >/tmp/output 2>&1
	status=$?
	[ $status = 0 ] || busybox cat /tmp/output
	echo "each: ${test##*/} $status"
done
kill $stirrer

if busybox mount -t perffs none /sys/fs/perf 2>/dev/null; then
	for buffer in /sys/fs/perf/*/cpu0; do
		[ -e "$buffer" ] && busybox cat "$buffer" >/dev/null && echo "each: $buffer"
	done
	echo "each: perffs"
fi

if [ -e /bin/perfbuf ]; then
	busybox mount -t debugfs none /sys/kernel/debug
	sh /inject
	perfbuf list | busybox sed -n 's/^mce .*/each: listed mce/p'
	perfbuf show mce | busybox sed -n 's/.* \(status 0x[0-9a-f]*\) .*/each: shown \1/p'
fi
busybox reboot -f
