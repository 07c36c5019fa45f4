#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The package does not enable its unit, but the operator may have.
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now perfbuf-mce.service
fi
