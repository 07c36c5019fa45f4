// SPDX-License-Identifier: GPL-2.0
/*
 * A crash reporter runs for long enough to overwrite the whole trace. So when a fault is
 * handed to a signal handler, the end of the trace is copied, and goes into the core too.
 *
 * Many handlers mend the fault and go on, by returning or by siglongjmp(), of which the kernel
 * sees nothing. Others fault again. The copies are therefore a stack. A new fault takes the
 * place of those whose handlers have been left, which their frames on the user's stack tell.
 */
#include <linux/jhash.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../object.h"
#include "reclaim.h"
#include "signal.h"
#include "thread.h"

#define KEPT_SIGNALS	(sigmask(SIGSEGV) | sigmask(SIGBUS) | sigmask(SIGILL) | sigmask(SIGFPE) | \
			 sigmask(SIGTRAP) | sigmask(SIGSYS) | sigmask(SIGABRT))

/* Of a copy: like a kernel stack, it is a small and fixed price of a thread. */
#define HANDLED_SIZE	SZ_16K

/*
 * Enough of a frame to take in the saved registers. Returns 0 if that is not in memory: a page
 * fault could keep perf_thread::lock from reclaim for as long as the user likes.
 */
static u32 frame_mark(unsigned long frame)
{
	u32 words[64];

	if (copy_from_user_nofault(words, (void __user *)frame, sizeof(words)))
		return 0;
	return jhash2(words, ARRAY_SIZE(words), 0) ?: 1;
}

/* Whether a thread of this process with that stack pointer is still in the handler of @fault */
bool perf_handled_is_live(const struct perf_handled *fault, unsigned long sp, bool on_alt_stack)
{
	u32 mark;

	if ((fault->alt_stack || !on_alt_stack) &&
	    (sp > fault->note.frame || sp < fault->alt_stack))
		return false;
	mark = frame_mark(fault->note.frame);
	return !mark || !fault->mark || mark == fault->mark;
}

/* A runtime that has handled a fault may go on to abort() over it, so that leaves it in place. */
static bool outlasts(const struct perf_handled *old, const struct ksignal *new, unsigned long sp)
{
	return (old->note.code > 0 && new->info.si_code <= 0) ||
	       (old->note.frame != sp && perf_handled_is_live(old, sp, __on_sig_stack(sp)));
}

/* The last bytes of the AUX ring, to or from the same place in an image's */
static void move_trace(struct perf_handled *fault, size_t ring_size, void **pages, void *image)
{
	size_t at = fault->aux_head - fault->note.size, part;

	for (size_t done = 0; done < fault->note.size; done += part, at += part) {
		at &= ring_size - 1;
		part = min_t(size_t, fault->note.size - done, PAGE_SIZE - offset_in_page(at));
		if (image)
			memcpy(image + at, fault->trace + done, part);
		else
			memcpy(fault->trace + done, pages[at >> PAGE_SHIFT] + offset_in_page(at),
			       part);
	}
}

static void keep_trace(struct perf_thread *t, struct perf_handled *fault)
{
	struct perf_buffer *rb = t->rb;

	/* The hardware's position is known only while it rests. */
	perf_event_suspend(t->event, true);
	fault->aux_head = rb->user_page->aux_head;
	fault->note.size = min(HANDLED_SIZE - sizeof(*fault), perf_aux_size(rb));
	move_trace(fault, perf_aux_size(rb), rb->aux_pages, NULL);
	perf_thread_resume(t);
}

static void keep_fault(struct perf_thread *t, const struct ksignal *ksig)
{
	unsigned long sp = current_user_stack_pointer();
	const kernel_siginfo_t *info = &ksig->info;
	struct perf_handled **slot;
	unsigned int nr = 0;

	while (nr < min(t->nr_handled, PERF_HANDLED_MAX - 1) && outlasts(t->handled[nr], ksig, sp))
		nr++;
	t->nr_handled = nr;

	slot = &t->handled[nr];
	*slot = *slot ?: kvmalloc(HANDLED_SIZE, t->set->account.gfp);
	if (!*slot)
		return;

	**slot = (struct perf_handled){
		.note.signal	= ksig->sig,
		.note.code	= info->si_code,
		.note.addr	= info->si_code > 0 && info->si_code != SI_KERNEL ?
				  (unsigned long)info->si_addr : 0,
		.note.frame	= sp,
		.mark		= frame_mark(sp),
		.time		= ktime_get_ns(),
		.alt_stack	= __on_sig_stack(sp) ? current->sas_ss_sp : 0,
	};
	keep_trace(t, *slot);
	t->nr_handled++;
}

/* The current thread is about to run the handler of a signal, whose frame has been written. */
void perf_thread_signal(const struct ksignal *ksig)
{
	struct perf_thread *t = NULL;

	if (!current->perf_event_ctxp || !siginmask(ksig->sig, KEPT_SIGNALS))
		return;

	while ((t = perf_thread_next(current, t))) {
		if (!t->set->nr_aux_pages || mutex_lock_killable(&t->lock))
			continue;
		if (t->event && t->set->pageable)
			perf_pageable_load_or_run_on(t);
		if (t->rb && !t->stopped_at)
			keep_fault(t, ksig);
		mutex_unlock(&t->lock);
	}
}

/* Make the @image of a thread's buffer into one that has nothing but the trace of @fault. */
void perf_handled_to_image(struct perf_thread *t, struct perf_handled *fault, void *image)
{
	struct perf_buffer_control *control = image + PERF_BUFFER_CONTROL_OFFSET;
	struct perf_event_mmap_page *page = image;

	memset(image + PAGE_SIZE, 0, perf_thread_desc_offset(t->set) - PAGE_SIZE);
	move_trace(fault, page->aux_size, NULL, image + page->aux_offset);
	page->aux_head = fault->aux_head;
	page->data_head = 0;
	control->data_reserve = 0;
	control->data_records = 0;
	control->data_dropped = 0;
	control->state = 0;
}

void perf_handled_forget(struct perf_thread *t)
{
	for (unsigned int i = 0; i < PERF_HANDLED_MAX; i++) {
		kvfree(t->handled[i]);
		t->handled[i] = NULL;
	}
	t->nr_handled = 0;
}
