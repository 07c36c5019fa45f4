# SPDX-License-Identifier: GPL-2.0
i386_ss.add(when: 'CONFIG_TCG', if_true: files(
  'branch.c',
  'ds.c',
  'flow.c',
  'msr.c',
  'output.c',
  'packet.c',
  'pmu.c',
  'timing.c',
))
