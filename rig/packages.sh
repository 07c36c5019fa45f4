#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Install whichever packages of a list, by default packages.txt, are missing.
set -eu

wanted=$(sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "${1:-$(dirname "$0")/packages.txt}" | sort -u)
if [ -n "${KERNEL:-}" ]; then
	wanted=$(echo "$wanted" | grep -v '^linux-source-')
fi

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	echo "There is no apt here. Install your system's equivalents of these Debian packages:"
	echo "$wanted" | xargs | fold -s
	exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=$(echo "$wanted" | grep -vxF "$installed" | xargs)
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" != 0 ]; then
	if ! command -v sudo >/dev/null; then
		echo "As root, run: apt-get install $missing" >&2
		exit 1
	fi
	sudo=sudo
fi

echo "Installing with ${sudo:+sudo }apt-get: $missing"
$sudo apt-get -q update || echo "Going on with the package lists as they are." >&2
# Only guests run kexec. By default the package would take over this machine's reboots.
case " $missing " in *" kexec-tools "*)
	echo 'kexec-tools kexec-tools/load_kexec boolean false' | $sudo debconf-set-selections ;;
esac
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=600 \
	--no-install-recommends install $missing
