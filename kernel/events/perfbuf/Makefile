# SPDX-License-Identifier: GPL-2.0

obj-y += account.o
obj-y += clock.o
obj-y += desc.o
obj-y += object.o
obj-y += write.o
obj-y += aux_ring.o
obj-y += access.o
obj-y += state.o
obj-y += attach.o
obj-y += counter.o
obj-y += read.o snapshot.o
obj-$(CONFIG_PERF_FS) += fs/file.o
obj-$(CONFIG_PERF_FS) += fs/perffs.o
obj-$(CONFIG_PERF_FS) += log.o
obj-$(CONFIG_PERF_FS) += seal.o
obj-$(CONFIG_PERF_FS) += detach.o
obj-$(CONFIG_PERF_BUFFER_TABLE) += table.o
obj-$(CONFIG_PERF_BUFFER_LAST_BOOT) += crash/last_boot.o
obj-$(CONFIG_PERF_BUFFER_MEM) += crash/share.o roster.o
obj-$(CONFIG_PERF_BUFFER_MEM) += crash/mem.o $(if $(CONFIG_MODULES),crash/modules.o)
obj-$(CONFIG_PERF_THREADS) += thread/thread.o
obj-$(CONFIG_PERF_THREADS) += thread/notes.o
obj-$(CONFIG_PERF_THREADS) += $(if $(CONFIG_PROC_FS),thread/proc.o)
obj-$(CONFIG_PERF_THREADS) += $(if $(CONFIG_ELF_CORE),thread/core.o)
obj-$(CONFIG_PERF_THREADS_PAGEABLE) += thread/shmem.o
obj-$(CONFIG_PERF_THREADS_PAGEABLE) += thread/pool.o
