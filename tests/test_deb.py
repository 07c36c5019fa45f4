# SPDX-License-Identifier: GPL-2.0
"""The packages of make deb, in a Debian 12 that boots with systemd. debootstrap needs root."""

import re
import shutil
import subprocess

import pytest

import crash
from rig import cache, deb, machine, mce, step
from rig.common import CHECKOUT, RigError
from rig.guest import Guest, bundle

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]

PACKAGES = ("systemd-sysv,kmod,linux-perf,kexec-tools,busybox-static,libkdumpfile10,libipt2,"
            "libtraceevent1,libdw1")
AGENT = """[Service]
ExecStartPre=mount -t 9p -o trans=virtio,cache=mmap share /share
ExecStart=/usr/local/bin/rig-agent
WorkingDirectory=/tmp
LimitCORE=infinity
"""
SERVICE = """[Service]
Type=oneshot
User=daemon
WorkingDirectory=/var/tmp
ExecStart=perfbuf run -- /tmp/server
LimitCORE=infinity
"""
SERVER = r"printf '#!/bin/sh\nkill -SEGV $$\n' >/tmp/server && chmod 755 /tmp/server"
EXAMPLES = [re.sub(" +#.*", "", line).strip() for line in re.findall(
    r"^    \S.*", (CHECKOUT / "README.md").read_text().split("\n## On a patched kernel")[1]
    .split("\n## ")[0], re.M)]


def debian():
    def fill(root):
        mirror = subprocess.check_output([CHECKOUT / "rig/debian.sh", "mirror"], text=True).strip()
        step.run("debootstrap", ["debootstrap", "--variant=minbase", f"--include={PACKAGES}",
                                 "bookworm", root, mirror])

    return cache.result("debian", PACKAGES, fill)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """From the guest's configuration with our options off, and what systemd asks for."""
    config = tmp_path_factory.mktemp("config") / "config"
    text = (bundle("guest") / ".config").read_text()
    config.write_text(f"{text}# CONFIG_PERF_BUFFER is not set\nCONFIG_FHANDLE=y\n"
                      'CONFIG_SYSTEM_TRUSTED_KEYS="debian/certs/absent.pem"\n')
    return [path for path in deb.build(config) if path.name.startswith(("linux-image", "perfbuf"))]


@pytest.fixture(scope="module")
def guest(packages, tmp_path_factory):
    """The first boot is of the image in the package, as there is no other to install from."""
    work = tmp_path_factory.mktemp("debian")
    root = work / "root"
    subprocess.run(["cp", "-a", debian(), root], check=True)
    subprocess.run(["dpkg-deb", "--extract", packages[0], work / "image"], check=True)
    with (bundle() / "initrd").open("rb") as initrd:
        subprocess.run(["cpio", "--quiet", "-iD", root / "usr/local", "bin/rig-agent"],
                       stdin=initrd, check=True)
    (root / "share").mkdir()
    shutil.rmtree(root / "var/log/journal")  # 9p is no place for a mapped file.
    units = root / "etc/systemd/system"
    (units / "agent.service").write_text(AGENT)
    (units / "server.service").write_text(SERVICE)
    (units / "multi-user.target.wants/agent.service").symlink_to("../agent.service")
    for package in packages:
        shutil.copy(package, root / "root")
    (work / "empty").write_bytes(bytes(512))
    image, = work.glob("image/boot/vmlinuz-*")
    with Guest(mem=1024, timeout=1500, allow=crash.EXPECTED,
               append=f"{crash.KDUMP} root=root rootfstype=9p rw "
                      "rootflags=trans=virtio,msize=512000,cache=loose "
                      "systemd.mask=getty.target systemd.show_status=0",
               qemu_args=["-kernel", str(image), "-initrd", f"{work}/empty", "-fsdev",
                          f"local,id=root,path={machine.quote(root)},security_model=none",
                          "-device", "virtio-9p-pci,fsdev=root,mount_tag=root"]) as guest:
        guest.run("dpkg --force-unsafe-io -i /root/*.deb && sync", timeout=600)
        guest.image = image
        yield guest
    shutil.rmtree(work)


def test_the_kernel_that_runs_is_the_one_installed(guest):
    assert guest.run("cat /proc/1/comm").stdout == "systemd\n"
    assert guest.run("uname -r").stdout.endswith("-perfbuf\n")
    assert guest.run("cat /boot/vmlinuz-$(uname -r)").stdout_bytes == guest.image.read_bytes()
    guest.run("modprobe test_crash")


def test_the_unit_copies_machine_checks_to_the_journal(guest):
    guest.run("systemctl enable --now perfbuf-mce.service")
    guest.run(mce.injector_command(mce.INTEL_CORRECTED))
    guest.run("for n in $(seq 20); do journalctl -t perfbuf | grep -q "
              f"{mce.INTEL_CORRECTED.status:#x} && exit; sleep 1; done; "
              "journalctl -t perfbuf; systemctl status perfbuf-mce; false", timeout=200)


def test_the_examples_of_the_readme(guest):
    guest.run(SERVER)
    said = {}
    for line in EXAMPLES:
        if "last-boot" not in line and "vmcore" not in line:
            done = guest.run(f"PATH=/usr/lib/perfbuf:$PATH; {line}" if line.startswith("perf ")
                             else line, check="run --" not in line, timeout=300)
            said[line] = done.stdout
    assert f"{mce.INTEL_CORRECTED.status:#x}" in said["perfbuf show mce"]
    assert " => " in said["perfbuf show pt"]
    assert "SIGSEGV" in said["perfbuf show core"] and " => " in said["perfbuf show core"]
    assert "sched:sched_switch" in guest.run("perf report --stdio", timeout=300).stdout


def test_a_service_under_perfbuf_run(guest):
    guest.run(f"{SERVER}; perfbuf stop pt")
    guest.run("systemctl start server", check=False)
    assert "code=dumped" in guest.run("systemctl status server", check=False).stdout
    assert " => " in guest.run("perfbuf show /var/tmp/core*", timeout=300).stdout


def test_the_examples_after_a_crash(guest):
    """The crash kernel boots the same system, and its reboot finds the surviving RAM."""
    guest.run("perfbuf start pt && kexec -s -p /boot/vmlinuz-$(uname -r) --append=\"$(sed "
              "'s/crashkernel=[^ ]*//; s/memmap=[^ ]*//; s/perfbuf.pt=[^ ]*//' /proc/cmdline) "
              "nr_cpus=1 reset_devices irqpoll\" && sync")
    guest.start("echo c >/proc/sysrq-trigger")
    guest.wait_ready(300)
    for word in "vmcore", "last-boot":
        line, = (line for line in EXAMPLES if word in line)
        text = guest.run(line, timeout=300).stdout
        assert f"{mce.INTEL_CORRECTED.status:#x}" in text and "sysrq_handle_crash" in text
        if word == "vmcore":
            guest.reset()
            guest.wait_ready(300)


def test_removal_stops_the_unit(guest):
    guest.run("systemctl is-active perfbuf-mce && dpkg -r perfbuf", timeout=300)
    assert guest.run("systemctl is-active perfbuf-mce", check=False).stdout == "inactive\n"


def test_a_file_that_is_no_configuration(tmp_path):
    (tmp_path / "config").write_text("CONFIG_ARM64=y\n")
    with pytest.raises(RigError, match="config: not the configuration of an x86-64 kernel"):
        deb.build(tmp_path / "config")
