#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Mount the host's directories, or do without them for a suspend: the 9p driver cannot resume.
set -e

driver=/sys/bus/virtio/drivers/9pnet_virtio
options=trans=virtio,version=9p2000.L,msize=512000

up() {
	mount -t 9p -o "$options,ro,cache=loose" host /host
	mount -t 9p -o "$options,ro,cache=loose" rig /rig
	mount -t 9p -o "$options,cache=mmap" share /share
	mount -o bind /host/usr /usr
	mount -o bind /host/etc /etc
}

case $1 in
up)
	up
	;;
suspend)
	umount /etc /usr /share /rig/ /host
	devices=$(cd $driver && echo virtio*)
	for device in $devices; do echo "$device" >$driver/unbind; done
	# The firmware forgets the chipset's PMBASE, and a second suspend would do nothing.
	lpc=/sys/bus/pci/devices/0000:00:1f.0/config
	dd if=$lpc of=/tmp/.pmbase bs=8 skip=8 count=1 2>/dev/null
	status=0
	echo mem >/sys/power/state || status=1
	dd if=/tmp/.pmbase of=$lpc bs=8 seek=8 conv=notrunc 2>/dev/null
	for device in $devices; do echo "$device" >$driver/bind; done
	# As it resumes, Linux 7.3 misses the host's word that the agent's port is open.
	driver=/sys/bus/virtio/drivers/virtio_console
	device=$(cd $driver && echo virtio*)
	echo "$device" >$driver/unbind
	echo "$device" >$driver/bind
	up
	exit $status
	;;
esac
