# SPDX-License-Identifier: GPL-2.0
"""The larger targets of the Makefile."""
