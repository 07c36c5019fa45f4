# SPDX-License-Identifier: GPL-2.0
"""The selftests as anyone runs them: under virtme-ng, on the distribution's QEMU."""

import re
import subprocess
import sys

import pytest

from rig.base import base, cache, step
from rig.base.common import CHECKOUT, File, write_file
from rig.build import farm, kconfig
from rig.build.userspace import SELFTESTS
from rig.series import series
from rig.vm.guest import bundle
from selftests import EXCLUDED, written

pytestmark = pytest.mark.stress

MAKE = ["make", "-C", "tools/testing/selftests", "TARGETS=perf_events"]
# All that virtme-ng needs of udev, for a host that has none.
NAME_PORTS = """mkdir -p /dev/virtio-ports
for port in /sys/class/virtio-ports/*; do
    ln -s "/dev/${port##*/}" "/dev/virtio-ports/$(cat "$port/name")"
done
"""


def virtme():
    """Unpacked, since Debian 12 does not have it."""
    def fill(root):
        subprocess.run([CHECKOUT / "rig/debian.sh", "download", "trixie", "virtme-ng"], cwd=root,
                       check=True)
        subprocess.run(["dpkg-deb", "--extract", *root.glob("*.deb"), root], check=True)
        for name, script in ("udevd", NAME_PORTS), ("udevadm", ""):
            write_file(root / "udev" / name, File(f"#!/bin/sh\n{script}".encode(), True))

    root = cache.result("virtme", None, fill)
    env = step.environment() | {"PYTHONPATH": f"{root}/usr/lib/python3/dist-packages"}
    env["PATH"] = f"{root}/usr/bin:{env['PATH']}"
    return [sys.executable, root / "usr/bin/vng", f"--rodir=/usr/local/bin={root}/udev"], env


@pytest.fixture(scope="module")
def tree():
    """A patched tree. The tests are built on the host, which is quicker."""
    pristine = base.pristine()
    with farm.workplace(pristine, "selftests", series.on_base(CHECKOUT, pristine).files()) as work:
        step.run("install the headers", ["make", step.JOBS, "headers"], cwd=work / "source")
        step.run("install the selftests",
                 [*MAKE, step.JOBS, f"INSTALL_PATH={work}/installed", "install"],
                 cwd=work / "source")
        yield work / "source"


def under_virtme(tree, command):
    vng, env = virtme()
    # With a thread for each CPU, QEMU 7.2 crashes a kernel that patches its text.
    done = subprocess.run(
        ["timeout", "3000", *vng, "--run", bundle() / "bzImage", "--user", "root", "--cpus", "2",
         "--disable-kvm", "--disable-microvm", "--force-9p", "-a", "root=/dev/root",
         "--qemu-opts=-accel tcg,thread=single", "--exec", command],
        cwd=tree, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.stdout


def results(text):
    return {name: not failed for failed, name in
            re.findall(r"^(not )?ok \d+ selftests: perf_events: (\w+)", text, re.M)}


def test_the_fragment_takes_effect_on_virtme_s_configuration_and_is_in_ours(tree, tmp_path):
    wanted = kconfig.parse((tree / SELFTESTS / "config").read_text())
    kconfig.check(bundle() / ".config", wanted)
    vng, env = virtme()
    pristine = base.pristine()
    with farm.workplace(pristine, "virtme", series.on_base(CHECKOUT, pristine).files()) as work:
        (work / "source/.config").unlink(missing_ok=True)
        step.run("configure as virtme-ng does",
                 [*vng, "--kconfig", "--config", f"{SELFTESTS}/config"], work / "source", env)
        kconfig.check(work / "source/.config", wanted)


def test_run_tests_in_the_tree_and_an_installed_kselftest(tree):
    in_tree, _, installed = under_virtme(
        tree, f"{' '.join(MAKE)} run_tests; echo INSTALLED; cp -r ../installed /tmp; "
        "/tmp/installed/run_kselftest.sh -t perf_events:buffer_errors").partition("INSTALLED")
    assert results(in_tree) == {name: name not in EXCLUDED for name in written()}
    assert results(installed) == {"buffer_errors": True}

    ours = "".join(re.findall(r"^# selftests: perf_events: buffer_.*?^ok ", in_tree, re.M | re.S))
    skipped = re.findall(r"^# ok .*# SKIP.*", ours, re.M)
    assert skipped and all(re.search("needs the PMU intel_(pt|bts)$", line) for line in skipped)
