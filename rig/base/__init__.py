# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel, the cache and what every other part needs."""
