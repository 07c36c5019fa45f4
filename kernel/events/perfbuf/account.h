/* SPDX-License-Identifier: GPL-2.0 */
/* Who pays for the memory of a held buffer. */
#ifndef _PERFBUF_ACCOUNT_H
#define _PERFBUF_ACCOUNT_H

#include <linux/perf_event.h>

/* With PERF_PAYER_CGROUP, reclaim can have the pages, so no other limit applies. */
enum perf_payer { PERF_PAYER_KERNEL, PERF_PAYER_CREATOR, PERF_PAYER_READER, PERF_PAYER_CGROUP };

/* Who pays for a buffer, or for a copy of one. */
struct perf_account {
	enum perf_payer		payer;
	struct user_struct	*user;		/* NULL: the kernel */
	unsigned long		limit;		/* on user->locked_vm */
	unsigned long		pages;
	unsigned long		max_events;	/* on user->perf_events */
	unsigned int		events;
	gfp_t			gfp;
};

int perf_account_open(struct perf_account *account, enum perf_payer payer);
int perf_account_open_like(struct perf_account *account, const struct perf_account *like);
int perf_account_lock(const struct perf_account *account, unsigned long pages);
void perf_account_unlock(const struct perf_account *account, unsigned long pages);
int perf_account_charge(struct perf_account *account, unsigned long pages);
void perf_account_uncharge(struct perf_account *account, unsigned long pages);
int perf_account_add_event(struct perf_account *account);
void perf_account_del_event(struct perf_account *account);
void perf_account_close(struct perf_account *account);
int perf_account_realloc(struct perf_account *account, void **copy, size_t size);
unsigned long perf_account_total_pages(void);
unsigned long perf_account_max_pages(void);

#endif /* _PERFBUF_ACCOUNT_H */
