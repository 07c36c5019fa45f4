# SPDX-License-Identifier: GPL-2.0
"""Raise hardware errors in a guest, and read them."""

import re

from image import parse
from mcelog import wait_until
from rig.base.common import CHECKOUT

MODULE = "/sys/module/test_ras/parameters"
ROOT_PORT = ("-device", "pcie-root-port,id=rp,chassis=1,addr=0x10")
# The firmware does not hand AER to a kernel without ASPM. The CEC would keep errors from EDAC.
BOOT = "pcie_ports=native ras=cec_disable"
PORT = "0000:00:10.0"
BAD_TLP, UNSUPPORTED = 1 << 6, 1 << 20
# The kernel tells the console of each error too.
NOISE = [r"Hardware Error", r"EDAC MC0", r"Memory failure", r"MCE: Killing"]
# /var is on the host, so that it outlasts a reset.
VAR = "mkdir -p /share/var && ln -sfn /share/var /var"


def as_unit(name):
    """What to put in front of a command, so that it has only the capabilities of a unit."""
    unit = (CHECKOUT / f"tools/perfbuf/{name}.service.in").read_text()
    kept = re.search("^CapabilityBoundingSet=(.*)", unit, re.M)[1].lower().replace("cap_", ",+")
    return f"/usr/bin/setpriv --bounding-set=-all{kept.replace(' ', '')}"


def shown(guest, arguments):
    return parse(guest.run(f"perfbuf show {arguments} --json").stdout)


def errors(guest, arguments):
    return [item for item in shown(guest, arguments) if item["type"] in ("mce", "ras")]


def wait_for(guest, text, count=1, log="ras"):
    wait_until(guest, f"[ $(perfbuf show {log} | grep -c '{text}') -ge {count} ]")


def inject_aer(guest, status, corrected):
    header = "" if corrected else "1 2 3 4"
    reply = guest.monitor(f"pcie_aer_inject_error {'-c' * corrected} rp {status:#x} {header}")
    assert reply.startswith("OK"), reply


def start_journald(guest):
    guest.run("""mkdir -p /run/systemd/journal /run/log/journal &&
        mount -t cgroup2 none /sys/fs/cgroup && mount -t tmpfs none /etc &&
        cp /host/etc/ld.so.cache /etc && echo 0123456789abcdef0123456789abcdef >/etc/machine-id &&
        mkdir /etc/systemd && printf '[Journal]\\nReadKMsg=no\\nRateLimitBurst=0\\n' \\
            >/etc/systemd/journald.conf
        /usr/lib/systemd/systemd-journald >/tmp/journald.log 2>&1 &""")
    wait_until(guest, "journalctl -q | grep -q 'Journal started'")


def journal(guest, options=""):
    """The entries that are about errors, once journald has written all that it was sent."""
    mark = guest.run("m=$(cat /proc/sys/kernel/random/uuid); echo $m | systemd-cat; echo $m").stdout
    wait_until(guest, f"journalctl -q -n 5 | grep -q {mark.strip()}")
    lines = guest.run(f"journalctl -q -t perfbuf -o json {options}").stdout
    return parse(lines.replace('{"', '{"type":"entry","'))
