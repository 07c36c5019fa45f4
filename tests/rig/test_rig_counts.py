# SPDX-License-Identifier: GPL-2.0
"""The kernel's counts for 'make coverage'."""

import shutil

import pytest

from rig.vm import counts
from rig.vm.guest import Guest

# The first has run at boot and runs no more. The second runs at a panic.
QUIET, DYING = "log_size.gcda", "freeze.gcda"


@pytest.mark.stress
def test_the_counts_in_a_dead_kernel_are_those_of_debugfs_and_what_came_since(tmp_path):
    with Guest(flavor="debug", smp=1, allow=["Kernel panic"]) as guest:
        physical = int(guest.run(counts.WHERE).stdout, 16)
        guest.run("mkdir /live && find /sys/kernel/debug/gcov -name '*.gcda' "
                  "-exec cp --parents {} /live \\; && tar cf /share/live.tar /live")
        shutil.unpack_archive(guest.share / "live.tar", tmp_path)
        guest.start("echo c >/proc/sysrq-trigger")
        guest.wait_console("end Kernel panic|Rebooting in")
        counts.save(guest.monitor, guest.bundle / "vmlinux", physical, tmp_path / "dead")

    live, dead = ({str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.gcda")}
                  for root in (tmp_path / "live/sys/kernel/debug/gcov", tmp_path / "dead"))
    assert {name: len(live[name]) for name in live} == {name: len(dead[name]) for name in dead}
    same = {name.rsplit("/")[-1] for name in live if live[name] == dead[name]}
    assert QUIET in same and DYING not in same
