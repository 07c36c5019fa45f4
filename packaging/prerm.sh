#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The archive stays: it is the machine's history, and not the package's.
set -e

[ "$1" = remove ] || exit 0
if [ -d /run/systemd/system ]; then
	systemctl disable --now perfbuf-archive.service perfbuf-mce.service
fi
deb-systemd-helper purge perfbuf-archive.service perfbuf-mce.service
