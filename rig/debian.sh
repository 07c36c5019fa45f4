#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fetch from any suite of this machine's Debian mirror, and install nothing.
#
#   debian.sh mirror                        print the mirror's address
#   debian.sh download SUITE PACKAGE...     leave the packages, each NAME[:ARCH], in this directory
#   debian.sh source SUITE PACKAGE          leave its source package there
set -euo pipefail
export LC_ALL=C

die() {
	echo "$0: $*" >&2
	exit 1
}

# Labels are known only after "apt-get update".
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	local query=(apt-get indextargets --format '$(REPO_URI)') uri

	uri=$({
		"${query[@]}" 'Label: Debian'
		"${query[@]}" --no-release-info 'Release: bookworm' 'Component: main'
	} | sed -n 1p)
	[[ $uri ]] || die "apt's sources name no Debian mirror"
	echo "$uri"
}

# fetch TYPE SUITE ARGUMENT...: run apt-get with that suite as its only source.
fetch() {
	local uri apt word

	uri=$(mirror)
	state=$(mktemp -d)
	trap 'rm -rf "$state"' EXIT
	apt=(apt-get -q -o "Dir::Etc::SourceList=$state/sources.list"
		-o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$state/lists"
		-o Dir::State::Status=/dev/null -o "Dir::Cache=$state/cache"
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
	for word in "${@:4}"; do
		[[ $word != *:* ]] || apt+=(-o "APT::Architectures::=${word#*:}")
	done
	mkdir -p "$state/lists/partial" "$state/cache"
	echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $2 main" \
		>"$state/sources.list"
	"${apt[@]}" update --error-on=any
	"${apt[@]}" "${@:3}"
}

case ${1:-}:$# in
mirror:1) mirror ;;
download:[3-9]) fetch deb "$2" download "${@:3}" ;;
source:3) fetch deb-src "$2" source --download-only "$3" ;;
*) die "usage: debian.sh mirror | download SUITE PACKAGE... | source SUITE PACKAGE" ;;
esac
