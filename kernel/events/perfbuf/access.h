/* SPDX-License-Identifier: GPL-2.0 */
/* Who may read a held buffer. */
#ifndef _PERFBUF_ACCESS_H
#define _PERFBUF_ACCESS_H

#include <linux/cred.h>
#include <linux/perf_event.h>

struct perf_held;

/* perf_access::needs. The policies are those of perf_event_paranoid and the LSM. */
#define PERF_NEEDS_OPEN		BIT(PERF_SECURITY_OPEN)
#define PERF_NEEDS_CPU		BIT(PERF_SECURITY_CPU)
#define PERF_NEEDS_KERNEL	BIT(PERF_SECURITY_KERNEL)
#define PERF_NEEDS_TRACEPOINT	BIT(PERF_SECURITY_TRACEPOINT)
#define PERF_NEEDS_POLICIES	GENMASK(7, 0)
#define PERF_NEEDS_OWNER	BIT(8)		/* the opener's user, or one of the next two */
#define PERF_NEEDS_PTRACE	BIT(9)		/* CAP_SYS_PTRACE, or the next */
#define PERF_NEEDS_ANY_TASK	BIT(10)		/* CAP_PERFMON */
#define PERF_ACCESS_FINAL	BIT(11)		/* in an event: a buffer relies on it */

#define PERF_NEEDS_PRIVILEGE	(PERF_NEEDS_KERNEL | PERF_NEEDS_CPU)

static inline void perf_access_free(struct perf_access *access)
{
	put_cred(access->opener);
	put_pid(access->process);
}

void perf_access_add_event(struct perf_access *access, struct perf_event *event);
bool perf_access_exceeds(const struct perf_access *new, const struct perf_access *old);
void perf_held_raise_access(struct perf_held *held, const struct perf_access *access);
void perf_access_of_thread(struct perf_access *access, struct perf_event *event);
int perf_access_check(const struct perf_access *access);
int perf_buffer_add_reader(struct perf_buffer *rb);
void perf_buffer_del_reader(struct perf_buffer *rb);

#endif /* _PERFBUF_ACCESS_H */
