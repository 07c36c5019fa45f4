#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Enable the units, unless the operator has disabled them since they were first installed.
set -e

units="perfbuf-archive.service perfbuf-mce.service"

[ "$1" = configure ] || exit 0
for unit in $units; do
	if deb-systemd-helper --quiet was-enabled "$unit"; then
		deb-systemd-helper enable "$unit"
	else
		deb-systemd-helper update-state "$unit"
	fi
done
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# shellcheck disable=SC2086 # one word for each unit
	deb-systemd-invoke restart $units || true
fi
