// SPDX-License-Identifier: GPL-2.0
/*
 * Writers for the selftests of held perf buffers, driven through debugfs. Both
 * work on the CPU of the task that writes the file.
 *
 * test_perf_buffer/aux
 *	The bytes go to the AUX ring of the running event of the PMU
 *	"test_perf_buffer". Like hardware, it has the ring from start to stop and
 *	tells its head only then. The head is not reduced modulo the size.
 *
 * test_perf_buffer/records
 *	Writes that many numbered records to test_perf_buffer/cpuN in perffs.
 */
#include <linux/debugfs.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#define LOG_PAGES	16
#define NR_LENGTHS	13

struct replay_ring {
	void		**pages;
	unsigned long	size;
	bool		overwrite;
};

struct replay {
	struct perf_event		*event;		/* that is scheduled in */
	struct perf_output_handle	handle;
	unsigned long			written;	/* since the handle began */
};

struct log {
	struct perf_buffer	*rb;
	u64			id;
	u64			next;
};

/* Its length and every word follow from its number, so a reader can check it. */
struct numbered_record {
	struct perf_event_header	header;
	u64				id;
	u32				raw_size;
	u32				nr_words;
	u64				number;
	u64				words[NR_LENGTHS - 1];
};

static DEFINE_PER_CPU(struct replay, replays);
static DEFINE_PER_CPU(struct log, logs);
static struct dentry *debugfs_dir;

static int replay_event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	return event->attr.config ? -EINVAL : 0;
}

static void *replay_setup_aux(struct perf_event *event, void **pages, int nr_pages, bool overwrite)
{
	struct replay_ring *ring = kmalloc(sizeof(*ring), GFP_KERNEL);

	if (ring) {
		ring->pages = pages;
		ring->size = (unsigned long)nr_pages << PAGE_SHIFT;
		ring->overwrite = overwrite;
	}
	return ring;
}

/* Not kfree() itself: a call that comes after the module has gone is to fault. */
static void replay_free_aux(void *ring)
{
	kfree(ring);
}

static void replay_start(struct perf_event *event, int flags)
{
	struct replay *replay = this_cpu_ptr(&replays);

	replay->written = 0;
	event->hw.state = perf_aux_output_begin(&replay->handle, event) ? 0 : PERF_HES_STOPPED;
}

static void replay_stop(struct perf_event *event, int flags)
{
	struct replay *replay = this_cpu_ptr(&replays);

	event->hw.state = PERF_HES_STOPPED;
	if (!perf_get_aux(&replay->handle))
		return;

	local64_add(replay->written, &event->count);
	replay->handle.head += replay->written;
	perf_aux_output_end(&replay->handle, replay->written);
}

static int replay_add(struct perf_event *event, int flags)
{
	if (this_cpu_read(replays.event))
		return -EBUSY;

	this_cpu_write(replays.event, event);
	event->hw.state = PERF_HES_STOPPED;
	if (flags & PERF_EF_START)
		replay_start(event, 0);
	return 0;
}

static void replay_del(struct perf_event *event, int flags)
{
	replay_stop(event, PERF_EF_UPDATE);
	this_cpu_write(replays.event, NULL);
}

static void replay_read(struct perf_event *event)
{
}

static struct pmu replay_pmu = {
	.module		= THIS_MODULE,
	.capabilities	= PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE | PERF_PMU_CAP_AUX_HELD,
	.task_ctx_nr	= perf_sw_context,
	.event_init	= replay_event_init,
	.setup_aux	= replay_setup_aux,
	.free_aux	= replay_free_aux,
	.add		= replay_add,
	.del		= replay_del,
	.start		= replay_start,
	.stop		= replay_stop,
	.read		= replay_read,
};

static ssize_t replay_bytes(const u8 *bytes, size_t size)
{
	struct perf_output_handle *handle;
	struct replay_ring *ring;
	struct replay *replay;
	size_t fits = size, i;

	guard(irqsave)();

	replay = this_cpu_ptr(&replays);
	handle = &replay->handle;
	ring = perf_get_aux(handle);
	if (!ring)
		return -ENODEV;

	if (!ring->overwrite)
		fits = min_t(size_t, size, handle->size - replay->written);

	for (i = 0; i < fits; i++) {
		unsigned long offset = (handle->head + replay->written++) & (ring->size - 1);
		u8 *page = ring->pages[offset >> PAGE_SHIFT];

		page[offset_in_page(offset)] = bytes[i];
	}

	if (fits < size) {
		perf_aux_output_flag(handle, PERF_AUX_FLAG_TRUNCATED);
		replay_stop(replay->event, PERF_EF_UPDATE);
	}
	return fits ?: -ENOSPC;
}

static ssize_t aux_write(struct file *file, const char __user *buf, size_t size, loff_t *pos)
{
	ssize_t ret;
	u8 *bytes;

	if (!size)
		return 0;

	size = min_t(size_t, size, PAGE_SIZE);
	bytes = memdup_user(buf, size);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);

	ret = replay_bytes(bytes, size);
	kfree(bytes);
	return ret;
}

static const struct file_operations aux_fops = {
	.owner	= THIS_MODULE,
	.write	= aux_write,
};

static int write_record(void)
{
	struct numbered_record record;
	struct log *log;
	u32 i;

	guard(preempt)();

	log = this_cpu_ptr(&logs);
	record.id = log->id;
	record.number = log->next++;
	record.nr_words = (u32)record.number % NR_LENGTHS;
	for (i = 0; i < record.nr_words; i++)
		record.words[i] = (record.number + 1) * GOLDEN_RATIO_64 + i;

	record.header = (struct perf_event_header){
		.type = PERF_RECORD_SAMPLE,
		.size = offsetof(struct numbered_record, words) + record.nr_words * sizeof(u64),
	};
	record.raw_size = record.header.size - offsetofend(struct numbered_record, raw_size);

	return perf_buffer_write(log->rb, &record.header);
}

static int records_set(void *data, u64 count)
{
	int err = 0;

	while (count-- && !err) {
		err = fatal_signal_pending(current) ? -EINTR : write_record();
		cond_resched();
	}
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(records_fops, NULL, records_set, "%llu\n");

static int log_create(int cpu)
{
	static const struct perf_buffer_source source = {
		.attr = {
			.type		= PERF_TYPE_SOFTWARE,
			.config		= PERF_COUNT_SW_BPF_OUTPUT,
			.sample_period	= 1,
			.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW,
			.write_backward	= 1,
		},
		.pmu		= KBUILD_MODNAME,
		.unrestricted	= true,
	};
	struct log *log = per_cpu_ptr(&logs, cpu);
	struct perf_buffer *rb;
	char name[16];

	rb = perf_buffer_alloc(LOG_PAGES, 0, cpu, 0);
	if (IS_ERR(rb))
		return PTR_ERR(rb);
	log->rb = rb;

	snprintf(name, sizeof(name), "cpu%d", cpu);
	return perf_buffer_describe(rb, &source, &log->id) ?:
	       perf_buffer_publish(rb, KBUILD_MODNAME, name, 0600);
}

static void logs_destroy(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct perf_buffer *rb = per_cpu(logs, cpu).rb;

		if (rb)
			perf_buffer_unpublish(rb);
		perf_buffer_put(rb);
	}
}

static int __init test_perf_buffer_init(void)
{
	int cpu, err = 0;

	for_each_possible_cpu(cpu)
		err = err ?: log_create(cpu);

	/* Last of what can fail: its events would outlive a load that fails. */
	err = err ?: perf_pmu_register(&replay_pmu, KBUILD_MODNAME, -1);
	if (err) {
		logs_destroy();
		return err;
	}

	debugfs_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("aux", 0200, debugfs_dir, NULL, &aux_fops);
	debugfs_create_file_unsafe("records", 0200, debugfs_dir, NULL, &records_fops);
	return 0;
}
module_init(test_perf_buffer_init);

/* Events and open debugfs files pin the module. Buffers and their readers do not. */
static void __exit test_perf_buffer_exit(void)
{
	debugfs_remove(debugfs_dir);
	perf_pmu_unregister(&replay_pmu);
	logs_destroy();
}
module_exit(test_perf_buffer_exit);

MODULE_DESCRIPTION("An AUX PMU and a record writer to test held perf buffers");
MODULE_LICENSE("GPL");
