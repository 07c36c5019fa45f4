#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: perfbuf-check-hardware [FILE]
#
# Try perfbuf on this machine, and print a report. Run it as root. FILE, by default
# perfbuf-report.tar.gz, gets the report, and the trace of a known program with that program.
#
# It injects no error, crashes nothing and loads no module. It traces commands
# of its own, and runs the PT recorder for a moment if that is off. What it
# starts, it removes. The status is 1 if a check has failed.
set -u

pmus=/sys/bus/event_source/devices
recorder=/sys/module/perfbuf/parameters/pt
file=${1:-perfbuf-report.tar.gz}
failed=0 started=

refuse() {
	echo "$0: $*" >&2
	exit 2
}

case $#:$file in [01]:[!-]*) ;; *) refuse "usage: ${0##*/} [FILE]" ;; esac
[ "$(id -u)" = 0 ] || refuse "run it as root"
[ -d /sys/fs/perf ] || refuse "this kernel has no CONFIG_PERF_FS"
[ ! -e "$file" ] || refuse "$file: exists; remove it, or name another file"
[ -w "$(dirname "$file")/." ] || refuse "$file: its directory is missing, or cannot be written"
work=$(mktemp -d) || exit 2
kept=$work/perfbuf-report
mkdir "$kept"
export work kept

stop_recorder() {
	[ -z "$started" ] || echo 0 >$recorder
	started=
}

trap 'stop_recorder; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

say() {
	printf '%-5s %s\n' "$1" "$2" | tee -a "$kept/report"
}

# check TITLE COMMAND...
check() {
	title=$1
	shift
	if "$@" >"$work/said" 2>&1; then
		say ok "$title"
	else
		say FAIL "$title"
		tail -n 10 "$work/said" | sed 's/^/      /' | tee -a "$kept/report"
		failed=1
	fi
}

# A traced shell has its own buffer read.
# shellcheck disable=SC2016,SC2317 # the inner shell expands it; check() calls it
record_page_faults() {
	perfbuf run -e page-faults --size 32K -- sh -c 'perfbuf show $$ --json; exit' |
		grep '"type":"sample"'
}

# shellcheck disable=SC2016,SC2317
compare_with_steps() {
	known=$(command -v perfbuf-known) || { echo "perfbuf-known is not installed" && return 1; }
	[ -s "$kept/steps" ] || "$known" steps >"$kept/steps" || return
	cp "$known" "$kept/program"
	pmu=$1 perfbuf run -e "$1//u" --size 64K -- "$known" run '
		# BTS has kernel addresses even in a trace of user mode, so only PT is kept.
		[ $pmu = intel_bts ] || perfbuf save $PPID --aux -o "$kept/$pmu" >/dev/null
		perfbuf show $PPID --json -n 2000 >"$work/json"' || return

	from='"from":"\([^"]*\)","from_symbol":"known_code+'
	to='"to":"\([^"]*\)","to_symbol":"known_code+'
	sed -n 's/.*"count":\([0-9]*\),'"$from.*$to"'.*/\1 \2 \3/p' "$work/json" |
		awk '{ for (i = 0; i < $1; i++) print $2, $3 }' >"$work/traced"
	[ -s "$kept/steps" ] && diff "$kept/steps" "$work/traced"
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

least_of_three() {
	for _ in 1 2 3; do load; done | sort -n | head -n 1
}

# held COMMAND...: the milliseconds in the ring of CPU 0, while that has kept it busy
held() {
	echo 0 >$recorder
	perfbuf start pt --size 1M --cpus 0
	taskset 1 timeout 4 "$@" 2>/dev/null &
	sleep 3
	perfbuf stop pt
	wait
	perfbuf show pt --cpu 0 --json 2>/dev/null |
		sed -n 's/.*"held_ns":\([0-9]*\).*/\1/p' |
		awk '{ printf "%.1f", $1 / 1e6 }' | grep . || echo "?"
}

try_the_recorder() {
	# Where there is another CPU, keep this script's own work out of the trace.
	taskset -p -c "$(($(nproc) - 1))" $$ >/dev/null 2>&1
	without=$(least_of_three)
	started=yes
	check "the PT recorder starts" perfbuf start pt --size 1M --cpus 0
	with=$(least_of_three)
	check "the kernel's PT trace decodes" decode_the_recorder
	say cost "system calls: ${with}0 ms with the recorder, ${without}0 ms without"
	say ring "1M holds $(held dd if=/dev/zero of=/dev/null bs=1) ms of system calls"
	say ring "1M holds $(held sh -c 'while :; do :; done') ms of a CPU in user mode"
	say ring "each load was traced for about 3000 ms, so a figure near that is too low"
	stop_recorder
}

cpuinfo() {
	sed -n "s/^$1[[:space:]]*: //p" /proc/cpuinfo | head -n 1
}

say cpu "$(cpuinfo 'model name'), microcode $(cpuinfo microcode)"
say model "$(cpuinfo 'cpu family') $(cpuinfo model) $(cpuinfo stepping)"
say linux "$(uname -r), with: $(grep -o 'perfbuf\.[^ ]*' /proc/cmdline | xargs)"
say pt "$(cd $pmus/intel_pt/caps 2>/dev/null && grep . ./* | cut -c3- | xargs || echo none)"

check "the logs can be listed" perfbuf list
if [ -d /sys/fs/perf/mce ]; then
	check "the machine-check log can be read" perfbuf show mce --summary
	say mce "$(head -n 1 "$work/said")"
else
	say skip "the machine-check log is off"
fi
check "a thread records its page faults" record_page_faults

if [ -r $recorder ] && [ "$(cat $recorder)" != 0 ]; then
	say skip "traces: the PT recorder is in use, and is left alone"
else
	if [ -d $pmus/intel_bts ]; then
		check "BTS has the branches that single-stepping finds" compare_with_steps intel_bts
	else
		say skip "there is no BTS"
	fi
	if [ -d $pmus/intel_pt ] && [ -w $recorder ] && [ ! -e /sys/fs/perf/pt ]; then
		check "PT has the branches that single-stepping finds" compare_with_steps intel_pt
		try_the_recorder
	else
		say skip "there is no PT, or it is in use"
	fi
fi

say ram "$(dmesg | sed -n 's/.*perfbuf: \(.* last boot .*\)/\1/p' | grep . || echo not set aside)"
tar -C "$work" -cf - perfbuf-report | gzip >"$file" || exit 2
echo "Please attach $file to your report. It has no kernel address."
exit $failed
