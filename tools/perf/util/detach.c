// SPDX-License-Identifier: GPL-2.0
/*
 * perf record --detach: hand the events over to the kernel, and exit.
 *
 * The log has up to three buffers for each CPU, or with --per-thread for each
 * thread ("tidN"), so that frequent records do not evict those that explain them:
 *
 *   cpuN	samples, the AUX area and context switches
 *   cpuN.tasks	names, mappings, forks and exits
 *   cpuN.text	changes to the kernel's text, for a trace of the kernel
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <internal/lib.h>
#include <internal/xyarray.h>
#include <linux/capability.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <perf/cpumap.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../../../include/uapi/linux/perf_buffer.h"
#include "callchain.h"
#include "cpumap.h"
#include "debug.h"
#include "detach.h"
#include "evlist.h"
#include "evsel.h"
#include "perffs.h"
#include "record.h"

#define MIN_SIDEBAND_SIZE	SZ_32K

enum ring { RING_MAIN, RING_TASKS, RING_TEXT };

static const char * const ring_suffix[] = { "", ".tasks", ".text" };

struct recording {
	struct evlist		*evlist;
	struct record_opts	*opts;
	struct perffs_log	log;
	bool			keep_oldest;
	bool			survive;
	bool			freeze;
	u64			data_size;	/* of RING_MAIN */
	u64			sideband_size;	/* of each of the others */
	u64			aux_size;
	u64			total_size;	/* of the rings so far */
	struct perf_cpu_map	*online;
	pid_t			child;
	int			child_fd;	/* until it has been started */
};

static enum ring evsel__ring(const struct evsel *evsel)
{
	if (evsel->core.attr.text_poke)
		return RING_TEXT;
	return evsel->tracking ? RING_TASKS : RING_MAIN;
}

/* Context switches get an event of their own, which follows the target. */
static int config_switches(struct evlist *evlist, struct record_opts *opts)
{
	struct perf_evlist *core = evlist__core(evlist);
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (!evsel->core.attr.context_switch)
			continue;

		/* Those of other tasks would evict the target's, long after it exited. */
		evsel->core.system_wide = false;
		perf_evlist__set_maps(core, core->user_requested_cpus, core->threads);
		opts->record_switch_events = false;
		return 0;
	}

	if (!opts->record_switch_events)
		return 0;

	evsel = evlist__add_aux_dummy(evlist, /*system_wide=*/false);
	if (!evsel)
		return -ENOMEM;

	evsel->core.attr.context_switch = 1;
	evsel->immediate = opts->full_auxtrace;
	if (opts->full_auxtrace)
		evsel__set_sample_bit(evsel, CPU);
	opts->record_switch_events = false;
	return 0;
}

static int config_events(struct evlist *evlist, struct record_opts *opts)
{
	struct evsel *evsel;

	if (!evlist__findnew_tracking_event(evlist, /*system_wide=*/false) ||
	    config_switches(evlist, opts))
		return -ENOMEM;

	/* Both modes write backward. Readers merge the buffers by time. */
	opts->overwrite = true;
	opts->sample_identifier = true;
	opts->sample_time_set = true;
	/* By the time that the log is read, a file of the same name may be another. */
	opts->build_id = true;
	/* These records are of use only to a perf that asks about the program at once. */
	opts->no_bpf_event = true;
	evlist__config(evlist, opts, &callchain_param);

	evlist__for_each_entry(evlist, evsel) {
		struct perf_event_attr *attr = &evsel->core.attr;
		const char *what = NULL;

		if (!attr->write_backward)
			what = "the no-overwrite term; see --keep-oldest";
		else if (attr->aux_sample_size)
			what = "the aux-sample-size term";
		else if (attr->inherit && opts->target.per_thread)
			what = "the inherit term together with --per-thread";
		else if (!list_empty(&evsel->bpf_filters))
			what = "a BPF --filter";

		if (what) {
			pr_err("%s: --detach cannot be used with %s.\n", evsel__name(evsel), what);
			return -EINVAL;
		}
	}
	return 0;
}

/* RLIM_INFINITY if it does not apply. */
static rlim_t memlock_limit(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct rlimit limit;

	if (!syscall(SYS_capget, &header, caps) && caps[0].effective & CAP_TO_MASK(CAP_IPC_LOCK))
		return RLIM_INFINITY;
	return getrlimit(RLIMIT_MEMLOCK, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

/* How many sets of buffers the log has. */
static int nr_places(const struct recording *rec)
{
	struct perf_evlist *evlist = evlist__core(rec->evlist);

	if (rec->opts->target.per_thread)
		return perf_thread_map__nr(evlist->threads);

	return rec->opts->target.cpu_list ? (int)perf_cpu_map__nr(evlist->all_cpus) :
					    cpu__max_cpu().cpu;
}

static void choose_sizes(struct recording *rec)
{
	bool chosen = rec->opts->mmap_pages != UINT_MAX;
	u64 share = memlock_limit() / nr_places(rec);

	rec->aux_size = (u64)rec->opts->auxtrace_mmap_pages * page_size;
	rec->data_size = (u64)rec->opts->mmap_pages * page_size;

	if (!chosen) {
		/* The switches have to reach as far back as the trace. */
		rec->data_size = max_t(u64, SZ_512K, rec->aux_size / 2);

		/* Leave room for the other rings, and for other logs. */
		while (rec->data_size > share / 2 && rec->data_size > page_size)
			rec->data_size /= 2;
	}

	/* With hundreds of CPUs even that is too much. Each buffer has two more pages. */
	rec->sideband_size = max_t(u64, rec->data_size / 4, roundup(MIN_SIDEBAND_SIZE, page_size));
	while (rec->data_size + rec->sideband_size + 4 * page_size > share) {
		if (!chosen && rec->data_size > rec->sideband_size)
			rec->data_size /= 2;
		else if (rec->sideband_size > page_size)
			rec->sideband_size /= 2;
		else
			break;
	}
}

/* Firmware may list hundreds of CPUs that will never be plugged in. */
static u64 size_on(int cpu, u64 size)
{
	if (cpu < cpu__max_present_cpu().cpu)
		return size;

	return max(size / 8, min_t(u64, size, roundup(MIN_SIDEBAND_SIZE, page_size)));
}

/* perf may not know that a PMU has an AUX area. Then -m asks for it for the first event. */
static bool brings_aux(const struct recording *rec, const struct evsel *evsel)
{
	if (rec->opts->full_auxtrace)
		return evsel->needs_auxtrace_mmap;
	return rec->aux_size && evsel == evlist__first(rec->evlist);
}

static const char *detach_hint(int err, const struct perf_event_detach *args)
{
	bool survive = args->flags & PERF_BUFFER_SURVIVE;

	switch (err) {
	case ENOTTY:
		return "This kernel lacks detached events: --detach needs CONFIG_PERF_FS.";
	case ENXIO:
		if (args->aux_size)
			return "--survive needs the boot parameter perfbuf.mem=.\n"
			       "Of traces, it takes only Intel PT.";
		return "--survive needs the boot parameter perfbuf.mem=.";
	case EPERM:
		if (survive)
			return "--survive needs CAP_PERFMON, and counts towards RLIMIT_MEMLOCK.";
		if (memlock_limit() == RLIM_INFINITY)
			return "A security module refused, or the buffer is being read already.";
		return "All of a user's logs count towards RLIMIT_MEMLOCK.\n"
		       "Use a smaller -m, remove a log, or raise 'ulimit -l'.";
	case EACCES:
		return "Events share a buffer only if you may read and write it.\n"
		       "Check the umask and /proc/sys/kernel/perf_event_paranoid.";
	case EDQUOT:
		return "You have reached /proc/sys/kernel/perf_event_max_buffers.\n"
		       "Remove a log, or record fewer CPUs or threads.";
	case EMFILE:
		return "The events of all of a user's logs count towards RLIMIT_NOFILE.\n"
		       "Record fewer threads, remove a log, or raise 'ulimit -Hn'.";
	case ENOMEM:
		return "Logs get half of the memory at most, and count towards their cgroups.\n"
		       "Use a smaller -m, or remove a log.";
	case E2BIG:
		if (max(args->data_size, args->aux_size) > SZ_1G)
			return "-m can be 1G at most.";
		return "The event's format or filter is too long for a buffer to describe.";
	case ENOSPC:
		if (survive)
			return "perfbuf.mem= has no room left. Use a smaller -m, or remove a log.";
		return "A buffer cannot describe that many events.\n"
		       "Record fewer events or threads, or use -a.";
	case EOPNOTSUPP:
		if (args->aux_size)
			return "The event has no AUX area that the kernel can hold.\n"
			       "Give -m one size only.";
		return "The events of an uncore PMU cannot be detached.";
	case EINVAL:
		return "The events of a log need one clock, and at most one PMU with an AUX area.";
	case ESRCH:
		return "The task has exited.";
	case ENOENT:
	case ESHUTDOWN:
		return "The log was removed while it was being created.";
	default:
		return "See perf-record(1), under --detach.";
	}
}

/*
 * The first event of a buffer creates it. @id is 0 for the first thread's event, and is
 * then passed on: the others take it, so that the buffer describes them all at once.
 */
static int detach_fd(struct recording *rec, struct evsel *evsel, int fd, int cpu, int thread,
		     u64 *id)
{
	char file[32], buf[STRERR_BUFSIZE];
	struct perf_event_detach args = {
		.size	= sizeof(args),
		.path	= (uintptr_t)file,
		.dirfd	= rec->log.fd,
	};
	enum ring ring = evsel__ring(evsel);
	int err;

	if (cpu >= 0)
		snprintf(file, sizeof(file), "cpu%d%s", cpu, ring_suffix[ring]);
	else
		snprintf(file, sizeof(file), "tid%d%s",
			 perf_thread_map__pid(evsel->core.threads, thread), ring_suffix[ring]);

	if (*id || !faccessat(rec->log.fd, file, F_OK, 0)) {
		args.flags = PERF_DETACH_JOIN;
		args.id = *id;
	} else {
		/* A reader undoes text pokes from the newest one back. */
		if (rec->keep_oldest && ring != RING_TEXT)
			args.flags = PERF_BUFFER_KEEP_OLDEST;
		if (rec->survive)
			args.flags |= PERF_BUFFER_SURVIVE;
		if (rec->freeze && ring != RING_TEXT)
			args.flags |= PERF_BUFFER_FREEZES;

		args.data_size = size_on(cpu, ring == RING_MAIN ? rec->data_size :
								  rec->sideband_size);
		if (brings_aux(rec, evsel))
			args.aux_size = size_on(cpu, rec->aux_size);
	}

	if (!ioctl(fd, PERF_EVENT_IOC_DETACH, &args)) {
		rec->total_size += args.data_size + args.aux_size;

		/* A reader takes the difference between the counts that have one id. */
		if (!*id && cpu >= 0 && !(evsel->core.attr.sample_type & PERF_SAMPLE_READ))
			ioctl(fd, PERF_EVENT_IOC_ID, id);
		return 0;
	}

	err = errno;
	if (err == ESRCH && evsel->ignore_missing_thread)
		return 0;

	pr_err("Cannot detach %s into %s/%s: %s.\n%s\n", evsel__name(evsel), rec->log.path, file,
	       str_error_r(err, buf, sizeof(buf)), detach_hint(err, &args));
	return -err;
}

static int detach_evsel(struct recording *rec, struct evsel *evsel)
{
	struct perf_cpu cpu;
	int idx, err;

	perf_cpu_map__for_each_cpu(cpu, idx, evsel->core.cpus) {
		u64 id = 0;

		for (int thread = 0; thread < perf_thread_map__nr(evsel->core.threads); thread++) {
			int *fd = xyarray__entry(evsel->core.fd, idx, thread);

			err = detach_fd(rec, evsel, *fd, cpu.cpu, thread, &id);
			if (err)
				return err;
		}
	}
	return 0;
}

static int detach_events(struct recording *rec, bool aux)
{
	struct evsel *evsel;
	int err;

	evlist__for_each_entry(rec->evlist, evsel) {
		err = brings_aux(rec, evsel) == aux ? detach_evsel(rec, evsel) : 0;
		if (err)
			return err;
	}
	return 0;
}

/* An evsel on a CPU that is offline */
struct waiting {
	int	fd;		/* for one thread, or negative */
	u64	id;
};

static int open_waiting(struct recording *rec, struct waiting *all, int cpu, int thread)
{
	char buf[STRERR_BUFSIZE];
	struct evsel *evsel;
	int fd, err = 0;

	evlist__for_each_entry(rec->evlist, evsel) {
		fd = -1;
		all[evsel->core.idx].fd = fd;
		if (!err && thread < perf_thread_map__nr(evsel->core.threads) &&
		    evsel__wants_all_cpus(evsel, &rec->opts->target, rec->online)) {
			fd = evsel__open_offline(evsel, cpu, thread,
						 all[evsel__leader(evsel)->core.idx].fd);
			err = fd < 0 && fd != -ESRCH ? fd : 0;
			if (err)
				pr_err("Cannot open %s for CPU %d, which is offline: %s.\n%s\n",
				       evsel__name(evsel), cpu, str_error_r(-err, buf, sizeof(buf)),
				       "-C leaves CPUs out.");
		}
		all[evsel->core.idx].fd = max(fd, -1);
	}
	return err;
}

static int detach_waiting(struct recording *rec, struct waiting *all, int cpu, int thread, bool aux)
{
	struct evsel *evsel;
	int err;

	evlist__for_each_entry(rec->evlist, evsel) {
		struct waiting *event = &all[evsel->core.idx];

		if (event->fd < 0 || brings_aux(rec, evsel) != aux)
			continue;

		err = detach_fd(rec, evsel, event->fd, cpu, thread, &event->id);
		if (err)
			return err;

		/* As in enable_events() */
		if (!target__none(&rec->opts->target))
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	return 0;
}

static int detach_offline_cpu(struct recording *rec, int cpu)
{
	struct perf_evlist *evlist = evlist__core(rec->evlist);
	struct waiting *all = calloc(evlist->nr_entries, sizeof(*all));
	int err = all ? 0 : -ENOMEM;

	for (int thread = 0; !err && thread < perf_thread_map__nr(evlist->threads); thread++) {
		err = open_waiting(rec, all, cpu, thread) ?:
		      detach_waiting(rec, all, cpu, thread, /*aux=*/true) ?:
		      detach_waiting(rec, all, cpu, thread, /*aux=*/false);

		for (int i = 0; i < evlist->nr_entries; i++) {
			if (all[i].fd >= 0)
				close(all[i].fd);
		}
	}
	free(all);
	return err;
}

static int detach_offline_cpus(struct recording *rec)
{
	const struct target *target = &rec->opts->target;
	struct perf_cpu cpu;
	struct evsel *evsel;
	int err = 0;

	if ((int)perf_cpu_map__nr(rec->online) == cpu__max_cpu().cpu)
		return 0;

	evlist__for_each_entry(rec->evlist, evsel) {
		if (!target->cpu_list && !perf_cpu_map__has_any_cpu(evsel->core.cpus) &&
		    !evsel__wants_all_cpus(evsel, target, rec->online))
			pr_warning("%s is for some CPUs only, and so for none that is offline now.\n",
				   evsel__name(evsel));
	}

	for (cpu.cpu = 0; !err && cpu.cpu < cpu__max_cpu().cpu; cpu.cpu++) {
		if (!perf_cpu_map__has(rec->online, cpu))
			err = detach_offline_cpu(rec, cpu.cpu);
	}
	return err;
}

static int enable_events(struct recording *rec, bool sideband)
{
	struct evsel *evsel;

	/* The exec of the command does it. */
	if (target__none(&rec->opts->target))
		return 0;

	evlist__for_each_entry(rec->evlist, evsel) {
		if (evsel__is_group_leader(evsel) && evsel__is_dummy_event(evsel) == sideband &&
		    evsel__enable(evsel)) {
			pr_err("Cannot enable %s: %m.\n", evsel__name(evsel));
			return -1;
		}
	}
	return 0;
}

/* It outlives perf, and perhaps the terminal, so it gets a session of its own. */
static void __noreturn run_command(const char **command, int fd, const sigset_t *mask)
{
	char go;
	int err;

	prctl(PR_SET_NAME, "perf-exec");
	setsid();
	sigprocmask(SIG_SETMASK, mask, NULL);

	if (readn(fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);

	/* The shell is about to read the terminal again. */
	if (!isatty(STDIN_FILENO) || freopen("/dev/null", "r", stdin))
		execvp(command[0], (char **)command);

	err = errno;
	writen(fd, &err, sizeof(err));
	_exit(EXIT_FAILURE);
}

/* Unlike evlist__prepare_workload(), this lets perf wait for the exec and no longer. */
static int prepare_command(struct recording *rec, const char **command, const sigset_t *mask)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		goto fail;

	rec->child = fork();
	if (!rec->child) {
		close(fds[0]);
		run_command(command, fds[1], mask);
	}
	close(fds[1]);
	rec->child_fd = fds[0];
	if (rec->child < 0)
		goto fail;

	if (target__none(&rec->opts->target))
		perf_thread_map__set_pid(evlist__core(rec->evlist)->threads, 0, rec->child);
	return 0;
fail:
	pr_err("Cannot run %s: %m.\n", command[0]);
	return -1;
}

static int start_command(struct recording *rec, const char **command)
{
	char buf[STRERR_BUFSIZE];
	int err = ESRCH;

	/* The exec closes the other end. */
	if (send(rec->child_fd, "", 1, MSG_NOSIGNAL) == 1 &&
	    !readn(rec->child_fd, &err, sizeof(err)))
		return 0;

	pr_err("Cannot run %s: %s.\n", command[0], str_error_r(err, buf, sizeof(buf)));
	return -err;
}

/* The signals that would end perf. They wait until the log is complete, or gone. */
static void get_fatal_signals(sigset_t *set)
{
	static const int harmless[] = {
		SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
	};
	struct sigaction action;

	sigfillset(set);
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		sigdelset(set, harmless[i]);

	for (int sig = 1; sig < NSIG; sig++) {
		if (!sigaction(sig, NULL, &action) && action.sa_handler == SIG_IGN)
			sigdelset(set, sig);
	}
}

static int check_signals(const sigset_t *fatal)
{
	sigset_t pending;

	sigpending(&pending);
	for (int sig = 1; sig < NSIG; sig++) {
		if (sigismember(fatal, sig) == 1 && sigismember(&pending, sig) == 1) {
			pr_err("Interrupted by signal %d: no log was created.\n", sig);
			return -EINTR;
		}
	}
	return 0;
}

static int check_cpus(struct recording *rec)
{
	const struct perf_cpu_map *wanted = evlist__core(rec->evlist)->user_requested_cpus;

	for (int i = 0; rec->opts->target.cpu_list && i < (int)perf_cpu_map__nr(wanted); i++) {
		struct perf_cpu cpu = perf_cpu_map__cpu(wanted, i);

		if (cpu.cpu >= 0 && cpu.cpu < cpu__max_cpu().cpu &&
		    !perf_cpu_map__has(rec->online, cpu)) {
			pr_err("CPU %d is offline. Only a log of all CPUs can wait for it.\n",
			       cpu.cpu);
			return -ENODEV;
		}
	}
	return 0;
}

static int create_log(struct recording *rec, int (*open_events)(void *data), void *data)
{
	int err;

	/* Before the events, as a stale draft may be holding the PMU. */
	err = check_cpus(rec) ?: perffs_log__create(&rec->log);
	if (err)
		return err;

	err = open_events(data);
	if (err == -EBUSY)
		pr_err("A log may be using the PMU: see 'perfbuf list'.\n");
	if (err)
		return err;

	choose_sizes(rec);
	err = detach_events(rec, /*aux=*/true) ?: detach_events(rec, /*aux=*/false) ?:
	      detach_offline_cpus(rec);
	if (err)
		return err;

	if (!rec->total_size) {
		pr_err("Nothing to record: the tasks have exited.\n");
		return -ESRCH;
	}

	return enable_events(rec, /*sideband=*/true) ?: enable_events(rec, /*sideband=*/false);
}

static void report(struct recording *rec, const char **command)
{
	if (quiet)
		return;

	if (command[0]) {
		fprintf(stderr, "[ perf record: Started %s as pid %d ]\n", command[0], rec->child);
		if (!target__none(&rec->opts->target))
			pr_warning("The recording does not end when %s does.\n", command[0]);
	}
	fprintf(stderr, "[ perf record: Recording into %s (%.3f MB) until it is removed ]\n",
		rec->log.path, rec->total_size / 1024.0 / 1024.0);
}

int detach__record(const struct detach_opts *detach, struct evlist *evlist,
		   struct record_opts *opts, const char **command,
		   int (*open_events)(void *data), void *data)
{
	struct recording rec = {
		.evlist		= evlist,
		.opts		= opts,
		.keep_oldest	= detach->keep_oldest,
		.survive	= detach->survive,
		.freeze		= detach->freeze,
		.child_fd	= -1,
	};
	sigset_t fatal, mask;
	int err;

	err = config_events(evlist, opts) ?: perffs_log__init(&rec.log, detach->name);
	if (err)
		return err;

	rec.online = perf_cpu_map__new_online_cpus();
	get_fatal_signals(&fatal);
	sigprocmask(SIG_BLOCK, &fatal, &mask);

	if (command[0])
		err = prepare_command(&rec, command, &mask);
	if (!err)
		err = create_log(&rec, open_events, data);
	if (!err)
		err = check_signals(&fatal) ?: perffs_log__publish(&rec.log);
	if (!err && command[0])
		err = start_command(&rec, command);

	if (rec.child_fd >= 0)
		close(rec.child_fd);
	evlist__close(evlist);

	if (err) {
		perffs_log__remove(&rec.log);
		if (rec.child > 0)
			waitpid(rec.child, NULL, 0);
	} else {
		report(&rec, command);
	}
	perffs_log__exit(&rec.log);
	perf_cpu_map__put(rec.online);

	/* With a log, it is too late for a signal to make perf fail. */
	if (err)
		sigprocmask(SIG_SETMASK, &mask, NULL);
	return err;
}
