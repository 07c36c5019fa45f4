// SPDX-License-Identifier: GPL-2.0
/*
 * Logs. An owner says which rings it wants. The log gives them to each CPU as it
 * comes, finds them a place in surviving RAM, and names their files.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/cpuhotplug.h>
#include <linux/slab.h>

#include "desc.h"
#include "log.h"
#include "object.h"
#include "seal.h"

static int prepare_state, online_state;

static int ring_flags(const struct perf_log_ring *spec)
{
	return spec->freezes ? PERF_BUFFER_FREEZES : 0;
}

static struct perf_buffer *alloc_ring(struct perf_log_ring *spec, unsigned long size,
				      unsigned int cpu, int flags)
{
	return perf_buffer_alloc(size >> PAGE_SHIFT, 0, perf_log_is_shared(spec) ? -1 : cpu,
				 flags | ring_flags(spec));
}

/* Or the next log would be given the room. A failure shows when the pages are needed. */
static void reserve_descriptor(struct perf_held *held, unsigned int more_pages)
{
	guard(mutex)(&held->lock);

	while (more_pages-- && !perf_desc_add_page(held))
		;
}

static void alloc_surviving(struct perf_log *log, unsigned int cpu, unsigned int ring)
{
	unsigned long size = log->rings[ring].surviving_size;
	struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);
	struct perf_buffer *rb;

	if (slot->rb || !size)
		return;

	rb = alloc_ring(&log->rings[ring].spec, size, cpu, PERF_BUFFER_SURVIVE);
	if (IS_ERR(rb))
		return;

	reserve_descriptor(rb->held, log->rings[ring].request.more_pages);
	slot->rb = rb;
}

/* For all CPUs at once, so that nothing else takes the room of the last. */
static void place_rings(struct perf_log *log, enum perf_mem_rank rank)
{
	bool critical = rank == PERF_MEM_CRITICAL;
	unsigned int cpu;

	for (unsigned int ring = 0; ring < log->nr_rings; ring++) {
		if (!log->rings[ring].spec.min_size || log->rings[ring].spec.rank != rank)
			continue;

		/* If not all CPUs can keep what is critical, some still do. */
		log->rings[ring].surviving_size = perf_mem_grant(&log->rings[ring].request) ?:
						  critical * PAGE_SIZE;
		for_each_cpu(cpu, critical ? cpu_possible_mask : cpu_present_mask)
			alloc_surviving(log, cpu, ring);
	}
}

/* For a buffer in ordinary memory */
static int ordinary_flags(struct perf_log *log)
{
	return log->flags ? PERF_BUFFER_LEFT_OUT : 0;
}

static int add_writer(struct perf_log_slot *slot, unsigned int cpu, struct perf_log_ring *spec)
{
	struct perf_buffer_params params = { .buffer = slot->rb };
	struct perf_event *event;

	if (spec->source)
		return perf_buffer_describe(slot->rb, spec->source, &slot->id);

	event = perf_event_create_kernel_counter_with_buffer(&spec->attr, cpu, NULL, &params);
	if (IS_ERR(event))
		return PTR_ERR(event);

	slot->event = event;
	return 0;
}

#define NAME_SIZE	64

static void name_ring(struct perf_log_ring *spec, unsigned int cpu, char *name)
{
	if (perf_log_is_shared(spec))
		strscpy(name, spec->suffix, NAME_SIZE);
	else
		snprintf(name, NAME_SIZE, "cpu%u%s", cpu, spec->suffix ?: "");
}

static void tell_surviving_ram(struct perf_buffer *rb, const char *path)
{
	if (rb && rb->held->source)
		rb->held->source->set_name(rb->held, path);
}

/* The next boot finds only what has a name, and this one may die before there are files. */
static void name_early(struct perf_log *log, unsigned int cpu, unsigned int ring)
{
	char name[NAME_SIZE], path[2 * NAME_SIZE];

	name_ring(&log->rings[ring].spec, cpu, name);
	snprintf(path, sizeof(path), "/%s/%s", log->name, name);
	tell_surviving_ram(perf_log_slot(log, cpu, ring)->rb, path);
}

static int start_ring(struct perf_log *log, unsigned int cpu, unsigned int ring)
{
	struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);
	struct perf_log_ring *spec = &log->rings[ring].spec;
	struct perf_buffer *rb;
	int err;

	if (slot->ready)
		return 0;

	alloc_surviving(log, cpu, ring);
	if (!slot->rb) {
		rb = alloc_ring(spec, spec->size, cpu, ordinary_flags(log));
		if (IS_ERR(rb))
			return PTR_ERR(rb);
		slot->rb = rb;
	}

	err = add_writer(slot, cpu, spec);
	if (err)
		return err;

	if (system_state < SYSTEM_RUNNING)
		name_early(log, cpu, ring);
	smp_store_release(&slot->ready, true); /* matches perf_log_buffer() */
	return 0;
}

/* The @direct rings of a CPU or else those of its events, but none that has AUX. */
static int start_rings(struct perf_log *log, unsigned int cpu, bool direct)
{
	int ret, err = 0;

	for (unsigned int ring = 0; ring < log->nr_rings; ring++) {
		const struct perf_log_ring *spec = &log->rings[ring].spec;

		ret = !!spec->source == direct && !spec->aux_size ? start_ring(log, cpu, ring) : 0;
		err = err ?: ret;
	}
	return err;
}

static int publish_cpu(struct perf_log *log, unsigned int cpu)
{
	char name[NAME_SIZE];
	int ret, err = 0;

	lockdep_assert_held(&log->lock);

	for (unsigned int ring = 0; ring < log->nr_rings; ring++) {
		struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);

		if (!log->published || slot->published || !perf_log_buffer(log, cpu, ring))
			continue;

		if (log->ops.buffer)
			perf_buffer_set_ops(slot->rb, log->ops.buffer);
		name_ring(&log->rings[ring].spec, cpu, name);
		ret = perf_buffer_publish(slot->rb, log->name, name, 0600);
		slot->published = !ret;
		err = err ?: ret;
	}
	return err;
}

static void report(struct perf_log *log, unsigned int cpu, int err)
{
	pr_err("the %s log lacks a ring of CPU %u: error %d\n", log->name, cpu, err);
}

static int start_events(struct perf_log *log, unsigned int cpu)
{
	int err = start_rings(log, cpu, false);

	return err || !log->ops.add_events ? err : log->ops.add_events(log, cpu, log->ops.data);
}

/* An event takes its privileges and its pid namespace from its creator, hence a worker. */
static void log_work_fn(struct work_struct *work)
{
	struct perf_log *log = container_of(work, struct perf_log, work);
	unsigned int cpu;
	int err;

	guard(mutex)(&log->lock);

	for_each_possible_cpu(cpu) {
		err = cpu_online(cpu) ? start_events(log, cpu) : 0;

		/* It is on its way down or up, and gets the rest when it is online. */
		if (err == -ENODEV)
			err = 0;
		err = publish_cpu(log, cpu) ?: err;
		if (err && log->published)
			report(log, cpu, err);
		else if (err && !log->err)
			WRITE_ONCE(log->err, err);
	}
}

/* Freezable, so that the worker does not meet CPUs that suspend is unplugging. */
static void kick(struct perf_log *log)
{
	queue_work(system_freezable_wq, &log->work);
}

/* Have perf_log_ops::add_events called for each online CPU, and wait for that. */
void perf_log_sync(struct perf_log *log)
{
	kick(log);
	flush_work(&log->work);
}

/* A failure does not keep the CPU from starting, and its next start tries again. */
static int log_cpu_prepare(unsigned int cpu, struct hlist_node *node)
{
	struct perf_log *log = container_of(node, struct perf_log, prepare_node);
	int err = start_rings(log, cpu, true);

	if (err)
		report(log, cpu, err);
	return 0;
}

static int log_cpu_online(unsigned int cpu, struct hlist_node *node)
{
	struct perf_log *log = container_of(node, struct perf_log, online_node);

	kick(log);
	if (log->ops.cpu_online)
		log->ops.cpu_online(cpu);
	return 0;
}

/* Not an initcall: the first log comes before the boot CPU looks for machine checks. */
static int set_up_once(void)
{
	static DEFINE_MUTEX(mutex);

	guard(mutex)(&mutex);

	if (!prepare_state)
		perf_seal_init();
	if (prepare_state <= 0)
		prepare_state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "perf/log:prepare",
							log_cpu_prepare, NULL);
	if (online_state <= 0)
		online_state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/log:online",
						       log_cpu_online, NULL);
	return min3(prepare_state, online_state, 0);
}

static bool is_ring_size(unsigned long size)
{
	return is_power_of_2(size) && size >= PAGE_SIZE && size <= PERF_BUFFER_MAX_SIZE;
}

static bool is_valid(const struct perf_log_ring *spec)
{
	if (spec->aux_size && (!is_ring_size(spec->aux_size) || spec->source || spec->min_size))
		return false;

	if (perf_log_is_shared(spec) && !spec->suffix)
		return false;

	return is_ring_size(spec->size) && spec->rank <= PERF_MEM_CRITICAL &&
	       (!spec->min_size || is_ring_size(spec->min_size));
}

static struct perf_log *alloc_log(const struct perf_log_ring *rings, unsigned int nr_rings)
{
	struct perf_log *log __free(kfree) = kzalloc(struct_size(log, rings, nr_rings), GFP_KERNEL);

	if (!log)
		return NULL;

	log->cpus = __alloc_percpu(struct_size_t(struct perf_log_cpu, slots, nr_rings),
				   __alignof__(struct perf_log_cpu));
	if (!log->cpus)
		return NULL;

	mutex_init(&log->lock);
	INIT_WORK(&log->work, log_work_fn);
	log->nr_rings = nr_rings;
	for (unsigned int ring = 0; ring < log->nr_rings; ring++) {
		log->rings[ring].spec = rings[ring];
		log->rings[ring].spec.attr.size = sizeof(struct perf_event_attr);
		log->rings[ring].spec.attr.write_backward = 1;
		log->rings[ring].cpu_mask = perf_log_is_shared(&rings[ring]) ? 0 : ~0U;
		log->has_events |= !rings[ring].source;
	}
	return_ptr(log);
}

/**
 * perf_log_create - start a log on every CPU, now and as more come online
 * @name: Its directory in perffs. The strings here and in @rings must outlive it.
 * @rings: What each CPU has, in the order in which the files appear. This is copied.
 * @nr_rings: How many there are.
 * @flags: PERF_BUFFER_SURVIVE to keep it across a reset, as far as there is room;
 *	PERF_BUFFER_LEFT_OUT if the owner knows that there is none; or 0.
 * @ops: Optional. This is copied.
 *
 * It records at once, and has no files until perf_log_publish(). Its events have
 * the kernel's privileges. A CPU gets its direct rings before it runs. One that
 * cannot is reported, and does not fail the call.
 *
 * Context: Process context, but not a CPU hotplug callback. May sleep. A log with
 * only direct rings can be made before the initcalls.
 * Return: The log, or an ERR_PTR(): -EINVAL for a bad argument, or the first error
 * from perf_event_create_kernel_counter_with_buffer().
 */
struct perf_log *perf_log_create(const char *name, const struct perf_log_ring *rings,
				 unsigned int nr_rings, int flags, const struct perf_log_ops *ops)
{
	struct perf_log *log;
	int err;

	if (!nr_rings || (flags && flags != PERF_BUFFER_SURVIVE && flags != PERF_BUFFER_LEFT_OUT))
		return ERR_PTR(-EINVAL);

	for (unsigned int i = 0; i < nr_rings; i++) {
		if (!is_valid(&rings[i]))
			return ERR_PTR(-EINVAL);
	}

	err = set_up_once();
	if (err)
		return ERR_PTR(err);

	log = alloc_log(rings, nr_rings);
	if (!log)
		return ERR_PTR(-ENOMEM);

	log->name = name;
	log->flags = flags;
	if (ops)
		log->ops = *ops;

	if (flags == PERF_BUFFER_SURVIVE) {
		if (system_state < SYSTEM_RUNNING)
			perf_log_expect(name, NULL, 0);
		for (unsigned int ring = 0; ring < log->nr_rings; ring++) {
			log->rings[ring].surviving_size = rings[ring].size;
			perf_log_request_room(&log->rings[ring].request, name, &rings[ring]);
		}
		for (int rank = PERF_MEM_CRITICAL; rank >= 0; rank--)
			place_rings(log, rank);
	}

	/* Neither can fail, as the callbacks do not. */
	cpuhp_state_add_instance_nocalls(online_state, &log->online_node);
	cpuhp_state_add_instance(prepare_state, &log->prepare_node);
	if (!log->has_events)
		return log;

	perf_log_sync(log);
	err = READ_ONCE(log->err);
	if (err)
		perf_log_destroy(log);
	return err ? ERR_PTR(err) : log;
}
EXPORT_SYMBOL_GPL(perf_log_create);

/**
 * perf_log_publish - give a log its files, and later CPUs theirs
 * @log: The log.
 *
 * Context: As for perf_buffer_publish().
 * Return: 0, or the first error from perf_buffer_publish().
 */
int perf_log_publish(struct perf_log *log)
{
	unsigned int cpu;
	int err = 0;

	guard(mutex)(&log->lock);

	log->published = true;

	/* A CPU has come since the log was created, and failed. Try again, and report it. */
	if (log->err)
		kick(log);

	for_each_possible_cpu(cpu) {
		int ret = publish_cpu(log, cpu);

		err = err ?: ret;
	}
	return err;
}
EXPORT_SYMBOL_GPL(perf_log_publish);

static void end_ring(struct perf_log_slot *slot)
{
	if (slot->event)
		perf_event_release_kernel(slot->event);
	if (slot->published)
		perf_buffer_unpublish(slot->rb);
	else
		tell_surviving_ram(slot->rb, NULL);
	perf_buffer_put(slot->rb);
	*slot = (struct perf_log_slot){};
}

/**
 * perf_log_destroy - end a log, and remove its files
 * @log: The log, or NULL. Its owner no longer writes, and has released its AUX events.
 *
 * Readers keep what they have open or mapped, and a module can go on to unload.
 *
 * Context: Process context, but not a CPU hotplug callback. May sleep.
 */
void perf_log_destroy(struct perf_log *log)
{
	unsigned int cpu;

	if (!log)
		return;

	cpuhp_state_remove_instance_nocalls(prepare_state, &log->prepare_node);
	cpuhp_state_remove_instance_nocalls(online_state, &log->online_node);
	cancel_work_sync(&log->work);

	for_each_possible_cpu(cpu) {
		for (unsigned int ring = 0; ring < log->nr_rings; ring++)
			end_ring(perf_log_slot(log, cpu, ring));
	}
	mutex_destroy(&log->lock);
	free_percpu(log->cpus);
	kfree(log);
}
EXPORT_SYMBOL_GPL(perf_log_destroy);

/**
 * perf_log_buffer - find one of a log's buffers
 * @log: The log.
 * @cpu: A possible CPU.
 * @ring: An index into its rings.
 *
 * Context: Any context.
 * Return: The buffer, which lasts as long as the log; or NULL if the CPU has none yet.
 */
struct perf_buffer *perf_log_buffer(struct perf_log *log, unsigned int cpu, unsigned int ring)
{
	struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);

	return smp_load_acquire(&slot->ready) ? slot->rb : NULL; /* matches start_ring() */
}
EXPORT_SYMBOL_GPL(perf_log_buffer);

static struct perf_event *create_aux_event(struct perf_log *log, unsigned int cpu,
					   unsigned int ring, struct perf_event_attr *attr)
{
	struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);
	struct perf_buffer_params params = { .buffer = slot->rb, .id = slot->id };
	struct perf_event *event;

	if (!params.buffer) {
		params.nr_pages = log->rings[ring].spec.size >> PAGE_SHIFT;
		params.nr_aux_pages = log->rings[ring].spec.aux_size >> PAGE_SHIFT;
		params.flags = log->flags | ring_flags(&log->rings[ring].spec);
	}
	event = perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, &params);

	/* A CPU that was plugged in later, or a PMU whose data would not survive. */
	if (params.flags & PERF_BUFFER_SURVIVE &&
	    (event == ERR_PTR(-ENOSPC) || event == ERR_PTR(-ENXIO))) {
		pr_warn_ratelimited("the trace of CPU %u in the %s log will not survive a reset\n",
				    cpu, log->name);
		params.flags ^= PERF_BUFFER_SURVIVE | PERF_BUFFER_LEFT_OUT;
		event = perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, &params);
	}
	return event;
}

/**
 * perf_log_open_aux - create an event that writes to an AUX ring of a log
 * @log: The log.
 * @cpu: An online CPU.
 * @ring: The index of a ring that has an aux_size.
 * @attr: The event. It is the same each time for one ring.
 * @filter: Its address filters, as for PERF_EVENT_IOC_SET_FILTER, or NULL.
 *
 * Tracing hardware has one user at a time, so the owner decides when the log has
 * it. The first event brings the buffer, after the CPU's other rings. The buffer
 * stays when the owner releases the event, and the next one continues it.
 *
 * Context: As for perf_event_create_kernel_counter_with_buffer(), in a worker.
 * Return: The event, or an ERR_PTR() as from that or from perf_log_publish().
 */
struct perf_event *perf_log_open_aux(struct perf_log *log, unsigned int cpu, unsigned int ring,
				     struct perf_event_attr *attr, const char *filter)
{
	struct perf_log_slot *slot = perf_log_slot(log, cpu, ring);
	struct perf_event *event;
	int err;

	guard(mutex)(&log->lock);

	err = log->rings[ring].spec.aux_size ? start_rings(log, cpu, false) : -EINVAL;
	if (err)
		return ERR_PTR(err);

	event = create_aux_event(log, cpu, ring, attr);
	if (IS_ERR(event))
		return event;

	if (!slot->rb) {
		slot->rb = perf_event_get_buffer(event);
		slot->id = event->id;
	}

	err = filter ? perf_event_set_kernel_filter(event, filter) : 0;
	err = err ?: start_ring(log, cpu, ring) ?: publish_cpu(log, cpu);
	if (!err)
		return event;

	perf_event_release_kernel(event);
	if (!slot->ready) {
		perf_buffer_put(slot->rb);
		slot->rb = NULL;
		slot->id = 0;
	}
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(perf_log_open_aux);
