# SPDX-License-Identifier: GPL-2.0
"""A whole Debian 12 that follows docs/install.md: Debian's kernel configuration and the packages
of make deb, GRUB under EFI, systemd and kdump-tools. debootstrap needs root."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import crash
from rig.base import cache, step
from rig.base.common import CHECKOUT, RigError
from rig.build import kconfig
from rig.commands import deb
from rig.vm import machine, mce
from rig.vm.guest import Guest, bundle

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]

DEBIAN_CONFIG = Path("/usr/src/linux-config-6.12/config.amd64_none_amd64.xz")
# With what perfbuf and kdump-tools depend on, as the guest has no network.
PACKAGES = ("systemd-sysv,dbus,sudo,kmod,linux-perf,kexec-tools,busybox-static,libkdumpfile10,"
            "libipt2,libarchive13,libtraceevent1,libdw1,initramfs-tools,grub-efi-amd64-bin,"
            "grub2-common,makedumpfile,bsdextrautils,file,ucf,linux-base,lsb-base")
# Debian's modules and debug information take hours to build. They are left out, and so are the
# protocols and the drivers that it builds in, for which this machine has no use.
UNUSED = """IPV6 NETFILTER XFRM XDP_SOCKETS MPTCP NET_SCHED WIRELESS NETDEVICES ETHTOOL_NETLINK DCB
    MPLS NETLABEL IP_MROUTE NET_SWITCHDEV LWTUNNEL HAMRADIO XEN IOMMU_SUPPORT FB AGP VT INPUT SERIO
    HID_SUPPORT USB_SUPPORT I2C SPI PINCTRL GPIOLIB REGULATOR DMADEVICES PM_DEVFREQ NEW_LEDS HWMON
    X86_PLATFORM_DEVICES X86_INTEL_LPSS X86_AMD_PLATFORM_DEVICE COMMON_CLK HOTPLUG_PCI PCI_QUIRKS
    SCHED_MC_PRIO CPU_FREQ PTP_1588_CLOCK ACCESSIBILITY CHROME_PLATFORMS SURFACE_PLATFORMS RAPIDIO
    GENERIC_PHY PWM ISDN MD QUOTA FS_ENCRYPTION FS_VERITY PARTITION_ADVANCED SECURITY_TOMOYO
    SECURITY_SELINUX SECURITY_IPE INTEGRITY TCG_TPM ANDROID_BINDER_IPC"""
# What the disks, the rig and the tests need, and a key that is not there
OPTIONS = """DEBUG_INFO_DWARF_TOOLCHAIN_DEFAULT=n DEBUG_INFO_NONE=y VIRTIO_BLK=y EXT4_FS=y VFAT_FS=y
    NLS_CODEPAGE_437=y NLS_ASCII=y AUTOFS_FS=m NET_9P=y NET_9P_VIRTIO=y 9P_FS=y X86_MCE_INJECT=m
    TEST_CRASH=m SYSTEM_TRUSTED_KEYS="debian/certs/absent.pem"
"""
GUEST = dict(mem=1024, timeout=3600, paused=True, allow=crash.EXPECTED)
BOOT_SECONDS = 900
SYSTEMD = "systemd.mask=getty.target systemd.show_status=0"
# The blocks of commands in the manual's first section
INSTALL, SET_UP, TRY, READ = (
    re.sub(r"\|\n +", "| ", block).strip().split("\n    ") for block in re.findall(
        r"(?:^    .*\n)+", (CHECKOUT / "docs/install.md").read_text().split("\n## ")[1], re.M))
AGENT = """[Service]
ExecStartPre=mount -t 9p -o trans=virtio,cache=mmap share /share
ExecStart=/usr/local/bin/rig-agent
Environment=DEBIAN_FRONTEND=noninteractive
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
        step.run("download kdump-tools",
                 [CHECKOUT / "rig/debian.sh", "download", "bookworm", "kdump-tools"],
                 cwd=root / "var/cache/apt/archives", env=os.environ)

    return cache.result("debian", PACKAGES, fill)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """From $CONFIG as it is, or from Debian's configuration."""
    assert INSTALL[0].startswith("make deb CONFIG=")
    if given := os.environ.get("CONFIG"):
        options = kconfig.parse(Path(given).expanduser().read_text())
    else:
        debian_options = kconfig.parse(lzma.decompress(DEBIAN_CONFIG.read_bytes()).decode())
        options = {name: "n" if value == "m" else value for name, value in debian_options.items()}
        options |= {f"CONFIG_{name}": "n" for name in UNUSED.split()}
    config = tmp_path_factory.mktemp("config") / "config"
    kconfig.write(config, options | kconfig.parse(re.sub(r"\s*(\S+)", r"CONFIG_\1\n", OPTIONS)))
    return deb.build(config)


def make_disks(work, packages):
    root = work / "root"
    subprocess.run(["cp", "-a", debian(), root], check=True)
    with (bundle() / "initrd").open("rb") as initrd:
        subprocess.run(["cpio", "--quiet", "-iD", root / "usr/local", "bin/rig-agent"],
                       stdin=initrd, check=True)
    for directory in "share", "boot/efi", "root/build/deb", "etc/default/grub.d":
        (root / directory).mkdir(parents=True, exist_ok=True)
    (root / "etc/fstab").write_text("/dev/vda / ext4 defaults\n/dev/vdb /boot/efi vfat defaults\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/hostname").write_text("localhost\n")
    (root / "etc/apt/apt.conf.d/yes").write_text(
        'APT::Get::Assume-Yes "true";\nAPT::Install-Recommends "false";\n')
    (root / "etc/sudoers.d/quiet").write_text("Defaults env_keep += DEBIAN_FRONTEND\n")
    (root / "etc/default/grub").write_text(
        f'GRUB_TIMEOUT=0\nGRUB_TERMINAL=serial\nGRUB_CMDLINE_LINUX="'
        f'{machine.BOOT} {machine.tell_tsc()} {SYSTEMD} mce=nobootlog"\n')
    units = root / "etc/systemd/system"
    (units / "agent.service").write_text(AGENT)
    (units / "server.service").write_text(SERVICE)
    (units / "multi-user.target.wants/agent.service").symlink_to("../agent.service")
    for package in packages:
        shutil.copy(package, root / "root/build/deb")
    subprocess.run(["mkfs.ext4", "-q", "-d", root, work / "disk", "4G"], check=True)
    subprocess.run(["mkfs.vfat", "-C", work / "esp", "65536"], check=True)
    shutil.rmtree(root)
    return [word for disk in ("disk", "esp") for word in (
        "-drive", f"file={machine.quote(work / disk)},format=raw,if=virtio,cache=unsafe")]


@pytest.fixture(scope="module")
def guest(packages, tmp_path_factory):
    """Started by GRUB. The boot before it is of the image in the package, for want of another."""
    work = tmp_path_factory.mktemp("debian")
    disks = make_disks(work, packages)
    package, = (path for path in packages if re.match(r"linux-image-.*-perfbuf_", path.name))
    subprocess.run(["dpkg-deb", "--extract", package, work / "image"], check=True)
    image, = work.glob("image/boot/vmlinuz-*")
    (work / "empty").write_bytes(bytes(512))
    with Guest(**GUEST, append=f"root=/dev/vda {SYSTEMD}",
               qemu_args=[*disks, "-kernel", str(image), "-initrd", f"{work}/empty"]) as first:
        first.resume()
        first.wait_ready(BOOT_SECONDS)
        first.run("grub-install --target=x86_64-efi --removable --no-nvram", timeout=600)
        assert SET_UP[-1] == "sudo reboot"
        for line in *INSTALL[1:], *SET_UP[:-1], "sync":
            first.run(f"cd /root && {line}", timeout=1800)
    with Guest(**GUEST, qemu_args=[*disks, *machine.OVMF, "-boot", "c"]) as guest:
        guest.resume()
        guest.wait_ready(BOOT_SECONDS)
        guest.run("systemctl is-system-running --wait; modprobe mce-inject", timeout=BOOT_SECONDS)
        yield guest
    shutil.rmtree(work)


def test_the_system_is_the_one_that_users_have(guest):
    assert guest.run("cat /proc/1/comm /proc/sys/kernel/perf_event_paranoid").stdout.split() == [
        "systemd", "3"]
    assert guest.run("uname -r").stdout.endswith("-perfbuf\n")
    guest.run("grep BOOT_IMAGE=/boot/vmlinuz-$(uname -r) /proc/cmdline && ls /sys/firmware/efi")
    assert crash.REGION in guest.run("cat /proc/cmdline").stdout


def test_the_unit_copies_machine_checks_to_the_journal_with_their_address(guest):
    guest.run(mce.injector_command(mce.INTEL_CORRECTED))
    mce.set_bank(guest, mce.SCRUBBED, 0, mce.MCG_RIPV | crash.MCG_EIPV | mce.MCG_MCIP, True)
    journal = guest.run("for n in $(seq 60); do journalctl -t perfbuf | grep -q "
                        f"{mce.SCRUBBED.status:#x} && break; sleep 1; done; journalctl -t perfbuf",
                        timeout=600).stdout
    assert f"{mce.INTEL_CORRECTED.status:#x}" in journal
    assert re.search(f"{mce.SCRUBBED.status:#x} .* ip 0x", journal)
    grave = guest.run("journalctl -t perfbuf -p err").stdout
    assert f"{mce.SCRUBBED.status:#x}" in grave and f"{mce.INTEL_CORRECTED.status:#x}" not in grave


def test_the_examples_of_the_readme(guest):
    guest.run(SERVER)
    running = guest.run("sleep 3600 >/dev/null 2>&1 & echo $!").stdout.strip()
    said = {}
    for line in (each.replace("1234", running) for each in EXAMPLES):
        if "last-boot" not in line and "vmcore" not in line:
            done = guest.run(f"PATH=/usr/lib/perfbuf:$PATH; {line}" if line.startswith("perf ")
                             else line, check=not re.search("run --|health", line), timeout=300)
            said[line] = done.stdout
    assert "traced already" in guest.run(f"perfbuf run -p {running}; kill {running}").stderr
    assert f"{mce.INTEL_CORRECTED.status:#x}" in said["perfbuf show mce"]
    assert " => " in said["perfbuf show pt"]
    assert "SIGSEGV" in said["perfbuf show core"] and " => " in said["perfbuf show core"]
    assert "sched:sched_switch" in guest.run("perf report --stdio", timeout=300).stdout


def test_a_service_under_perfbuf_run(guest):
    guest.run(f"{SERVER}; perfbuf stop pt; echo 2 >/proc/sys/kernel/perf_event_paranoid")
    guest.run("systemctl start server", check=False, timeout=300)
    assert "code=dumped" in guest.run("systemctl status server", check=False).stdout
    assert " => " in guest.run("perfbuf show /var/tmp/core*", timeout=300).stdout


def test_kdump_s_dump_and_the_last_boot_tell_of_a_crash(guest):
    guest.run("perfbuf start pt")
    listed, status = (guest.run(line, timeout=300).stdout for line in TRY[:-1])
    assert "not survive" not in listed and "ready to kdump" in status
    guest.run("sync")
    guest.start(TRY[-1])
    guest.wait_ready(2 * BOOT_SECONDS)
    for line in READ:
        text = guest.run(line, timeout=600).stdout
        assert f"{mce.INTEL_CORRECTED.status:#x}" in text and "sysrq_handle_crash" in text, line


def test_the_units_have_kept_the_crash_and_told_no_error_twice(guest):
    guest.run("until ls -d /var/lib/perfbuf/*/.copied; do sleep 1; done", timeout=600)
    assert guest.run("perfbuf show archive --log mce").stdout.count(
        f"status {mce.INTEL_CORRECTED.status:#x}") == 1
    assert "sysrq_handle_crash" in guest.run("perfbuf show /var/lib/perfbuf/*/pt",
                                             timeout=600).stdout
    guest.run("ls /var/lib/perfbuf/*/pt.data/kcore_dir/kcore")
    assert guest.run("journalctl -t perfbuf").stdout.count(f"{mce.INTEL_CORRECTED.status:#x}") == 1
    assert guest.run("perfbuf health", check=False).stdout.startswith("failing: memory")


def test_removal_stops_the_units(guest):
    units = "systemctl is-active perfbuf-mce perfbuf-archive"
    assert guest.run(f"{units}; dpkg -r perfbuf >&2", timeout=300).stdout == "active\n" * 2
    assert guest.run(units, check=False).stdout == "inactive\n" * 2


def test_a_file_that_is_no_configuration(tmp_path):
    (tmp_path / "config").write_text("CONFIG_ARM64=y\n")
    with pytest.raises(RigError, match="config: not the configuration of an x86-64 kernel"):
        deb.build(tmp_path / "config")
