// SPDX-License-Identifier: GPL-2.0
/*
 * Who may create, read and control a held buffer. A reader needs the file's
 * mode, and also what it would take to open each of the buffer's events.
 */
#include <linux/capability.h>
#include <linux/hw_breakpoint.h>
#include <sys/sendfile.h>

#include "buffer.h"

#define NEVER		(-2)

/* Returns the errno. */
static int open_as(struct __test_metadata *_metadata, uid_t uid, gid_t gid, const char *path,
		   int flags)
{
	int fd, err;

	become(_metadata, uid, gid);
	fd = open(path, flags);
	err = errno_of(fd);
	close(fd);
	become(_metadata, 0, 0);
	return err;
}

static int read_as(struct __test_metadata *_metadata, uid_t uid)
{
	return open_as(_metadata, uid, uid, BUFFER, O_RDONLY);
}

FIXTURE(level) {
	struct scratch scratch;
};

FIXTURE_VARIANT(level) {
	bool		by_root;
	bool		cpu_wide;
	bool		kernel;
	__u64		sample_type;
	const char	*pmu;
	/* The highest perf_event_paranoid at which they may read */
	int		user;
	int		stranger;
};

FIXTURE_SETUP(level)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(level)
{
	scratch_leave(_metadata, &self->scratch);
}

FIXTURE_VARIANT_ADD(level, own_task) {
	.user = 2, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, own_task_in_the_kernel) {
	.kernel = true, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, physical_addresses) {
	.sample_type = PERF_SAMPLE_PHYS_ADDR, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, own_kernel_pt) {
	.pmu = "intel_pt", .kernel = true, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, task_of_root) {
	.by_root = true, .user = NEVER, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, whole_cpu) {
	.by_root = true, .cpu_wide = true, .user = 0, .stranger = 0,
};

FIXTURE_VARIANT_ADD(level, raw_tracepoint_of_a_cpu) {
	.by_root = true, .cpu_wide = true, .sample_type = PERF_SAMPLE_RAW,
	.user = -1, .stranger = -1,
};

TEST_F(level, modes_alone_open_nothing)
{
	struct perf_event_attr attr = dummy_attr();
	int level, event, refusal;
	char path[96];

	if (variant->sample_type & PERF_SAMPLE_RAW)
		attr = numbered_attr(0);
	if (variant->pmu) {
		snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", variant->pmu);
		if (read_number(path) < 0)
			SKIP(return, "needs the PMU %s", variant->pmu);
		attr = quiet_attr(read_number(path), 0);
	}
	attr.exclude_kernel = !variant->kernel;
	attr.sample_type |= variant->sample_type;

	set_knob(_metadata, &self->scratch, PARANOID, -1);
	if (!variant->by_root)
		become(_metadata, USER, USER);
	event = open_event(_metadata, attr, variant->cpu_wide ? -1 : 0,
			   variant->cpu_wide ? test_cpu : -1);
	ASSERT_ERRNO(0, detach_aux(event, BUFFER, PAGE, variant->pmu ? PAGE : 0));
	ASSERT_EQ(0, chmod(BUFFER, 0666));
	become(_metadata, 0, 0);

	for (level = -1; level <= 3; level++) {
		set_knob(_metadata, &self->scratch, PARANOID, level);

		/* As from perf_event_open() */
		refusal = level == 0 && variant->user == -1 ? EPERM : EACCES;
		EXPECT_EQ(level <= variant->user ? 0 : refusal, read_as(_metadata, USER));
		EXPECT_EQ(level <= variant->stranger ? 0 : refusal, read_as(_metadata, STRANGER));
		EXPECT_EQ(level <= variant->stranger ? 0 : refusal,
			  open_as(_metadata, STRANGER, STRANGER, BUFFER, O_WRONLY));
		EXPECT_EQ(0, read_as(_metadata, 0));
	}
}

FIXTURE(user) {
	struct scratch	scratch;
	int		event;
};

/* USER has detached an event for its own task. */
FIXTURE_SETUP(user)
{
	scratch_enter(_metadata, &self->scratch);
	if (_metadata->exit_code)
		return;

	set_knob(_metadata, &self->scratch, PARANOID, 2);
	become(_metadata, USER, USER);
	self->event = open_event(_metadata, numbered_attr(0), 0, -1);
	ASSERT_ERRNO(0, detach(self->event, BUFFER, PAGE, 0));
	become(_metadata, 0, 0);
}

FIXTURE_TEARDOWN_PARENT(user)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(user, needs_no_privilege)
{
	struct stat st;
	void *image;

	become(_metadata, USER, USER);
	ASSERT_EQ(0, stat(BUFFER, &st));
	EXPECT_EQ(S_IFREG | 0600, st.st_mode);
	EXPECT_EQ(USER, st.st_uid);

	emit(0, 5);
	image = map_image(_metadata, BUFFER);
	expect_image(_metadata, image, 0, 5);
	EXPECT_EQ(NULL, find_desc(image, PERF_DESC_KERNEL, 0));
	EXPECT_ERRNO(0, reattach(open(BUFFER, O_RDWR), 0));
	EXPECT_ERRNO(0, unlink(BUFFER));
}

TEST_F(user, needs_the_modes)
{
	int event;

	ASSERT_EQ(0, chmod(BUFFER, 0400));
	ASSERT_EQ(0, chmod("log", 0755));
	EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, BUFFER, O_RDWR));

	become(_metadata, USER, USER);
	event = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(EACCES, detach(event, "log/new", PAGE, 0));
	EXPECT_ERRNO(EACCES, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_ERRNO(EACCES, unlink(BUFFER));

	become(_metadata, STRANGER, STRANGER);
	EXPECT_ERRNO(EPERM, chmod(BUFFER, 0666));
}

static int open_kernel_event(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = numbered_attr(1);

	attr.exclude_kernel = 0;
	return open_event(_metadata, attr, 0, -1);
}

TEST_F(user, set_output_raises_the_need)
{
	int event;

	set_knob(_metadata, &self->scratch, PARANOID, 1);
	become(_metadata, USER, USER);
	event = open_kernel_event(_metadata);
	ASSERT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_EQ(0, read_as(_metadata, USER));

	/* Its records outlast it. */
	close(event);
	set_knob(_metadata, &self->scratch, PARANOID, 2);
	EXPECT_EQ(EACCES, read_as(_metadata, USER));
	EXPECT_NE(NULL, find_desc(map_image(_metadata, BUFFER), PERF_DESC_KERNEL, 0));
}

TEST_F(user, join_by_root_shuts_the_owner_out)
{
	EXPECT_EQ(0, read_as(_metadata, USER));
	ASSERT_ERRNO(0, detach(open_kernel_event(_metadata), BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_EQ(EACCES, read_as(_metadata, USER));

	become(_metadata, USER, USER);
	EXPECT_ERRNO(EBUSY, map(self->event, 0, 2 * PAGE));
}

TEST_F(user, reader_keeps_privileged_events_out)
{
	int event = open_kernel_event(_metadata);
	void *image;

	become(_metadata, USER, USER);
	image = map_image(_metadata, BUFFER);
	become(_metadata, 0, 0);

	EXPECT_ERRNO(EPERM, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_ERRNO(EPERM, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	emit_from(1, 0, 5);
	expect_image(_metadata, image, 0, 0);
	EXPECT_EQ(NULL, find_desc(image, PERF_DESC_KERNEL, 0));
	EXPECT_EQ(0, read_as(_metadata, USER));

	ASSERT_EQ(0, munmap(image, image_size(image)));
	EXPECT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
}

TEST_F(user, samples_of_two_users_are_for_neither)
{
	int event;

	ASSERT_EQ(0, chmod(BUFFER, 0666));
	become(_metadata, STRANGER, STRANGER);
	event = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(EACCES, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_EQ(0, read_as(_metadata, USER));

	/* It takes the event's descriptor, which only its owner can give away. */
	become(_metadata, STRANGER, STRANGER);
	ASSERT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_EQ(EACCES, read_as(_metadata, USER));
	EXPECT_EQ(EACCES, read_as(_metadata, STRANGER));
}

/* USER records a task that makes five samples before an exec, and five after. */
static void record_an_exec(struct __test_metadata *_metadata, mode_t mode)
{
	int from = open_path(_metadata, "/proc/self/exe", O_RDONLY), to = creat("program", 0700);
	pid_t child;

	ASSERT_EQ(size_of(from), sendfile(to, from, NULL, size_of(from)));
	ASSERT_EQ(0, fchmod(to, mode));
	close(to);
	ASSERT_EQ(0, unlink(BUFFER));

	child = spawn(_metadata);
	if (!child) {
		become(_metadata, USER, USER);
		record(_metadata, 0, -1, PAGE, 0);
		emit(0, 5);
		execl("program", "program", "--emit", NULL);
		_exit(127);
	}
	ASSERT_EQ(!!(mode & S_ISUID), reap(child));
}

TEST_F(user, ordinary_exec_is_traced)
{
	record_an_exec(_metadata, 0755);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 10);
}

TEST_F(user, setuid_exec_is_not)
{
	set_knob(_metadata, &self->scratch, "/proc/sys/fs/suid_dumpable", 0);
	record_an_exec(_metadata, 04755);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 5);
}

#define CAP(cap)	(1ULL << (cap))

/* Become @uid for good, with these capabilities and no others. */
static void settle(struct __test_metadata *_metadata, uid_t uid, __u64 caps, bool dumpable)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { { caps, caps }, { caps >> 32, caps >> 32 } };

	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	ASSERT_EQ(0, setgroups(0, NULL));
	ASSERT_EQ(0, setresgid(uid, uid, uid));
	ASSERT_EQ(0, setresuid(uid, uid, uid));
	ASSERT_EQ(0, syscall(SYS_capset, &header, data));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, dumpable));
}

enum kind { DUMMY, KERNEL_BREAKPOINT, UPROBE, KPROBE, NAMESPACES };
enum target { WHOLE_CPU, ROOT_TASK, PLAIN_TASK, CAPABLE_TASK, HIDDEN_TASK };

FIXTURE(same_checks) {
	struct scratch scratch;
};

FIXTURE_VARIANT(same_checks) {
	enum kind	kind;
	enum target	target;
	__u64		caps;		/* of the USER who opens the event */
	bool		by_target;	/* the task records itself */
};

FIXTURE_SETUP(same_checks)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(same_checks)
{
	scratch_leave(_metadata, &self->scratch);
}

FIXTURE_VARIANT_ADD(same_checks, kernel_breakpoint) {
	KERNEL_BREAKPOINT, WHOLE_CPU, CAP(CAP_SYS_ADMIN),
};

FIXTURE_VARIANT_ADD(same_checks, uprobe) {
	UPROBE, WHOLE_CPU, CAP(CAP_SYS_ADMIN) | CAP(CAP_PERFMON),
};

FIXTURE_VARIANT_ADD(same_checks, kprobe) {
	KPROBE, WHOLE_CPU, CAP(CAP_PERFMON),
};

FIXTURE_VARIANT_ADD(same_checks, namespaces) {
	NAMESPACES, WHOLE_CPU, CAP(CAP_PERFMON),
};

FIXTURE_VARIANT_ADD(same_checks, root_through_ptrace) {
	DUMMY, ROOT_TASK, CAP(CAP_SYS_PTRACE),
};

FIXTURE_VARIANT_ADD(same_checks, task_of_the_same_user) {
	DUMMY, PLAIN_TASK,
};

FIXTURE_VARIANT_ADD(same_checks, task_with_a_capability) {
	DUMMY, CAPABLE_TASK, CAP(CAP_NET_ADMIN),
};

FIXTURE_VARIANT_ADD(same_checks, itself_with_a_capability) {
	DUMMY, CAPABLE_TASK, .by_target = true,
};

FIXTURE_VARIANT_ADD(same_checks, itself_and_not_dumpable) {
	DUMMY, HIDDEN_TASK, .by_target = true,
};

static struct perf_event_attr breakpoint_attr(unsigned long address)
{
	struct perf_event_attr attr = quiet_attr(PERF_TYPE_BREAKPOINT, 0);

	attr.exclude_kernel = 0;
	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = address;
	attr.bp_len = HW_BREAKPOINT_LEN_8;
	return attr;
}

static unsigned long kernel_symbol(const char *wanted)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	unsigned long address = 0;
	char line[1024], name[512];

	while (file && fgets(line, sizeof(line), file) &&
	       (sscanf(line, "%lx %*c %511s", &address, name) != 2 || strcmp(name, wanted)))
		address = 0;
	if (file)
		fclose(file);
	return address;
}

/* Its size is 0 if this kernel has no such event. */
static struct perf_event_attr attr_of(enum kind kind)
{
	struct perf_event_attr attr = dummy_attr();
	long type = PERF_TYPE_SOFTWARE;

	if (kind == KERNEL_BREAKPOINT) {
		attr = breakpoint_attr(kernel_symbol("jiffies_64"));
		type = attr.bp_addr ? (long)PERF_TYPE_BREAKPOINT : -1;
	} else if (kind == UPROBE) {
		type = read_number("/sys/bus/event_source/devices/uprobe/type");
		attr = quiet_attr(type, 0);
		attr.uprobe_path = (uintptr_t)"probed";
	} else if (kind == KPROBE) {
		type = read_number("/sys/bus/event_source/devices/kprobe/type");
		attr = quiet_attr(type, 0);
		attr.kprobe_func = (uintptr_t)"ksys_setsid";
	}

	attr.namespaces = kind == NAMESPACES;
	attr.size = type < 0 ? 0 : attr.size;
	return attr;
}

static void record_for_all(struct __test_metadata *_metadata, struct perf_event_attr attr,
			   pid_t pid)
{
	ASSERT_ERRNO(0, detach(open_event(_metadata, attr, pid, pid < 0 ? test_cpu : -1), BUFFER,
			       PAGE, 0));
	ASSERT_EQ(0, chmod(BUFFER, 0666));
	ASSERT_ERRNO(0, close(open(BUFFER, O_RDONLY)));
}

static pid_t start_target(struct __test_metadata *_metadata, enum target target, bool records)
{
	pid_t pid = target == WHOLE_CPU ? -1 : spawn(_metadata);
	int status;

	if (!pid) {
		if (target != ROOT_TASK)
			settle(_metadata, USER, target == CAPABLE_TASK ? CAP(CAP_NET_ADMIN) : 0,
			       target != HIDDEN_TASK);
		if (records)
			record_for_all(_metadata, dummy_attr(), 0);
		_exit(raise(SIGSTOP));
	}

	if (pid > 0) {
		ASSERT_EQ(pid, waitpid(pid, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
	}
	return pid;
}

#define MAY_OPEN_EVENT	1
#define MAY_READ	2

static int try_both(struct __test_metadata *_metadata, uid_t uid, __u64 caps,
		    struct perf_event_attr attr, pid_t pid)
{
	pid_t child = spawn(_metadata);
	int event;

	if (!child) {
		settle(_metadata, uid, caps, true);
		event = syscall(SYS_perf_event_open, &attr, pid, pid < 0 ? test_cpu : -1, -1, 0);
		_exit((event < 0 ? 0 : MAY_OPEN_EVENT) |
		      (open(BUFFER, O_RDONLY) < 0 ? 0 : MAY_READ));
	}
	return reap(child);
}

/* perf_event_open() itself is the judge. */
TEST_F(same_checks, reader_could_have_opened_the_event)
{
	static const __u64 caps[] = {
		0, CAP(CAP_NET_ADMIN), CAP(CAP_SYS_PTRACE), CAP(CAP_PERFMON), CAP(CAP_SYS_ADMIN),
	};
	struct perf_event_attr attr = attr_of(variant->kind);
	int i, outcome, refused = 0;
	pid_t target, opener;

	if (!attr.size)
		SKIP(return, "needs kprobes, uprobes and kallsyms");

	set_knob(_metadata, &self->scratch, PARANOID, -1);
	ASSERT_EQ(0, fallocate(creat("probed", 0755), 0, 0, PAGE));
	target = start_target(_metadata, variant->target, variant->by_target);

	opener = variant->by_target ? -1 : spawn(_metadata);
	if (!opener) {
		settle(_metadata, USER, variant->caps, true);
		record_for_all(_metadata, attr, target);
		_exit(0);
	}
	ASSERT_EQ(0, opener < 0 ? 0 : reap(opener));

	for (i = 0; i < 2 * ARRAY_SIZE(caps); i++) {
		outcome = try_both(_metadata, i % 2 ? STRANGER : USER, caps[i / 2], attr, target);
		EXPECT_TRUE(outcome == 0 || outcome == (MAY_OPEN_EVENT | MAY_READ))
			TH_LOG("capabilities %#llx, %s: %d", caps[i / 2],
			       i % 2 ? "a stranger" : "the user", outcome);
		refused += !outcome;
	}
	EXPECT_LT(0, refused);
	EXPECT_GT(2 * ARRAY_SIZE(caps), refused);

	if (target > 0)
		kill(target, SIGKILL);
}

TEST_F(user, breakpoint_cannot_move_behind_the_readers_backs)
{
	static __u64 watched;
	struct perf_event_attr attr = breakpoint_attr((uintptr_t)&watched);
	struct perf_event_attr moved = attr_of(KERNEL_BREAKPOINT);
	int early, late;

	if (!moved.size)
		SKIP(return, "needs kallsyms");

	set_knob(_metadata, &self->scratch, PARANOID, -1);
	early = open_event(_metadata, attr, -1, test_cpu);
	late = open_event(_metadata, attr, -1, test_cpu);

	ASSERT_ERRNO(0, ioctl(early, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &moved));
	ASSERT_ERRNO(0, detach(early, "log/early", PAGE, 0));
	ASSERT_ERRNO(0, detach(late, "log/late", PAGE, 0));
	EXPECT_ERRNO(EPERM, ioctl(late, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &moved));
	EXPECT_ERRNO(0, ioctl(late, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr));
	EXPECT_ERRNO(0, ioctl(early, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &moved));

	ASSERT_EQ(0, chmod("log/early", 0644) ?: chmod("log/late", 0644));
	EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, "log/early", O_RDONLY));
	EXPECT_EQ(0, open_as(_metadata, USER, USER, "log/late", O_RDONLY));
}

TEST_F(user, program_does_not_inherit_the_right_to_its_process)
{
	pid_t child = spawn(_metadata);

	if (!child) {
		settle(_metadata, USER, 0, false);
		ASSERT_ERRNO(0, detach(open_event(_metadata, dummy_attr(), 0, -1), "log/hidden",
				       PAGE, 0));
		ASSERT_ERRNO(0, open("log/hidden", O_RDONLY | O_CLOEXEC));
		execlp("sh", "sh", "-c", "! head -c0 2>/dev/null <log/hidden", NULL);
		_exit(127);
	}
	EXPECT_EQ(0, reap(child));
}

TEST_F(user, group_brings_the_checks_of_its_members)
{
	struct perf_event_attr reader = dummy_attr(), kernel = dummy_attr();
	int early, late;

	reader.sample_type |= PERF_SAMPLE_READ;
	reader.read_format = PERF_FORMAT_GROUP;
	kernel.exclude_kernel = 0;

	set_knob(_metadata, &self->scratch, PARANOID, 1);
	become(_metadata, USER, USER);
	early = open_event(_metadata, reader, 0, -1);
	late = open_event(_metadata, reader, 0, -1);
	ASSERT_ERRNO(0, syscall(SYS_perf_event_open, &kernel, 0, -1, early, 0));
	ASSERT_ERRNO(0, detach(early, "log/early", PAGE, 0));
	ASSERT_ERRNO(0, detach(late, "log/late", PAGE, 0));
	EXPECT_ERRNO(EPERM, syscall(SYS_perf_event_open, &kernel, 0, -1, late, 0));
	become(_metadata, 0, 0);

	set_knob(_metadata, &self->scratch, PARANOID, 2);
	EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, "log/early", O_RDONLY));
	EXPECT_EQ(0, open_as(_metadata, USER, USER, "log/late", O_RDONLY));
}

FIXTURE(mce) {
	struct scratch	scratch;
	struct stat	saved[2];
};

static const char *const mce_files[] = { "perffs/mce/cpu0", "perffs/mce/cpu0.ip" };

FIXTURE_SETUP(mce)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(mce)
{
	char path[96];
	int i;

	for (i = 0; i < ARRAY_SIZE(mce_files) && self->saved[i].st_mode; i++) {
		snprintf(path, sizeof(path), "%s/%s", self->scratch.root, mce_files[i]);
		EXPECT_EQ(0, chown(path, -1, self->saved[i].st_gid));
		EXPECT_EQ(0, chmod(path, self->saved[i].st_mode));
	}
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(mce, group_reads_the_errors_but_not_the_addresses)
{
	int i;

	set_knob(_metadata, &self->scratch, PARANOID, 3);
	for (i = 0; i < ARRAY_SIZE(mce_files); i++) {
		if (stat(mce_files[i], &self->saved[i]))
			SKIP(return, "needs the machine-check log");

		ASSERT_EQ(0, chmod(mce_files[i], 0600));
		ASSERT_EQ(0, chown(mce_files[i], -1, USER));
		EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, mce_files[i], O_RDONLY));
		ASSERT_EQ(0, chmod(mce_files[i], 0640));
	}

	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, STRANGER, mce_files[0], O_RDONLY));
	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, USER, mce_files[0], O_RDWR));
	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, USER, mce_files[1], O_RDONLY));

	become(_metadata, STRANGER, USER);
	EXPECT_EQ(NULL, find_desc(map_image(_metadata, mce_files[0]), PERF_DESC_KERNEL, 0));

	/* No event is opened for them, so it does not matter that nobody else could. */
	become(_metadata, 0, 0);
	settle(_metadata, USER, CAP(CAP_PERFMON), true);
	EXPECT_ERRNO(0, open(mce_files[1], O_RDONLY));
}

int main(int argc, char **argv)
{
	/* The program of record_an_exec(). Set-user-ID, it does nothing else. */
	if (getuid() != geteuid() || (argc == 2 && !strcmp(argv[1], "--emit"))) {
		emit(5, 10);
		return getuid() != geteuid();
	}
	return test_harness_run(argc, argv);
}
