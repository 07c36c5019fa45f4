#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Try perfbuf on this machine, and print a report. Run it as root.
#
# It injects no error, crashes nothing and loads no module. It traces commands
# of its own, and runs the PT recorder for a moment if that is off. What it
# starts, it removes. The status is 1 if a check has failed.
set -u

pmus=/sys/bus/event_source/devices
recorder=/sys/module/perfbuf/parameters/pt
failed=0 started=

[ "$(id -u)" = 0 ] || { echo "$0: run it as root" >&2; exit 2; }
[ -d /sys/fs/perf ] || { echo "$0: this kernel has no CONFIG_PERF_FS" >&2; exit 2; }
work=$(mktemp -d) || exit 2

stop_recorder() {
	[ -z "$started" ] || echo 0 >$recorder
	started=
}

trap 'stop_recorder; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

say() {
	printf '%-5s %s\n' "$1" "$2"
}

# check TITLE COMMAND...
check() {
	title=$1
	shift
	if "$@" >"$work/said" 2>&1; then
		say ok "$title"
	else
		say FAIL "$title"
		tail -n 10 "$work/said" | sed 's/^/      /'
		failed=1
	fi
}

# A traced shell has its own buffer read.
# shellcheck disable=SC2016,SC2317 # the inner shell expands it; check() calls it
trace_a_thread() {
	perfbuf run -e "$1" --size 32K -- sh -c 'perfbuf show $$ --json; exit' >"$work/json" &&
		grep -q "\"type\":\"$2\"" "$work/json"
}

# shellcheck disable=SC2317
decode_the_recorder() {
	perfbuf show pt --cpu 0 --json >"$work/pt.json" && grep -q '"type":"branch"' "$work/pt.json"
}

# Hundredths of a second for a load that is mostly system calls.
load() {
	read -r begin _ </proc/uptime
	taskset 1 dd if=/dev/zero of=/dev/null bs=1 count="${LOAD:-2000000}" 2>/dev/null
	read -r end _ </proc/uptime
	echo $((${end%.*} * 100 + 1${end#*.} - ${begin%.*} * 100 - 1${begin#*.}))
}

say cpu "$(sed -n 's/^\(model name\|microcode\)\t*: //p' /proc/cpuinfo | head -n 2 | xargs)"
say linux "$(uname -r), with: $(grep -o 'perfbuf\.[^ ]*' /proc/cmdline | xargs)"
say pt "$(cd $pmus/intel_pt/caps 2>/dev/null && grep . ./* | cut -c3- | xargs || echo none)"

check "the logs can be listed" perfbuf list
if [ -d /sys/fs/perf/mce ]; then
	check "the machine-check log can be read" perfbuf show mce --summary
	say mce "$(head -n 1 "$work/said")"
else
	say skip "the machine-check log is off"
fi
check "a thread records its page faults" trace_a_thread page-faults sample

if [ -r $recorder ] && [ "$(cat $recorder)" != 0 ]; then
	say skip "traces: the PT recorder is in use, and is left alone"
else
	if [ -d $pmus/intel_bts ]; then
		check "a thread's BTS trace decodes" trace_a_thread intel_bts//u branch
	else
		say skip "there is no BTS"
	fi
	if [ -d $pmus/intel_pt ] && [ -w $recorder ] && [ ! -e /sys/fs/perf/pt ]; then
		check "a thread's PT trace decodes" trace_a_thread intel_pt//u branch
		without=$(load)
		started=yes
		check "the PT recorder starts" perfbuf start pt --size 256K --cpus 0
		with=$(load)
		check "the kernel's PT trace decodes" decode_the_recorder
		stop_recorder
		say cost "system calls: ${with}0 ms with the recorder, ${without}0 ms without"
	else
		say skip "there is no PT, or it is in use"
	fi
fi

say ram "$(dmesg | sed -n 's/.*perfbuf: \(.* last boot .*\)/\1/p' | grep . || echo not set aside)"
exit $failed
