// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cmd/run_advice.h"
#include "source/log.h"

#define OWN_BUFFERS	"/proc/thread-self/perf_buffers"
#define PARANOID	"kernel.perf_event_paranoid"
#define STOP_RECORDER	"free it with 'perfbuf stop pt', as root"
#define WITHOUT_TRACE	"-e page-faults or -e raw_syscalls:sys_enter"

int open_on_thread(struct perf_event_attr *attr, __s32 tid)
{
	return syscall(SYS_perf_event_open, attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool cpu_has(const char *flag)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	bool found = false;
	char *line = NULL;
	size_t size;

	while (file && getline(&line, &size, file) > 0) {
		if (strncmp(line, "flags", strlen("flags")))
			continue;
		for (char *rest = line; rest && !found;)
			found = !strcmp(strsep(&rest, " \t\n"), flag);
		break;
	}
	if (file)
		fclose(file);
	free(line);
	return found;
}

/* The driver wants a 64-bit debug store, and then gives up if there is isolation. */
static bool isolation_excludes_bts(void)
{
	return cpu_has("bts") && cpu_has("dtes64") && cpu_has("pti");
}

void die_no_pmu(const char *pmu)
{
	bool pt = !strcmp(pmu, "intel_pt"), bts = !strcmp(pmu, "intel_bts");
	__u32 type;

	if (access(PMU_DIRECTORY, F_OK))
		die(PMU_DIRECTORY ": %s; is sysfs mounted?", strerror(errno));
	if (bts && isolation_excludes_bts())
		die("Intel BTS does not work with page-table isolation, which is on; use %s, or %s",
		    pmu_type("intel_pt", &type) ? "-e intel_pt//u" : WITHOUT_TRACE,
		    "boot with pti=off, which may expose the machine to Meltdown");
	if (!pt && !bts)
		die("there is no PMU '%s' in " PMU_DIRECTORY, pmu);

	die("this %s Intel %s; use %s",
	    cpu_has(pt ? "intel_pt" : "bts") ? "kernel has no driver for" : "CPU has no",
	    pt ? "PT" : "BTS",
	    pmu_type("intel_pt", &type) ? "-e intel_pt//u" :
	    pmu_type("intel_bts", &type) ? "-e intel_bts//u, " WITHOUT_TRACE : WITHOUT_TRACE);
}

/* Try to open @attr without the capabilities that make the recorder step aside. */
static int try_without_privilege(struct perf_event_attr *attr)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3], less[ARRAY_SIZE(own)];
	int fd, error;

	if (syscall(SYS_capget, &header, own))
		return -EPERM;
	memcpy(less, own, sizeof(own));
	less[CAP_TO_INDEX(CAP_PERFMON)].effective &= ~CAP_TO_MASK(CAP_PERFMON);
	less[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	if (memcmp(less, own, sizeof(own)) && syscall(SYS_capset, &header, less))
		return -EPERM;

	fd = open_on_thread(attr, 0);
	error = fd < 0 ? -errno : 0;
	if (fd >= 0)
		close(fd);
	if (memcmp(less, own, sizeof(own)) && syscall(SYS_capset, &header, own))
		die("cannot take back the capabilities: %s", strerror(errno));
	return error;
}

static bool recorder_log_runs(void)
{
	struct perfbuf_log *log = NULL;
	bool runs = false;

	if (!perfbuf_mount())
		log = log_open(PERFBUF_MOUNT_POINT "/pt");
	if (!log)
		return false;
	for (size_t i = 0; i < log->nr_buffers; i++)
		runs |= log->buffers[i]->aux_size &&
			!(log->buffers[i]->state & PERF_BUFFER_STATE_STOPPED);
	perfbuf_log_close(log);
	return runs;
}

/*
 * The recorder refuses an ordinary user before the driver sees the event. So
 * with an event that the driver would reject, EBUSY can only be the recorder's.
 */
static bool recorder_holds_pt(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.config = ~0ULL,
		.disabled = 1,
		.exclude_kernel = 1,
	};
	int error;

	if (!pmu_type("intel_pt", &attr.type))
		return false;
	error = try_without_privilege(&attr);
	/* Some systems let no ordinary user get that far. */
	return error == -EACCES || error == -EPERM ? recorder_log_runs() : error == -EBUSY;
}

/* The recorder would make way for root, and stay away for as long as the command runs. */
void check_recorder(void)
{
	if (recorder_holds_pt())
		die("the kernel's recorder holds Intel PT; " STOP_RECORDER ", or use "
		    WITHOUT_TRACE);
}

static bool has_buffers(void)
{
	int fd = open(OWN_BUFFERS, O_RDONLY | O_CLOEXEC);
	char byte;
	bool found = fd >= 0 && read(fd, &byte, 1) == 1;

	if (fd >= 0)
		close(fd);
	return found;
}

static void explain_busy(const struct run_event *event)
{
	if (event->kind == RUN_INTEL_BTS && recorder_holds_pt())
		die("%s: the kernel's recorder holds Intel PT, which excludes BTS on this CPU; %s",
		    event->text, STOP_RECORDER);
	if (has_buffers())
		die("%s: this process is already under 'perfbuf run'; %s", event->text,
		    "its children are traced too, so run the command by itself");
	die("%s: the hardware is in use, as by a 'perf record' with PT, BTS or LBR; %s",
	    event->text, "try again when that has ended");
}

static void explain_denial(const struct run_event *event)
{
	char *line = read_text("/proc/sys/kernel/perf_event_paranoid");
	int needed = 2, level = line ? atoi(line) : -1;

	free(line);
	if (event->kind == RUN_TRACEPOINT)
		needed = -1;
	else if (!event->attr.exclude_kernel || event->kind == RUN_INTEL_BTS)
		needed = 1;
	if (level > needed)
		die("%s: " PARANOID " is %d; this takes 'sysctl " PARANOID "=%d', or %s",
		    event->text, level, needed, level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	die("%s: a security policy, such as a seccomp filter, forbids perf_event_open()",
	    event->text);
}

void die_opening(const struct run_event *event, int error)
{
	if (error == EBUSY && has_aux(event))
		explain_busy(event);
	if (error == EACCES || error == EPERM)
		explain_denial(event);
	if (error == ENOENT || error == EINVAL || error == EOPNOTSUPP)
		die("%s: this machine cannot record that for a thread: %s", event->text,
		    strerror(error));
	die("%s: perf_event_open: %s", event->text, strerror(error));
}

void die_detaching(const struct run_event *event, const struct perf_event_detach *detach,
		   int error)
{
	/* With the control page, and a page of descriptor. */
	__u64 size = detach->data_size + detach->aux_size + 2 * getpagesize();
	struct rlimit limit;

	if (error == ENOTTY ||
	    (error == EINVAL && !access("/proc/thread-self", F_OK) && access(OWN_BUFFERS, F_OK)))
		die("this kernel has no buffers for threads; it needs CONFIG_PERF_THREADS");
	if (error == EPERM && !getrlimit(RLIMIT_MEMLOCK, &limit))
		die("%s: a buffer of %llu KiB does not fit what is left of %s, %llu KiB; %s",
		    event->text, size >> 10, "RLIMIT_MEMLOCK", (__u64)limit.rlim_cur >> 10,
		    "raise that ('ulimit -l', LimitMEMLOCK=) or lower --size");
	if (error == ENOMEM)
		die("%s: there is no memory for a buffer of %llu KiB%s; lower --size", event->text,
		    size >> 10, event->kind == RUN_INTEL_BTS ? " in one piece, as BTS needs" : "");
	if (error == EDQUOT)
		die("%s: this user has too many buffers; raise kernel.perf_event_max_buffers",
		    event->text);
	die("%s: cannot give it a buffer: %s", event->text, strerror(error));
}

void warn_of_event(const struct run_event *event)
{
	if (event->kernel_only && event->attr.exclude_kernel)
		pr_warn("%s: it fires only in kernel mode, so nothing will be recorded; leave out the u",
			event->text);
	else if (!event->attr.exclude_kernel && event->kind != RUN_SYSCALLS)
		pr_warn("%s: it includes kernel mode, so it will not be in a core; it can be read while the process runs",
			event->text);
}

void warn_of_no_core(__s32 pid)
{
	char *pattern = read_text("/proc/sys/kernel/core_pattern");
	struct rlimit limit;

	/* The limit does not apply to a pipe. */
	if (pattern && *pattern != '|' && !prlimit(pid, RLIMIT_CORE, NULL, &limit) &&
	    !limit.rlim_cur)
		pr_warn("RLIMIT_CORE is 0, so a crash will leave no core; raise it ('%s', LimitCORE=infinity)",
			pid ? intern("prlimit --core=unlimited -p %d", pid) :
			      "ulimit -c unlimited");
	free(pattern);
}
