// SPDX-License-Identifier: GPL-2.0
/*
 * Record the mce:mce_record tracepoint into a log, with no process involved:
 *
 *   modprobe perfbuf_mce id=$(cat /sys/kernel/tracing/events/mce/mce_record/id)
 *   perfbuf show sample
 *
 * Any other tracepoint's id works as well.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/perf_event.h>

#define NR_PAGES 8

static unsigned int id;
module_param(id, uint, 0444);
MODULE_PARM_DESC(id, "The tracepoint's id, from tracefs");

static DEFINE_PER_CPU(struct perf_event *, events);
static DEFINE_PER_CPU(struct perf_buffer *, buffers);

static int start_cpu(int cpu)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_TRACEPOINT,
		.size		= sizeof(attr),
		.config		= id,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
		.write_backward	= 1,
		.disabled	= 1,
	};
	struct perf_event *event;
	struct perf_buffer *rb;
	char name[16];
	int err;

	rb = perf_buffer_alloc(NR_PAGES, 0, cpu, 0);
	if (IS_ERR(rb))
		return PTR_ERR(rb);
	per_cpu(buffers, cpu) = rb;

	event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	per_cpu(events, cpu) = event;

	err = perf_event_attach_buffer(event, rb);
	if (err)
		return err;
	perf_event_enable(event);

	snprintf(name, sizeof(name), "cpu%d", cpu);
	return perf_buffer_publish(rb, "sample", name, 0400);
}

/* A reader may still have a buffer mapped. It is freed when that one is done. */
static void stop_all(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(events, cpu))
			perf_event_release_kernel(per_cpu(events, cpu));

		if (per_cpu(buffers, cpu)) {
			perf_buffer_unpublish(per_cpu(buffers, cpu));
			perf_buffer_put(per_cpu(buffers, cpu));
		}
	}
}

static int __init perfbuf_mce_init(void)
{
	int cpu, err;

	if (!id) {
		pr_err("give id=, from events/mce/mce_record/id in tracefs\n");
		return -EINVAL;
	}

	for_each_online_cpu(cpu) {
		err = start_cpu(cpu);
		if (err) {
			stop_all();
			return err;
		}
	}
	return 0;
}
module_init(perfbuf_mce_init);

static void __exit perfbuf_mce_exit(void)
{
	stop_all();
}
module_exit(perfbuf_mce_exit);

MODULE_DESCRIPTION("Record machine checks into kernel-held perf buffers");
MODULE_LICENSE("GPL");
