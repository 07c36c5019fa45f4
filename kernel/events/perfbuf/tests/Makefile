# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_PERF_BUFFER_KUNIT_TEST) += perf_buffer_kunit.o
perf_buffer_kunit-y := perf_buffer_kunit_rings.o
perf_buffer_kunit-y += perf_buffer_kunit_events.o
perf_buffer_kunit-y += perf_buffer_kunit_files.o
perf_buffer_kunit-y += perf_buffer_kunit_logs.o
perf_buffer_kunit-y += perf_buffer_kunit_revoke.o
obj-$(CONFIG_TEST_PERF_BUFFER) += test_perf_buffer.o
ifeq ($(CONFIG_X86_MCE)$(CONFIG_ACPI)$(CONFIG_TRACEPOINTS)$(CONFIG_SMP),yyyy)
obj-$(CONFIG_TEST_PERF_BUFFER) += test_perf_nesting.o
endif
obj-$(CONFIG_TEST_INTEL_PT) += test_intel_pt.o
obj-$(CONFIG_TEST_CRASH) += test_crash.o
obj-$(CONFIG_TEST_FAULTS) += test_faults.o
CFLAGS_test_faults.o := -g
obj-$(CONFIG_TEST_RAS) += test_ras.o
