#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# QEMU's compiler. It optimises only the code that a running guest spends its
# time in: the rest is most of the source, and compiles much faster at -O0.

for source; do :; done
case $source in
*/target/i386/tcg/*) level=2 ;;
*/accel/tcg/cputlb.c | */accel/tcg/cpu-exec.c | */accel/tcg/tcg-runtime.c) level=2 ;;
*/tcg/*.c | */softmmu/physmem.c | */softmmu/memory.c | */softmmu/cpu-timers.c) level=1 ;;
*/util/qht.c | */util/bitmap.c | */util/bitops.c | */target/i386/helper.c) level=1 ;;
*/qom/object.c | */util/qemu-thread-posix.c | */cpus-common.c | */softmmu/cpus.c) level=1 ;;
*) level=0 ;;
esac
# With --disable-pie QEMU forgets to tell the linker.
exec gcc -no-pie "$@" "-O$level"
