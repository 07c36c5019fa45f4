// SPDX-License-Identifier: GPL-2.0
/*
 * Dividing the RAM that survives a reset among the kernel's own logs.
 *
 * First come, first served would give the first CPUs everything and the last
 * ones nothing. So each kind of ring asks for all CPUs at once. The gravest kind
 * is sure of its place, and the others all shrink before any is left out.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/perf_mem.h>

#include "../object.h"
#include "mem.h"

/* The requests that are yet to be granted, gravest first. */
static LIST_HEAD(requests);
static DEFINE_SPINLOCK(requests_lock);

/* Have grants leave room for @request. From the parsing of the command line on. */
void perf_mem_request(struct perf_mem_request *request)
{
	struct perf_mem_request *next;

	spin_lock(&requests_lock);
	if (!request->pending) {
		list_for_each_entry(next, &requests, entry) {
			if (next->rank < request->rank)
				break;
		}
		list_add_tail(&request->entry, &next->entry);
		request->pending = true;
	}
	spin_unlock(&requests_lock);
}

void perf_mem_withdraw(struct perf_mem_request *request)
{
	spin_lock(&requests_lock);
	if (request->pending)
		list_del(&request->entry);
	request->pending = false;
	spin_unlock(&requests_lock);
}

static unsigned long pages_at(struct perf_mem_request *request, unsigned long size)
{
	if (!size)
		return 0;
	if (request->nr_pages)
		return request->nr_pages(size);
	return request->nr_buffers *
	       (PERF_MEM_BUFFER_PAGES + request->more_pages + (size >> PAGE_SHIFT));
}

/* Give each request its least size, or 0 if the graver ones leave no room for that. */
static void admit(unsigned long room)
{
	struct perf_mem_request *request;

	list_for_each_entry(request, &requests, entry) {
		request->least = min(request->size, request->min_size);
		while (request->rank == PERF_MEM_CRITICAL && request->least > PAGE_SIZE &&
		       pages_at(request, request->least) > room)
			request->least /= 2;

		if (pages_at(request, request->least) > room)
			request->least = 0;
		room -= pages_at(request, request->least);
		request->share = request->least ? request->size : 0;
	}
}

/* Halve the largest share until all fit, as they do at their least sizes. */
static void shrink(unsigned long room)
{
	struct perf_mem_request *request, *largest;
	unsigned long total, most;

	for (;;) {
		total = 0;
		most = 0;
		list_for_each_entry(request, &requests, entry) {
			unsigned long pages = pages_at(request, request->share);

			total += pages;
			if (request->share > request->least && pages >= most) {
				most = pages;
				largest = request;
			}
		}
		if (total <= room || !most)
			return;
		largest->share /= 2;
	}
}

/*
 * Returns the size that @request's rings can have in surviving RAM, or 0.
 * Allocate them before the next grant. May sleep.
 */
unsigned long perf_mem_grant(struct perf_mem_request *request)
{
	unsigned long room = perf_mem_room();

	perf_mem_request(request);

	scoped_guard(spinlock, &requests_lock) {
		admit(room);
		shrink(room);
		list_del(&request->entry);
		request->pending = false;
	}

	if (!perf_surviving_source || request->share == request->size)
		return request->share;

	if (request->share)
		pr_warn("perfbuf.mem= is too small: %s get %luK%s, and not %luK\n",
			request->name, request->share / SZ_1K, request->shared ? "" : " a CPU",
			request->size / SZ_1K);
	else
		pr_warn("perfbuf.mem= is too small: %s will not survive a reset\n", request->name);
	return request->share;
}
