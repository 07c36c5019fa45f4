# SPDX-License-Identifier: GPL-2.0
"""Apply the patches, and write a tree's changes back to them."""
