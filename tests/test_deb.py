# SPDX-License-Identifier: GPL-2.0
"""The packages of make deb, in a Debian 12 with GRUB and systemd. debootstrap needs root."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import crash
from rig import cache, deb, machine, mce, step
from rig.common import CHECKOUT, RigError
from rig.guest import Guest, bundle

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]

PACKAGES = ("systemd-sysv,kmod,linux-perf,kexec-tools,busybox-static,libkdumpfile10,libipt2,"
            "libarchive13,libtraceevent1,libdw1,initramfs-tools,grub-pc-bin,grub2-common")
# Beside what systemd, the disk, the rig and these tests need, a key that is not there.
OPTIONS = """PERF_BUFFER=n FHANDLE=y BLK_DEV=y VIRTIO_BLK=y EXT4_FS=y VIRTIO_CONSOLE=y NET_9P=y
    NET_9P_VIRTIO=y 9P_FS=y X86_MCE_INJECT=y TEST_CRASH=m
    SYSTEM_TRUSTED_KEYS="debian/certs/absent.pem"
"""
# A distribution's kernel warns of our CPU model, and takes minutes to boot under Intel PT.
GUEST = dict(mem=1024, timeout=3600, paused=True, allow=[*crash.EXPECTED, "RETBleed: WARNING: "])
BOOT_SECONDS = 900
SYSTEMD = "systemd.mask=getty.target systemd.show_status=0"
PARAMETERS = re.findall(r"^\| `([\w.]+=.*?)` \|", (CHECKOUT / "docs/install.md").read_text(), re.M)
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
    """From $CONFIG, or the guest's configuration with our options off."""
    config = tmp_path_factory.mktemp("config") / "config"
    text = Path(os.environ.get("CONFIG") or bundle("guest") / ".config").expanduser().read_text()
    config.write_text(text + "".join(f"CONFIG_{line}\n" for line in OPTIONS.split()))
    return [path for path in deb.build(config) if path.name.startswith(("linux-image", "perfbuf"))]


def make_disk(disk, packages):
    root = disk.with_name("root")
    subprocess.run(["cp", "-a", debian(), root], check=True)
    with (bundle() / "initrd").open("rb") as initrd:
        subprocess.run(["cpio", "--quiet", "-iD", root / "usr/local", "bin/rig-agent"],
                       stdin=initrd, check=True)
    (root / "share").mkdir()
    (root / "etc/fstab").write_text("/dev/vda / ext4 defaults\n")
    (root / "etc/default/grub").write_text(
        f'GRUB_TIMEOUT=0\nGRUB_TERMINAL=serial\nGRUB_CMDLINE_LINUX="{" ".join(PARAMETERS)} '
        f'{machine.BOOT} {machine.tell_tsc()} {SYSTEMD} mce=nobootlog crashkernel=256M"\n')
    units = root / "etc/systemd/system"
    (units / "agent.service").write_text(AGENT)
    (units / "server.service").write_text(SERVICE)
    (units / "multi-user.target.wants/agent.service").symlink_to("../agent.service")
    for package in packages:
        shutil.copy(package, root / "root")
    subprocess.run(["mkfs.ext4", "-q", "-d", root, disk, "4G"], check=True)
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def guest(packages, tmp_path_factory):
    """Started by GRUB. The boot before it is of the image in the package, for want of another."""
    work = tmp_path_factory.mktemp("debian")
    make_disk(work / "disk", packages)
    drive = ["-drive", f"file={machine.quote(work)}/disk,format=raw,if=virtio,cache=unsafe"]
    subprocess.run(["dpkg-deb", "--extract", packages[0], work / "image"], check=True)
    image, = work.glob("image/boot/vmlinuz-*")
    (work / "empty").write_bytes(bytes(512))
    with Guest(**GUEST, append=f"root=/dev/vda {SYSTEMD}",
               qemu_args=[*drive, "-kernel", str(image), "-initrd", f"{work}/empty"]) as first:
        first.resume()
        first.wait_ready(BOOT_SECONDS)
        first.run("dpkg -i /root/*.deb && grub-install --force /dev/vda && update-grub && sync",
                  timeout=1200)
    with Guest(**GUEST, qemu_args=[*drive, "-boot", "c"]) as guest:
        guest.resume()
        guest.wait_ready(BOOT_SECONDS)
        yield guest
    shutil.rmtree(work)


def test_the_kernel_that_runs_is_the_one_installed(guest):
    assert guest.run("cat /proc/1/comm").stdout == "systemd\n"
    assert guest.run("uname -r").stdout.endswith("-perfbuf\n")
    guest.run("grep BOOT_IMAGE=/boot/vmlinuz-$(uname -r) /proc/cmdline && modprobe test_crash")


def test_the_manual_s_boot_parameters_get_through_grub(guest):
    assert crash.REGION in guest.run("cat /proc/cmdline").stdout


def test_the_unit_copies_machine_checks_to_the_journal(guest):
    guest.run("systemctl enable --now perfbuf-mce.service", timeout=600)
    guest.run(mce.injector_command(mce.INTEL_CORRECTED))
    guest.run("for n in $(seq 20); do journalctl -t perfbuf | grep -q "
              f"{mce.INTEL_CORRECTED.status:#x} && exit; sleep 1; done; "
              "journalctl -t perfbuf; systemctl status perfbuf-mce; false", timeout=600)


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
    guest.run(f"{SERVER}; perfbuf stop pt; echo 2 >/proc/sys/kernel/perf_event_paranoid")
    guest.run("systemctl start server", check=False, timeout=300)
    assert "code=dumped" in guest.run("systemctl status server", check=False).stdout
    assert " => " in guest.run("perfbuf show /var/tmp/core*", timeout=300).stdout


def test_the_examples_after_a_crash(guest):
    """The crash kernel boots the same system, and its reboot finds the surviving RAM."""
    guest.run("perfbuf start pt && kexec -s -p /boot/vmlinuz-$(uname -r) "
              "--initrd=/boot/initrd.img-$(uname -r) --append=\"$(sed "
              "'s/crashkernel=[^ ]*//; s/memmap=[^ ]*//; s/perfbuf.pt=[^ ]*//' /proc/cmdline) "
              "nr_cpus=1 reset_devices irqpoll\" && sync", timeout=300)
    guest.start("echo c >/proc/sysrq-trigger")
    guest.wait_ready(BOOT_SECONDS)
    for word in "vmcore", "last-boot":
        line, = (line for line in EXAMPLES if word in line)
        text = guest.run(line, timeout=300).stdout
        assert f"{mce.INTEL_CORRECTED.status:#x}" in text and "sysrq_handle_crash" in text
        if word == "vmcore":
            guest.reset()
            guest.wait_ready(BOOT_SECONDS)


def test_removal_stops_the_unit(guest):
    guest.run("systemctl is-active perfbuf-mce && dpkg -r perfbuf", timeout=300)
    assert guest.run("systemctl is-active perfbuf-mce", check=False).stdout == "inactive\n"


def test_a_file_that_is_no_configuration(tmp_path):
    (tmp_path / "config").write_text("CONFIG_ARM64=y\n")
    with pytest.raises(RigError, match="config: not the configuration of an x86-64 kernel"):
        deb.build(tmp_path / "config")
