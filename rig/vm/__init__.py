# SPDX-License-Identifier: GPL-2.0
"""Boot what was built in QEMU, and talk to it."""
