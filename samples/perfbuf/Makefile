# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_SAMPLE_PERFBUF) += perfbuf_mce.o

userprogs-always-$(CONFIG_SAMPLE_PERFBUF_DETACH) += detach
userccflags += -I usr/include
