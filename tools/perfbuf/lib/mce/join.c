// SPDX-License-Identifier: GPL-2.0
/*
 * Making one record of each machine check. The kernel keeps the interrupted
 * address in another buffer, and logs an error again if it panics over it.
 */
#include "lib/internal.h"

struct identity {
	__u64 boot, cpu, seq;
};

struct address {
	struct identity of;
	__u64 ip;
};

struct repeat {
	struct {
		__u64 boot, extcpu, bank, status, addr, tsc;
	} key;
	struct identity shown;		/* the record that stands for the error */
	__u64 time;
	bool original;			/* @shown is no repeat itself */
};

struct mce_join {
	struct perfbuf_log *log;
	struct address *addresses;
	size_t nr_addresses;
	bool addresses_loaded;
	struct repeat *repeats;
	size_t nr_repeats;
	__u64 record[PERF_SEALED_SIZE_MAX / sizeof(__u64)];
};

/* Any order will do for a lookup. */
static int compare_identity(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct identity));
}

static int compare_key(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct repeat, shown));
}

/* A log in last-boot may have buffers of older boots too. */
static __u64 boot_of(const struct perfbuf_buffer *buffer)
{
	__u64 halves[2];

	memcpy(halves, buffer->desc.boot_id, sizeof(halves));
	return halves[0] ^ halves[1];
}

static struct repeat repeat_of(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	const struct perfbuf_mce_regs *regs = &mce->regs;

	return (struct repeat) {
		.key = { boot_of(item->buffer), regs->extcpu, regs->bank, regs->status, regs->addr,
			 regs->tsc },
		.shown = { boot_of(item->buffer), mce->cpu, mce->seq },
	};
}

static struct repeat *find_repeat(struct mce_join *join, const struct repeat *like)
{
	if (!join->nr_repeats)
		return NULL;
	return bsearch(like, join->repeats, join->nr_repeats, sizeof(*like), compare_key);
}

static int note_repeat(struct mce_join *join, const struct perfbuf_item *item,
		       const struct perfbuf_mce *mce)
{
	if (!(mce->flags & PERF_MCE_REPEAT))
		return 0;
	if (grow(join->repeats, join->nr_repeats))
		return -ENOMEM;
	join->repeats[join->nr_repeats++] = repeat_of(item, mce);
	return 0;
}

static int note_original(struct mce_join *join, const struct perfbuf_item *item,
			 const struct perfbuf_mce *mce)
{
	struct repeat this = repeat_of(item, mce), *repeat = find_repeat(join, &this);

	if (repeat && !(mce->flags & PERF_MCE_REPEAT) &&
	    (!repeat->original || item->time >= repeat->time)) {
		repeat->shown = this.shown;
		repeat->time = item->time;
		repeat->original = true;
	}
	return 0;
}

static int scan(struct mce_join *join, struct perfbuf_reader **readers, size_t nr,
		int (*note)(struct mce_join *join, const struct perfbuf_item *item,
			    const struct perfbuf_mce *mce))
{
	struct perfbuf_item item;
	struct perfbuf_mce mce;
	int ret;

	for (size_t i = 0; i < nr; i++) {
		if (!readers[i] || join->log->buffers[i]->kind != PERFBUF_MCE)
			continue;
		while ((ret = perfbuf_reader_next(readers[i], &item)) > 0)
			if (perfbuf_item_mce(&item, &mce) && note(join, &item, &mce))
				return -ENOMEM;
		if (ret)
			return perfbuf__fail_in(join->log->buffers[i]->name);
		perfbuf_reader_rewind(readers[i]);
	}
	return 0;
}

/* Look ahead through freshly refreshed @readers, one or none for each buffer of the log. */
int perfbuf__join_prepare(struct mce_join *join, struct perfbuf_reader **readers, size_t nr)
{
	int err;

	join->addresses_loaded = false;
	join->nr_repeats = 0;
	err = scan(join, readers, nr, note_repeat);
	if (err || !join->nr_repeats)
		return err;

	/* Among equal keys bsearch() always finds the same entry, which is all it takes. */
	qsort(join->repeats, join->nr_repeats, sizeof(*join->repeats), compare_key);
	return scan(join, readers, nr, note_original);
}

static int read_addresses(struct mce_join *join, struct perfbuf_buffer *buffer)
{
	struct perfbuf_reader *reader = perfbuf_reader_new(buffer, NULL);
	struct perfbuf_item item;
	int ret;

	if (!reader)
		return -ENOMEM;
	ret = perfbuf_reader_refresh(reader, NULL);
	while (ret >= 0 && (ret = perfbuf_reader_next(reader, &item)) > 0) {
		const struct perf_mce_ip *ip = (const void *)item.record;

		if (!ip || buffer->kind != PERFBUF_MCE_IP)
			continue;
		ret = grow(join->addresses, join->nr_addresses);
		if (!ret)
			join->addresses[join->nr_addresses++] = (struct address){
				{ boot_of(buffer), ip->head.cpu, ip->head.seq }, ip->ip
			};
	}
	perfbuf_reader_free(reader);

	/* An error is worth showing without its address. */
	return ret == -ENOMEM ? ret : 0;
}

/* An address is written before its error, so reading it later cannot miss it. */
static int load_addresses(struct mce_join *join)
{
	join->nr_addresses = 0;
	for (size_t i = 0; i < join->log->nr_buffers; i++)
		if (join->log->buffers[i]->kind == PERFBUF_MCE_IP &&
		    read_addresses(join, join->log->buffers[i]))
			return -ENOMEM;
	if (join->nr_addresses)
		qsort(join->addresses, join->nr_addresses, sizeof(*join->addresses),
		      compare_identity);
	join->addresses_loaded = true;
	return 0;
}

/* Complete a machine check in @item. Returns 0 if another record stands for it. */
int perfbuf__join_apply(struct mce_join *join, struct perfbuf_item *item)
{
	struct perf_mce_record *record = (void *)join->record;
	const struct address *address = NULL;
	const struct repeat *repeat;
	struct perfbuf_mce mce;
	struct repeat this;

	if (!perfbuf_item_mce(item, &mce))
		return 1;
	this = repeat_of(item, &mce);
	repeat = find_repeat(join, &this);
	if (repeat && compare_identity(&repeat->shown, &this.shown)) {
		if (mce.flags & PERF_MCE_REPEAT)
			return 0;
		repeat = NULL;
	}

	if ((mce.flags & PERF_MCE_IP_APART) &&
	    mce.known > offsetof(struct perfbuf_mce_regs, ip)) {
		if (!join->addresses_loaded && load_addresses(join))
			return -ENOMEM;
		if (join->nr_addresses)
			address = bsearch(&this.shown, join->addresses, join->nr_addresses,
					  sizeof(*address), compare_identity);
	}
	if (!repeat && !address)
		return 1;

	memcpy(record, item->record, item->record->size);
	if (repeat)
		record->flags |= PERF_MCE_FATAL;
	if (address)
		memcpy((void *)(record + 1) + offsetof(struct perfbuf_mce_regs, ip),
		       &address->ip, sizeof(address->ip));
	perfbuf__seal(&record->head);
	item->ip_restored = address;
	perfbuf__parse(item, &record->head.header);
	return 1;
}

struct mce_join *perfbuf__join_new(struct perfbuf_log *log)
{
	struct mce_join *join = perfbuf__zalloc(sizeof(*join));

	if (join)
		join->log = log;
	return join;
}

void perfbuf__join_free(struct mce_join *join)
{
	if (!join)
		return;
	free(join->addresses);
	free(join->repeats);
	free(join);
}
