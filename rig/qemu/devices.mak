# SPDX-License-Identifier: GPL-2.0
# The devices that our guests use. Q35 brings the serial port and ACPI.
CONFIG_Q35=y
CONFIG_HPET=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_SERIAL=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_BLK=y
CONFIG_PCIE_PORT=y
