# SPDX-License-Identifier: GPL-2.0
i386_ss.add(when: 'CONFIG_TCG', if_true: files(
  'branch.c',
  'cache.c',
  'ds.c',
  'flow.c',
  'guest.c',
  'msr.c',
  'output.c',
  'packet.c',
  'pmu.c',
  'silicon.c',
  'smca.c',
  'timing.c',
))
