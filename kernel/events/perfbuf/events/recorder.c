// SPDX-License-Identifier: GPL-2.0
/*
 * The log of tracepoints and timer samples, /sys/fs/perf/events.
 *
 *   cpuN		the tracepoints
 *   cpuN.irq		those of interrupts, which go on while a CPU spins
 *   cpuN.samples	the timer's samples, which do too
 *   console		see console.c
 *
 * Lock order: recorder_mutex, perf_log::lock, perf_held::state_mutex, event_mutex.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/jhash.h>
#include <linux/module.h>
#include <linux/perf_crash.h>
#include <linux/slab.h>
#include <linux/trace_events.h>

#include "../log.h"
#include "../object.h"
#include "events.h"

enum events_ring { RING_MAIN, RING_IRQ, RING_SAMPLES, RING_CONSOLE, NR_RINGS };

/* For what is not known when surviving RAM is divided: formats, and the places of modules */
#define DESC_GUESS	SZ_16K

struct source_cpu {
	struct perf_event	*event;
	u64			id;		/* in the descriptor, or 0 */
	bool			failed;
};

/* One kind of record, with an event on each CPU */
struct source {
	struct list_head		entry;
	struct perf_event_attr		attr;
	enum events_ring		ring;
	struct module			*module;	/* whose tracepoint it is, or NULL */
	bool				unloaded;
	u32				format_hash;
	struct source_cpu __percpu	*cpus;
	char				name[];
};

struct recorder {
	struct events_options	options;
	struct perf_log		*log;
	struct events_console	console;
	int			index[NR_RINGS];	/* in the log, or -1 */
	unsigned long		desc_size[NR_RINGS];

	struct list_head	sources;		/* under perf_log::lock */
	unsigned int		nr_sources;
};

static DEFINE_MUTEX(recorder_mutex);
static struct recorder *recorder;

static struct perf_event_attr base_attr(u32 type, u64 config)
{
	return (struct perf_event_attr){
		.type		= type,
		.size		= sizeof(struct perf_event_attr),
		.config		= config,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				  PERF_SAMPLE_CPU,
		.sample_id_all	= 1,
		.write_backward	= 1,
	};
}

static struct perf_log_ring ring_spec(enum events_ring ring, unsigned long size)
{
	static const char *const suffixes[] = { NULL, ".irq", ".samples", "console" };
	static const char *const contents[] = {
		"events", "the events of interrupts", "timer samples", "the console's messages",
	};
	unsigned long least = max(ring == RING_CONSOLE ? SZ_16K : SZ_8K, PAGE_SIZE);

	return (struct perf_log_ring){
		.suffix		= suffixes[ring],
		.contents	= contents[ring],
		.size		= ring == RING_MAIN ? size :
				  max(size / 4, ring == RING_CONSOLE ? SZ_64K : least),
		.min_size	= least,
		.rank		= PERF_MEM_TRACE,
		.freezes	= true,
		.source		= ring == RING_CONSOLE ? &events_console_source : NULL,
		.attr		= base_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
	};
}

/* For the command line, which is parsed before there are tracepoints to match */
void events_expect(const struct events_options *options)
{
	static struct perf_log_ring rings[NR_RINGS];
	unsigned int nr = 0;

	for (int ring = 0; options->size && ring < NR_RINGS; ring++) {
		if (ring != RING_SAMPLES || options->sample_hz)
			rings[nr++] = ring_spec(ring, options->size);
	}
	rings[RING_MAIN].desc_size = DESC_GUESS;
	perf_log_expect("events", rings, nr);
}

static struct source *add_source(struct recorder *rec, const char *name, enum events_ring ring)
{
	struct source *source;

	if (rec->nr_sources == EVENTS_SOURCES_MAX)
		return ERR_PTR(-E2BIG);

	source = kzalloc(struct_size(source, name, strlen(name) + 1), GFP_KERNEL);
	if (source)
		source->cpus = alloc_percpu(struct source_cpu);
	if (!source || !source->cpus) {
		kfree(source);
		return ERR_PTR(-ENOMEM);
	}

	memcpy(source->name, name, strlen(name));
	source->ring = ring;
	list_add_tail(&source->entry, &rec->sources);
	rec->nr_sources++;
	return source;
}

static int add_samples(struct recorder *rec)
{
	struct source *source = add_source(rec, "cpu-clock", RING_SAMPLES);

	if (IS_ERR(source))
		return PTR_ERR(source);

	source->attr = base_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	source->attr.sample_period = NSEC_PER_SEC / rec->options.sample_hz;
	source->attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
	source->attr.exclude_callchain_user = 1;
	source->attr.exclude_idle = 1;
	return 0;
}

static enum events_ring ring_of(const char *system)
{
	static const char *const of_interrupts[] = { "irq", "irq_vectors", "nmi", "timer" };

	return match_string(of_interrupts, ARRAY_SIZE(of_interrupts), system) < 0 ? RING_MAIN :
										    RING_IRQ;
}

/* A module that is loaded again as it was does not make the descriptors grow. */
static struct source *revive_source(struct recorder *rec, const char *name, u32 format_hash)
{
	struct source *source;

	list_for_each_entry(source, &rec->sources, entry) {
		if (source->unloaded && source->format_hash == format_hash &&
		    !strcmp(source->name, name))
			return source;
	}
	return NULL;
}

struct search {
	struct recorder	*rec;
	struct module	*module;	/* only its tracepoints; or NULL for all */
	int		err;
};

static struct module *module_of(struct trace_event_call *call)
{
	return call->flags & TRACE_EVENT_FL_DYNAMIC ? NULL : call->module;
}

static int add_tracepoint(struct recorder *rec, struct trace_event_call *call)
{
	char *name __free(kfree) = kasprintf(GFP_KERNEL, "%s:%s", call->class->system,
					     trace_event_name(call));
	const char *system = call->class->system;
	char *format = trace_event_format_text(call, U16_MAX);
	enum events_ring ring = module_of(call) ? RING_MAIN : ring_of(system);
	struct source *source;
	size_t size;
	u32 hash;

	if (IS_ERR(format))
		return PTR_ERR(format);

	size = strlen(format);
	hash = jhash(format, size, 0);
	kvfree(format);
	if (!name)
		return -ENOMEM;

	source = revive_source(rec, name, hash) ?: add_source(rec, name, ring);
	if (IS_ERR(source))
		return PTR_ERR(source);

	/* Without the period, a tracepoint that counts nanoseconds makes a record for each. */
	source->attr = base_attr(PERF_TYPE_TRACEPOINT, call->event.type);
	source->attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	source->module = module_of(call);
	source->unloaded = false;
	source->format_hash = hash;
	rec->desc_size[ring] += size + strlen(name) + sizeof(source->attr) + 64;
	return 0;
}

static bool is_live(struct module *module)
{
#ifdef CONFIG_MODULES
	return module->state == MODULE_STATE_LIVE;
#else
	return true;
#endif
}

static bool is_console(const char *system, const char *name)
{
	return !strcmp(system, "printk") && !strcmp(name, "console");
}

static void consider_tracepoint(struct trace_event_call *call, void *data)
{
	const char *system = call->class->system, *name = trace_event_name(call);
	struct module *module = module_of(call);
	struct search *search = data;

	/* A module that is going, or whose loading has failed, may be past the notifier. */
	if (search->module ? module != search->module : module && !is_live(module))
		return;

	if (!search->err && !is_console(system, name) &&
	    events_options_match(&search->rec->options, system, name))
		search->err = add_tracepoint(search->rec, call);
}

static int find_tracepoints(struct recorder *rec, struct module *module)
{
	struct search search = { rec, module };

	trace_events_for_each(consider_tracepoint, &search);
	if (search.err == -E2BIG)
		pr_warn("perfbuf.events= matches more than %d events\n", EVENTS_SOURCES_MAX);
	return search.err;
}

static bool has_match(struct recorder *rec, const char *pattern)
{
	struct source *source;
	char system[64];

	list_for_each_entry(source, &rec->sources, entry) {
		const char *colon = strchr(source->name, ':');

		snprintf(system, sizeof(system), "%.*s", (int)(colon - source->name), source->name);
		if (events_pattern_matches(pattern, system, colon + 1))
			return true;
	}
	return events_pattern_matches(pattern, "printk", "console");
}

static int find_sources(struct recorder *rec, bool is_trial)
{
	int err = find_tracepoints(rec, NULL);
	bool awaits_module = false;

	if (err)
		return err;

	for_each_pattern(pattern, &rec->options) {
		if (has_match(rec, pattern))
			continue;
		if (!is_trial)
			pr_info("perfbuf.events=: no tracepoint matches %s, unless a module brings one\n",
				pattern);
		awaits_module = true;
	}
	rec->desc_size[RING_MAIN] += awaits_module ? DESC_GUESS : 0;
	return rec->options.sample_hz ? add_samples(rec) : 0;
}

/*
 * An event pins the module of its tracepoint, and would keep rmmod from working for good.
 * So the pin is given back, and the events are released when the module goes.
 */
static int start_source(struct source *source, struct perf_buffer *rb, unsigned int cpu)
{
	struct source_cpu *on = per_cpu_ptr(source->cpus, cpu);
	struct perf_buffer_params params = { .buffer = rb, .id = on->id };
	struct perf_event *event;

	if (on->event || on->failed || source->unloaded)
		return 0;

	event = perf_event_create_kernel_counter_with_buffer(&source->attr, cpu, NULL, &params);
	if (IS_ERR(event)) {
		on->failed = event != ERR_PTR(-ENODEV);
		return PTR_ERR(event);
	}

	module_put(source->module);
	on->event = event;
	on->id = event->id;
	return 0;
}

/* The event must be gone before its module is. See perf_buffer_next_event(). */
static void release_event(struct perf_event *event, struct module *module)
{
	struct perf_buffer *rb = perf_event_get_buffer(event);

	__module_get(module);
	scoped_guard(mutex, &rb->held->state_mutex)
		perf_event_release_kernel(event);
	perf_buffer_put(rb);
}

static void stop_source(struct source *source)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct source_cpu *on = per_cpu_ptr(source->cpus, cpu);

		if (on->event)
			release_event(on->event, source->module);
		on->event = NULL;
		on->failed = false;
	}
}

/* Or a reader who came before the first tracepoint would keep that out. */
static void expect_tracepoints(struct perf_held *held)
{
	struct perf_access access;

	guard(mutex)(&held->lock);
	access = held->access;
	access.needs |= PERF_NEEDS_PRIVILEGE | PERF_NEEDS_TRACEPOINT;
	perf_held_raise_access(held, &access);
}

/* A tracepoint that refuses perf, or has no room, does not cost the others. */
static int add_events(struct perf_log *log, unsigned int cpu, void *data)
{
	struct recorder *rec = data;
	struct source *source;
	int err;

	expect_tracepoints(perf_log_buffer(log, cpu, RING_MAIN)->held);

	list_for_each_entry(source, &rec->sources, entry) {
		struct perf_buffer *rb = perf_log_buffer(log, cpu, rec->index[source->ring]);

		err = start_source(source, rb, cpu);
		if (err == -ENODEV || (err == -ENOMEM && !log->published))
			return err;
		if (err)
			pr_warn_ratelimited("the events log lacks %s on CPU %u: error %d\n",
					    source->name, cpu, err);
	}
	return 0;
}

static void end_recorder(struct recorder *rec)
{
	struct source *source, *next;

	if (IS_ERR_OR_NULL(rec))
		return;

	events_console_stop(&rec->console);
	perf_log_destroy(rec->log);
	list_for_each_entry_safe(source, next, &rec->sources, entry) {
		stop_source(source);
		free_percpu(source->cpus);
		kfree(source);
	}
	kfree(rec);
}

static bool wants_ring(struct recorder *rec, enum events_ring ring)
{
	if (ring == RING_CONSOLE)
		return events_options_match(&rec->options, "printk", "console");
	return ring == RING_SAMPLES ? rec->options.sample_hz :
				      ring == RING_MAIN || rec->desc_size[ring];
}

static int create_log(struct recorder *rec, int flags)
{
	struct perf_log_ring *rings __free(kfree) = kcalloc(NR_RINGS, sizeof(*rings), GFP_KERNEL);
	struct perf_log_ops ops = { .add_events = add_events, .data = rec };
	struct perf_log *log;
	unsigned int nr = 0;

	if (!rings)
		return -ENOMEM;

	for (int ring = 0; ring < NR_RINGS; ring++) {
		rec->index[ring] = wants_ring(rec, ring) ? nr : -1;
		if (rec->index[ring] < 0)
			continue;

		/* The descriptor's first page has half of it free. */
		rings[nr] = ring_spec(ring, rec->options.size);
		rings[nr++].desc_size = max(rec->desc_size[ring], SZ_2K) - SZ_2K;
	}

	log = perf_log_create("events", rings, nr, flags, &ops);
	if (IS_ERR(log))
		return PTR_ERR(log);

	rec->log = log;
	if (rec->index[RING_CONSOLE] < 0)
		return 0;
	return events_console_start(&rec->console, log, rec->index[RING_CONSOLE]);
}

static struct recorder *start_recorder(const struct events_options *options, int flags)
{
	struct recorder *rec = kzalloc(sizeof(*rec), GFP_KERNEL);
	int err;

	if (!rec)
		return ERR_PTR(-ENOMEM);

	rec->options = *options;
	INIT_LIST_HEAD(&rec->sources);
	err = find_sources(rec, !flags && perf_surviving_source) ?: create_log(rec, flags);
	if (err)
		end_recorder(rec);
	return err ? ERR_PTR(err) : rec;
}

/* Replace the log. The old one may hold what is wanted, so it goes only for one that works. */
int events_configure(const struct events_options *options)
{
	struct recorder *new = NULL;

	guard(mutex)(&recorder_mutex);

	if (options->size && recorder)
		new = start_recorder(options, 0);
	if (IS_ERR(new))
		return PTR_ERR(new);

	perf_buffer_follow_modules(PERF_MODULES_OF_EVENTS, NULL);
	end_recorder(recorder);
	recorder = NULL;

	/* In surviving RAM, the new log needs the room that the old one had. */
	if (options->size && (!new || perf_surviving_source)) {
		end_recorder(new);
		new = start_recorder(options, PERF_BUFFER_SURVIVE);
	}
	if (IS_ERR_OR_NULL(new))
		return PTR_ERR_OR_ZERO(new);

	recorder = new;
	perf_buffer_follow_modules(PERF_MODULES_OF_EVENTS,
				   perf_log_buffer(new->log, cpumask_first(cpu_online_mask),
						   RING_MAIN));
	return 0;
}

int events_publish(void)
{
	guard(mutex)(&recorder_mutex);
	return recorder ? perf_log_publish(recorder->log) : 0;
}

/* What is in force, in the form that events_options_parse() takes */
int events_show(char *page)
{
	guard(mutex)(&recorder_mutex);
	return sysfs_emit(page, "%s\n", recorder ? recorder->options.text : "0");
}

static bool has_sources_of(struct recorder *rec, struct module *module)
{
	struct source *source;

	list_for_each_entry(source, &rec->sources, entry) {
		if (source->module == module)
			return true;
	}
	return false;
}

/* Before the module's own code runs; and again after, for a log that was started meanwhile */
static int module_coming(struct notifier_block *block, unsigned long state, void *module)
{
	bool found;
	int err;

	if (state != MODULE_STATE_COMING && state != MODULE_STATE_LIVE)
		return NOTIFY_DONE;

	guard(mutex)(&recorder_mutex);

	/* A log that was started a moment ago has found them itself. */
	if (!recorder || has_sources_of(recorder, module))
		return NOTIFY_DONE;

	scoped_guard(mutex, &recorder->log->lock) {
		err = find_tracepoints(recorder, module);
		found = has_sources_of(recorder, module);
	}
	if (err)
		pr_warn("the events log lacks tracepoints of %s: error %d\n",
			module_name((struct module *)module), err);
	if (found)
		perf_log_sync(recorder->log);
	return NOTIFY_OK;
}

static int module_going(struct notifier_block *block, unsigned long state, void *module)
{
	struct source *source;

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;

	guard(mutex)(&recorder_mutex);
	if (!recorder)
		return NOTIFY_DONE;

	guard(mutex)(&recorder->log->lock);
	list_for_each_entry(source, &recorder->sources, entry) {
		if (source->module != module)
			continue;
		stop_source(source);
		source->module = NULL;
		source->unloaded = true;
	}
	return NOTIFY_OK;
}

/* Tracing adds and removes a module's events at priority 1, and completes their formats at 0. */
static struct notifier_block coming_block = { .notifier_call = module_coming, .priority = -1 };
static struct notifier_block going_block = { .notifier_call = module_going, .priority = 2 };

static int __init events_watch_modules(void)
{
	return register_module_notifier(&coming_block) ?: register_module_notifier(&going_block);
}
core_initcall(events_watch_modules);
