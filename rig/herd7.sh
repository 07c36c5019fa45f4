#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Print the path of a herd7: the one on the PATH, or else Debian's, fetched once.
#
# Debian 12 has no herdtools7. That of a later suite is unpacked under
# CACHE_DIR/herd7 with the C library that it needs. Nothing is installed.
set -euo pipefail
export LC_ALL=C

readonly SUITE=forky PACKAGES=(herdtools7 libc6 libgmp10)

die() {
	echo "$0: $*" >&2
	exit 1
}

fetch() {
	local tmp=$cache/fetch deb

	rm -rf "$tmp" "$cache/root"
	mkdir -p "$tmp/root"
	cd "$tmp"
	"$here/debian.sh" download "$SUITE" "${PACKAGES[@]}"
	for deb in *.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C root --exclude='./usr/bin/[!h]*' --exclude=gconv
	done
	mv root "$cache/root"

	cat >new <<-'END'
		#!/bin/sh
		usr=$(dirname "$0")/root/usr
		set -- "$usr"/lib/*/ld-linux*.so.? --library-path "$(dirname "$usr"/lib/*/libc.so.6)" \
		"$usr/bin/herd7" -set-libdir "$usr/share/herdtools7/herd" "$@"
		exec "$@"
	END
	chmod +x new
	mv new "$cache/herd7"
	cd "$cache"
	rm -rf "$tmp"
}

[[ $# == 1 && $1 && $1 != -* ]] || die "usage: herd7.sh CACHE_DIR"
command -v herd7 && exit

here=$(dirname "$(realpath "$0")")
cache=$(realpath -m "$1")/herd7
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
[[ -x $cache/herd7 ]] || fetch >&2
echo "$cache/herd7"
