# SPDX-License-Identifier: GPL-2.0
"""perfbuf-check-hardware, with Intel PT and without."""

import re
import shutil

import pytest

import ptperf
import report
from rig.base.common import CHECKOUT
from rig.vm import machine
from rig.vm.guest import Guest

pytestmark = pytest.mark.stress
SCRIPT = "LOAD=10000 /share/check-hardware.sh"


def boot(cpu, append=""):
    return Guest(cpu=cpu, append=append, timeout=600)


def check(guest, arguments, **options):
    shutil.copy(CHECKOUT / "tools/perfbuf/check/check-hardware.sh", guest.share)
    return guest.run(f"{SCRIPT} {arguments}", timeout=500, **options)


@pytest.mark.parametrize("cpu, append, passed", [
    (machine.PT_CPU, ptperf.WITH_BTS, 7), (machine.BROADWELL, "", 6), ("EPYC", "", 3)])
def test_it_reports_and_leaves_one_small_file(cpu, append, passed, tmp_path):
    with boot(cpu, append) as guest:
        said = check(guest, "/share/file").stdout
        print(said)
        assert len(re.findall("^ok ", said, re.M)) == passed
        assert guest.run("ls /sys/fs/perf; ls -A /tmp").stdout.split() == ["faults", "mce", "ras"]

        path = shutil.copy(guest.share / "file", tmp_path / "report.tar.gz")
        assert path.stat().st_size < 64 << 10
        assert "intel_bts" not in report.unpack(path)
        assert said.startswith(report.unpack(path)["report"].decode())
        assert "file: exists" in check(guest, "/share/file", check=False).stderr
    if cpu != "EPYC":
        busy, in_user_mode = map(float, re.findall(r"1M holds ([\d.]+) ms", said))
        assert 0 < busy < in_user_mode
        ptperf.assert_same(*report.replay(report.unpack(path), tmp_path))


def test_a_branch_that_is_not_in_the_trace_is_a_failure():
    with boot(machine.PT_CPU) as guest:
        guest.run("""printf '#!/bin/sh\\n[ $1 = steps ] && echo 0x1 0x2\\n"""
                  """exec /rig/bin/perfbuf-known "$@"' >/bin/perfbuf-known""")
        guest.run("chmod +x /bin/perfbuf-known")
        done = check(guest, "", check=False)
        assert done.status == 1 and re.findall("^FAIL +(\\w+)", done.stdout, re.M) == ["PT"]
        guest.run("test -s perfbuf-report.tar.gz")
