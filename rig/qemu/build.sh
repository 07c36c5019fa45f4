#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Build our QEMU unless it is cached, and print the path of the binary.
#
# Under CACHE_DIR/qemu:
#   source/     Debian's source package, unpacked and never changed
#   work-KEY/   the patched source and its objects, one for each way to compile
#   bin-KEY/    the binary, one for each state of this directory
set -euo pipefail
shopt -s nullglob
export LC_ALL=C

readonly SUITE=bookworm BINARY=qemu-system-x86_64
readonly CONFIGURE=(
	--target-list=x86_64-softmmu --with-devices-x86_64=perfbuf
	--without-default-features --without-default-devices
	--enable-tcg --enable-fdt=system --enable-virtfs --enable-attr --enable-cap-ng
	--disable-debug-info --disable-werror --disable-pie --disable-stack-protector
	--enable-trace-backends=nop
	--disable-install-blobs --disable-docs --disable-tools --disable-containers
	--with-git-submodules=ignore --firmwarepath=/usr/share/qemu:/usr/share/seabios
	--meson=/usr/bin/meson -Doptimization=0
)

die() {
	echo "$0: $*" >&2
	exit 1
}

digest() {
	sha256sum | cut -c1-16
}

# step DESCRIPTION FUNCTION: run it into the log, whose end a failure shows.
step() {
	local status

	echo "qemu: $1" >&2
	set +e
	(set -e; "$2") 3>&2 >>"$log" 2>&1
	status=$?
	set -e
	if ((status)); then
		tail -n 30 "$log" | cut -c1-300 >&2
		die "failed while $1; the log is $log"
	fi
}

fetch() {
	local tmp=$cache/fetch

	rm -rf "$tmp"
	mkdir -p "$tmp"
	cd "$tmp"
	"$here/../debian.sh" source "$SUITE" qemu
	dpkg-source --extract qemu_*.dsc source
	mv source "$cache/source"
	rm -rf "$tmp"
}

# Files that come out the same keep their times, so ninja rebuilds only the rest.
assemble() {
	local stage=$work/stage file

	rm -rf "$stage"
	mkdir -p "$work"
	cp -al "$cache/source" "$stage"
	for file in "$here"/patches/*.patch; do
		patch -d "$stage" -p1 --fuzz=0 --batch --no-backup-if-mismatch <"$file"
	done
	for file in "$here"/pt/*; do
		install -D -m 644 -t "$stage/target/i386/tcg/pt" "$file"
	done
	cp "$here/devices.mak" "$stage/configs/devices/x86_64-softmmu/perfbuf.mak"
	cp "$here/cc.sh" "$stage"
	rsync --recursive --links --perms --checksum --delete "$stage/" "$work/src"
	rm -rf "$stage"
}

configure() {
	rm -rf "$work/obj"
	mkdir "$work/obj"
	cd "$work/obj"
	PYTHON=/usr/bin/python3 ../src/configure --cc="$work/src/cc.sh" --cxx=false \
		"${CONFIGURE[@]}"
	touch configured
}

compile() {
	NINJA_STATUS='[%f/%t] ' ninja -C "$work/obj" -j "$(nproc)" "$BINARY" |
		while IFS= read -r line; do
			echo "$line"
			if [[ $line =~ ^\[([0-9]+00/[0-9]+)\] ]]; then
				echo "qemu: ${BASH_REMATCH[1]}" >&3
			fi
		done
	mkdir -p "$bin"
	install -s "$work/obj/$BINARY" "$bin/new"
	mv "$bin/new" "$bin/$BINARY"
}

inputs() {
	(cd "$here" && sha256sum build.sh cc.sh devices.mak patches/*.patch pt/*)
}

[[ $# == 1 && $1 && $1 != -* ]] || die "usage: build.sh CACHE_DIR"
here=$(dirname "$(realpath "$0")")
cache=$(realpath -m "$1")/qemu
bin=$cache/bin-$(inputs | digest)

if [[ ! -x $bin/$BINARY ]]; then
	[[ $cache != *[[:space:]:]* ]] || die "$cache: QEMU cannot build under a space or a colon"
	mkdir -p "$cache"
	exec 9>"$cache/lock"
	flock -n 9 || { echo "qemu: waiting for another build" >&2 && flock 9; }
fi
if [[ ! -x $bin/$BINARY ]]; then
	work=$cache/work-$(cat - "$here/cc.sh" <<<"${CONFIGURE[*]}" | digest)
	log=$cache/build.log
	: >"$log"
	[[ -d $cache/source ]] || step "fetching the source" fetch
	step patching assemble
	[[ -e $work/obj/configured ]] || step configuring configure
	step compiling compile
fi
echo "$bin/$BINARY"
