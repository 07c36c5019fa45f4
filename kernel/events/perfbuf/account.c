// SPDX-License-Identifier: GPL-2.0
/*
 * Who pays for a held buffer.
 *
 * A mapped buffer is charged to the mm that maps it. A held one outlives its
 * creator, so it is charged to the user: a new process brings no new allowance.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>
#include <linux/sysctl.h>
#include <linux/vmalloc.h>

#include "account.h"
#include "object.h"

static atomic_long_t perf_total_pages;
static int sysctl_perf_event_max_buffers = 4096;

/* Pages in all held buffers and their readers' copies, whoever pays. */
unsigned long perf_account_total_pages(void)
{
	return atomic_long_read(&perf_total_pages);
}

/* None of them can be reclaimed, so leave the system something. */
unsigned long perf_account_max_pages(void)
{
	return totalram_pages() / 2;
}

static int count_buffer(struct user_struct *user)
{
	if (atomic_inc_return(&user->perf_buffers) <= READ_ONCE(sysctl_perf_event_max_buffers))
		return 0;

	atomic_dec(&user->perf_buffers);
	return -EDQUOT;
}

int perf_account_open(struct perf_account *account, enum perf_payer payer)
{
	/* A buffer is never worth the OOM killer. */
	account->gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	if (payer == PERF_PAYER_KERNEL)
		return 0;

	account->gfp |= __GFP_ACCOUNT;
	if (payer == PERF_PAYER_CGROUP) {
		account->payer = payer;
		return 0;
	}

	/*
	 * What is exempt from the limit must not count towards it either, or
	 * one large buffer would lock out the user's less capable processes.
	 */
	if (ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return 0;

	account->limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;

	/* Room for a copy of whatever the user can create. */
	if (payer == PERF_PAYER_READER)
		account->limit *= 2;
	else if (count_buffer(current_user()))
		return -EDQUOT;

	account->max_events = rlimit_max(RLIMIT_NOFILE);
	account->payer = payer;
	account->user = get_current_user();
	return 0;
}

/* For another buffer of the creator of @like, whoever is running. */
int perf_account_open_like(struct perf_account *account, const struct perf_account *like)
{
	if (like->user && count_buffer(like->user))
		return -EDQUOT;

	*account = *like;
	account->pages = 0;
	account->events = 0;
	if (account->user)
		get_uid(account->user);
	return 0;
}

/* Only against the user's RLIMIT_MEMLOCK. Any context. */
int perf_account_lock(const struct perf_account *account, unsigned long pages)
{
	struct user_struct *user = account->user;
	long locked;

	if (!user)
		return 0;

	locked = atomic_long_read(&user->locked_vm);
	do {
		if (locked + pages > account->limit)
			return -EPERM;
	} while (!atomic_long_try_cmpxchg(&user->locked_vm, &locked, locked + pages));
	return 0;
}

void perf_account_unlock(const struct perf_account *account, unsigned long pages)
{
	if (account->user)
		atomic_long_sub(pages, &account->user->locked_vm);
}

int perf_account_charge(struct perf_account *account, unsigned long pages)
{
	if (account->payer == PERF_PAYER_CGROUP)
		return 0;
	if (perf_account_lock(account, pages))
		return -EPERM;

	account->pages += pages;

	if (atomic_long_add_return(pages, &perf_total_pages) > perf_account_max_pages()) {
		perf_account_uncharge(account, pages);
		return -ENOMEM;
	}

	return 0;
}

void perf_account_uncharge(struct perf_account *account, unsigned long pages)
{
	if (account->payer == PERF_PAYER_CGROUP)
		return;

	perf_account_unlock(account, pages);
	atomic_long_sub(pages, &perf_total_pages);
	account->pages -= pages;
}

static void del_events(struct perf_account *account, unsigned int nr)
{
	if (account->user)
		atomic_sub(nr, &account->user->perf_events);
	atomic_long_sub(nr, &perf_total_pages);
	account->events -= nr;
}

/*
 * A detached event keeps its file, which no descriptor table counts any more. As
 * with files in flight on a socket, the user's are counted against RLIMIT_NOFILE.
 * The two take less than a page.
 */
int perf_account_add_event(struct perf_account *account)
{
	struct user_struct *user = account->user;
	int err = 0;

	account->events++;
	if (user && atomic_inc_return(&user->perf_events) > account->max_events)
		err = -EMFILE;
	if (atomic_long_inc_return(&perf_total_pages) > perf_account_max_pages())
		err = -ENOMEM;
	if (err)
		del_events(account, 1);
	return err;
}

void perf_account_del_event(struct perf_account *account)
{
	del_events(account, 1);
}

void perf_account_close(struct perf_account *account)
{
	del_events(account, account->events);
	perf_account_uncharge(account, account->pages);
	if (account->payer == PERF_PAYER_CREATOR)
		atomic_dec(&account->user->perf_buffers);
	free_uid(account->user);
}

/* A reader's copy, in place of any that the account has paid for before. */
int perf_account_realloc(struct perf_account *account, void **copy, size_t size)
{
	int err;

	kvfree(*copy);
	*copy = NULL;
	perf_account_uncharge(account, account->pages);
	if (!size)
		return 0;

	err = perf_account_charge(account, PFN_UP(size));
	if (err)
		return err;

	*copy = size > INT_MAX ? __vmalloc(size, account->gfp) : kvmalloc(size, account->gfp);
	if (*copy)
		return 0;

	perf_account_uncharge(account, account->pages);
	return -ENOMEM;
}

static struct ctl_table perf_account_sysctls[] = {
	{
		.procname	= "perf_event_max_buffers",
		.data		= &sysctl_perf_event_max_buffers,
		.maxlen		= sizeof(sysctl_perf_event_max_buffers),
		.mode		= 0644,
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ZERO,
	},
};

static int __init perf_account_init(void)
{
	register_sysctl_init("kernel", perf_account_sysctls);
	return 0;
}
core_initcall(perf_account_init);
