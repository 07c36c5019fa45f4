# SPDX-License-Identifier: GPL-2.0
"""check-hardware.sh, with Intel PT and without."""

import re
import shutil

import pytest

import ptperf
from rig.base.common import CHECKOUT
from rig.vm import machine
from rig.vm.guest import Guest

pytestmark = pytest.mark.stress


@pytest.mark.parametrize("cpu, append, passed", [
    (machine.PT_CPU, "", 6), (machine.PT_CPU, ptperf.WITH_BTS, 7), ("EPYC", "", 3)])
def test_it_reports_and_leaves_nothing(cpu, append, passed):
    with Guest(cpu=cpu, append=append, timeout=600) as guest:
        shutil.copy(CHECKOUT / "tools/perfbuf/check-hardware.sh", guest.share)
        report = guest.run("LOAD=10000 /share/check-hardware.sh", timeout=500).stdout
        print(report)
        assert len(re.findall("^ok ", report, re.M)) == passed
        assert guest.run("ls /sys/fs/perf; ls -A /tmp").stdout == "mce\n"

        guest.run("printf '#!/bin/sh\\necho broken; exit 1' >/bin/perfbuf; chmod +x /bin/perfbuf")
        failed = guest.run("LOAD=1 /share/check-hardware.sh", check=False)
        assert failed.status == 1 and "\nok " not in failed.stdout and "broken" in failed.stdout
