// SPDX-License-Identifier: GPL-2.0
/*
 * Rings that all CPUs write. They suit records that are rare but may be large, for
 * which a ring on each of hundreds of CPUs would be a waste.
 *
 * A buffer takes one CPU's writers at a time, and those may nest. So the lock is held
 * by a CPU, and an NMI on that CPU goes straight in.
 */
#include <linux/delay.h>
#include <linux/uio.h>

#include "log.h"
#include "seal.h"
#include "write.h"

/*
 * The holder may have been stopped, may have died of an oops, or may be in an NMI that waits for
 * us. Otherwise a hypervisor has preempted it, and a hardware error is worth a longer wait.
 */
#define PATIENCE_US		(100 * USEC_PER_MSEC)
#define LONG_PATIENCE_US	(5 * USEC_PER_SEC)

/* In perf_log::rings::writer: someone has given up, so nobody waits until it is unlocked. */
#define WRITER_STUCK		BIT(30)

static bool lock_ring(atomic_t *writer, bool patient)
{
	unsigned int patience = patient && !in_nmi() && !oops_in_progress ? LONG_PATIENCE_US :
									    PATIENCE_US;
	int holder;

	while ((holder = atomic_read(writer) ?:
			 atomic_cmpxchg_acquire(writer, 0, smp_processor_id() + 1))) {
		if (holder & WRITER_STUCK)
			return false;
		if (patience)
			patience--;
		else
			atomic_cmpxchg(writer, holder, holder | WRITER_STUCK);
		udelay(1);
	}
	return true;
}

static int seal_and_write(struct perf_log *log, unsigned int ring, const struct kvec *parts,
			  unsigned int nr_parts, unsigned int size)
{
	struct perf_sealed_header *record = parts[0].iov_base;
	u32 crc = ~0;

	perf_seal_header(log, ring, record, size, local64_inc_return(&log->rings[ring].seq) - 1);
	for (unsigned int i = 0; i < nr_parts; i++)
		crc = perf_seal_crc(crc, parts[i].iov_base, parts[i].iov_len);
	record->crc = ~crc;
	return perf_buffer_write_parts(perf_log_this_cpu(log, ring), parts, size);
}

/**
 * perf_log_write_shared - seal a record, and write it to a ring that all CPUs share
 * @log: The log.
 * @ring: The index of a ring whose source is shared.
 * @parts: The record. The first part starts with a struct perf_sealed_header, which is
 *	filled in. Their sizes add up to a multiple of 8, up to PERF_SHARED_SIZE_MAX.
 * @nr_parts: How many there are.
 *
 * Context: Any context, NMI and machine check included, but not noinstr code. It
 * waits for a writer on another CPU: for 0.1 seconds, or for 5 if the ring is patient and
 * this is no NMI or oops. Once one has given up, nobody waits for that writer.
 * Return: 0; -EINVAL for another ring or a bad size; -ENODEV if the ring has no
 * buffer; or -ENOSPC if the record was refused, which readers see as a loss.
 */
int perf_log_write_shared(struct perf_log *log, unsigned int ring, const struct kvec *parts,
			  unsigned int nr_parts)
{
	struct perf_buffer *rb = perf_log_buffer(log, 0, ring);
	atomic_t *writer = &log->rings[ring].writer;
	size_t size = 0;
	int err;

	for (unsigned int i = 0; i < nr_parts; i++)
		size += parts[i].iov_len;

	if (!perf_log_is_shared(&log->rings[ring].spec) || !nr_parts ||
	    parts[0].iov_len < sizeof(struct perf_sealed_header) ||
	    !IS_ALIGNED(size, sizeof(u64)) || size > PERF_SHARED_SIZE_MAX)
		return -EINVAL;
	if (!rb)
		return -ENODEV;

	guard(irqsave)();

	if ((atomic_read(writer) & ~WRITER_STUCK) == smp_processor_id() + 1)
		return seal_and_write(log, ring, parts, nr_parts, size);

	if (!lock_ring(writer, log->rings[ring].spec.patient))
		return perf_buffer_drop(rb);

	err = seal_and_write(log, ring, parts, nr_parts, size);
	atomic_set_release(writer, 0);
	return err;
}
EXPORT_SYMBOL_GPL(perf_log_write_shared);
