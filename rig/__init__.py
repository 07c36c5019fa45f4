# SPDX-License-Identifier: GPL-2.0
"""Assemble the patch series, build it and boot it. See docs/rig.md."""
