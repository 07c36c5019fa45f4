// SPDX-License-Identifier: GPL-2.0
/*
 * Record the mce:mce_record tracepoint into a log, with no process involved:
 *
 *   modprobe perfbuf_mce id=$(cat /sys/kernel/tracing/events/mce/mce_record/id)
 *   perfbuf show sample
 *
 * Any other tracepoint's id works as well. With perfbuf.mem=, the log survives a
 * reset, as last-boot/sample.
 */
#include <linux/module.h>
#include <linux/perf_log.h>
#include <linux/sizes.h>

static unsigned int id;
module_param(id, uint, 0444);
MODULE_PARM_DESC(id, "The tracepoint's id, from tracefs");

static struct perf_log *log;

static int __init perfbuf_mce_init(void)
{
	const struct perf_log_ring ring = {
		.size		= SZ_64K,
		.min_size	= PAGE_SIZE,
		.contents	= "the sample module's records",
		.attr = {
			.type		= PERF_TYPE_TRACEPOINT,
			.config		= id,
			.sample_period	= 1,
			.sample_type	= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
		},
	};
	int err;

	if (!id) {
		pr_err("perfbuf_mce: give id=, from events/mce/mce_record/id in tracefs\n");
		return -EINVAL;
	}

	log = perf_log_create("sample", &ring, 1, PERF_BUFFER_SURVIVE, NULL);
	if (IS_ERR(log))
		return PTR_ERR(log);

	err = perf_log_publish(log);
	if (err)
		perf_log_destroy(log);

	/* The name is taken. modprobe would take -EEXIST for "already loaded". */
	return err == -EEXIST ? -EBUSY : err;
}
module_init(perfbuf_mce_init);

static void __exit perfbuf_mce_exit(void)
{
	perf_log_destroy(log);
}
module_exit(perfbuf_mce_exit);

MODULE_DESCRIPTION("Record machine checks into kernel-held perf buffers");
MODULE_LICENSE("GPL");
