# SPDX-License-Identifier: GPL-2.0
"""What the kernel of one base has stored is read after booting that of another."""

import itertools
import shutil

import pytest

import crash
import mcelog
from crash import Machine
from mcelog import expected, registers
from rig.base.common import BASES
from rig.vm import mce

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]

# The program ends by a signal that it sends itself.
DIES = "perfbuf run -- busybox sh -c 'kill -SEGV $$'"


@pytest.mark.parametrize("writer, reader", itertools.permutations(BASES, 2))
def test_an_image_a_core_a_dump_and_surviving_ram(tmp_path, writer, reader):
    with Machine(base=writer) as machine:
        assert machine.run("uname -r").stdout.startswith(f"{writer}.")
        boot_id = machine.boot_id()
        machine.run(f"perf-patched record --detach marks --survive {crash.MARKS}")
        machine.mark("mark-across")
        machine.log_errors([(mce.INTEL_CORRECTED, 1)])
        shutil.copytree(machine.copy(crash.ROOT), tmp_path / "images")

        machine.run("echo 0 >/sys/module/perfbuf/parameters/pt")
        machine.run(f"ulimit -c unlimited; {DIES}; cp core* /share/core")
        machine.run("echo 32K >/sys/module/perfbuf/parameters/pt")
        machine.crash("panic", 1)
        machine.monitor("stop")
        region = machine.region()
        shutil.move(machine.share / "core", tmp_path / "core")
        shutil.move(machine.dump(), tmp_path / "vmcore")

    with Machine(base=reader, region=region) as machine:
        assert machine.run("uname -r").stdout.startswith(f"{reader}.")
        machine.mount()

        def shown(arguments, kind=None):
            return crash.parse(machine.run(f"perfbuf {arguments} --json", timeout=300).stdout, kind)

        for place in "last-boot/", f"/host{tmp_path}/images/", f"/host{tmp_path}/vmcore --log ":
            assert [shown(f"list {place}{name}", "log")[0]["boot_id"]
                    for name in ("marks", "mce", "pt")] == [boot_id] * 3
            assert registers(mcelog.errors(shown(f"show {place}mce"))) == [
                expected(mce.INTEL_CORRECTED, 1)]
            assert [each["fields"]["newcomm"] for each in shown(f"show {place}marks", "sample")
                    ] == ["mark-across"]

        core = shown(f"show /host{tmp_path}/core")
        assert core[0]["signal_name"] == "SIGSEGV"
        assert [each["kind"] for each in core if each["type"] == "branch"].count("call") > 1

        # The other kernel's trace needs that kernel's code.
        code = crash.bundle(None, writer)
        trace = crash.Trace.of(machine.copy() / "pt", "--vmlinux", code / "vmlinux",
                               "--modules", code / "lib/modules")
        assert crash.CHAIN[-1] in trace.entered[1]
