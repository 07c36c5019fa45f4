/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the benchmark programs share. Each is a guest's only process, and prints
 * lines of "bench: NAME VALUE". It fails if a record is wrong or missing.
 */
#ifndef BENCH_H
#define BENCH_H

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/perf_buffer.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include <x86intrin.h>

#define PAGE	4096
#define TRACING	"/sys/kernel/tracing/"
#define PERFFS	"/sys/fs/perf/"

#define must(call)	checked((long)(call), #call)

static inline long checked(long result, const char *what)
{
	if (result == -1)
		err(1, "%s", what);
	return result;
}

static inline void expect(const char *what, __u64 found, __u64 wanted)
{
	if (found != wanted)
		errx(1, "%s: %llu, and not %llu", what, found, wanted);
}

static inline void report(const char *name, double value)
{
	printf("bench: %s %.3f\n", name, value);
}

static inline int open_file(const char *path, int flags)
{
	return checked(open(path, flags), path);
}

static inline void put(const char *path, const char *text)
{
	int fd = open_file(path, O_WRONLY);

	checked(write(fd, text, strlen(text)), path);
	close(fd);
}

/* Good until the next call. */
static inline const char *get(const char *path)
{
	static char text[1 << 20];
	int fd = open_file(path, O_RDONLY);
	size_t size = 0, more;

	do {
		more = checked(read(fd, text + size, sizeof(text) - 1 - size), path);
		size += more;
	} while (more);
	close(fd);
	text[size] = 0;
	return text;
}

/* The sum of the numbers that follow @key. */
static inline __u64 get_number(const char *path, const char *key)
{
	const char *at = strstr(get(path), key);
	__u64 sum = 0;

	if (!at)
		errx(1, "%s has no %s", path, key);
	for (; at; at = strstr(at + 1, key))
		sum += strtoull(at + strlen(key), NULL, 10);
	return sum;
}

/* Free pages wait on per-CPU lists too, which MemFree leaves out. */
static inline long used_kib(void)
{
	return get_number("/proc/meminfo", "MemTotal:") - get_number("/proc/meminfo", "MemFree:") -
	       get_number("/proc/zoneinfo", " count:") * (PAGE / 1024);
}

static inline __u64 ticks(void)
{
	unsigned int cpu;

	return __rdtscp(&cpu);
}

/* Under -icount the TSC counts instructions, but idle time as well. */
struct meter {
	__u64 idle, start;
};

static inline __u64 idle_time(void)
{
	return get_number("/proc/timer_list", ".idle_sleeptime :");
}

static inline void meter_start(struct meter *meter)
{
	meter->idle = idle_time();
	meter->start = ticks();
}

static inline double meter_stop(struct meter *meter, __u64 count)
{
	__u64 spent = ticks() - meter->start;

	expect("nanoseconds idle while measuring", idle_time() - meter->idle, 0);
	return (double)spent / count;
}

static inline void load_module(void)
{
	must(syscall(SYS_finit_module, open_file("/bench.ko", O_RDONLY), "", 0));
}

static inline int open_command(const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/module/bench/parameters/%s", name);
	return open_file(path, O_WRONLY);
}

static inline void command(const char *name, __u64 number)
{
	int fd = open_command(name);

	checked(dprintf(fd, "%llu", number), name);
	close(fd);
}

/* The cost of each of the @count things that a command of the module does. */
static inline double measure(const char *name, __u64 count)
{
	int fd = open_command(name);
	struct meter meter;
	char text[24];
	int size = snprintf(text, sizeof(text), "%llu", count);
	double cost;

	meter_start(&meter);
	checked(write(fd, text, size), name);
	cost = meter_stop(&meter, count);
	close(fd);
	return cost;
}

static inline int open_event(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	attr->size = sizeof(*attr);
	return must(syscall(SYS_perf_event_open, attr, pid, cpu, -1, 0));
}

static inline struct perf_event_mmap_page *map_ring(int fd, size_t size)
{
	return (void *)must(mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}

/* Under the name PERFFS "bench/@name". */
static inline void detach(int fd, const char *name, size_t size)
{
	struct perf_event_detach args = {
		.size		= sizeof(args),
		.data_size	= size,
		.path		= (uintptr_t)name,
	};

	mkdir(PERFFS "bench", 0700);
	args.dirfd = open_file(PERFFS "bench", O_PATH);
	must(ioctl(fd, PERF_EVENT_IOC_DETACH, &args));
	close(args.dirfd);
	close(fd);
}

static inline void set_fifo(void)
{
	struct sched_param param = { .sched_priority = 1 };

	put("/proc/sys/kernel/sched_rt_runtime_us", "-1");
	must(sched_setscheduler(0, SCHED_FIFO, &param));
}

static inline void finish(int status, void *unused)
{
	if (getpid() != 1)
		return;
	if (!status)
		report("done", 1);
	fflush(stdout);
	tcdrain(STDOUT_FILENO);
	reboot(RB_POWER_OFF);
}

static inline void mount_new(const char *type, const char *path)
{
	mkdir(path, 0755);
	checked(mount("none", path, type, 0, NULL), path);
}

static inline void start(void)
{
	/* The serial port's interrupts wait until all is measured. */
	setvbuf(stdout, NULL, _IOFBF, 1 << 16);
	on_exit(finish, NULL);

	mount_new("proc", "/proc");
	mount_new("sysfs", "/sys");
	mount_new("devtmpfs", "/dev");
	mount_new("tracefs", TRACING);
	if (!access(PERFFS, F_OK))
		mount_new("perffs", PERFFS);

	/* Let the work that the boot has left run out. */
	sleep(5);
}

#endif /* BENCH_H */
