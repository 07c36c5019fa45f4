// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include <perfbuf_dump.h>

#include "errors/witness.h"
#include "source/log.h"

#define EDAC_CONTROLLER	"/sys/devices/system/edac/mc/mc0"
/* For the worker in which EDAC reads a machine check */
#define EDAC_DELAY_US	200000

static void add(struct witnesses *witnesses, struct perfbuf_log *log, bool shown, bool own)
{
	*append(witnesses->list, witnesses->nr) = (struct witness){ log, shown, own };
}

void witnesses_add(struct witnesses *witnesses, struct perfbuf_log *log)
{
	if (log_has_kind(log, PERFBUF_MCE) || log_has_kind(log, PERFBUF_RAS))
		add(witnesses, log, true, false);
}

/* What the ras log is called, if @name is that of the mce log beside it */
static char *sibling_name(const char *name)
{
	size_t length = strlen(name);

	while (length > 1 && name[length - 1] == '/')
		length--;
	if (length < 3 || strncmp(name + length - 3, "mce", 3) ||
	    (length > 3 && name[length - 4] != '/'))
		return NULL;
	return xasprintf("%.*sras", (int)length - 3, name);
}

static bool is_listed(const struct witnesses *witnesses, const char *path)
{
	for (size_t i = 0; i < witnesses->nr; i++)
		if (!strcmp(witnesses->list[i].log->path, path))
			return true;
	return false;
}

/* It is no fault if there is none, or if the user may not read it. */
static void add_sibling(struct witnesses *witnesses, const struct perfbuf_log *log)
{
	char *name __free(free) = sibling_name(log->dump ? log->name : log->path);
	struct perfbuf_log *ras = NULL;

	if (!name || is_listed(witnesses, name))
		return;
	for (size_t i = 0; log->dump && i < log->dump->nr_logs; i++)
		if (!strcmp(log->dump->logs[i]->name, name))
			ras = log->dump->logs[i];
	if (!log->dump)
		ras = log_open(name);
	if (ras && !is_listed(witnesses, ras->path))
		add(witnesses, ras, false, !log->dump);
}

void witnesses_add_siblings(struct witnesses *witnesses)
{
	for (size_t i = witnesses->nr; i--;)
		add_sibling(witnesses, witnesses->list[i].log);
}

/* Reading a live file tells the kernel how far its follower is. So have other files. */
static bool reopen(struct witness *witness)
{
	struct perfbuf_log *log;

	if (witness->own)
		return !perfbuf_log_rescan(witness->log);
	log = log_open(witness->log->path);
	if (log)
		*witness = (struct witness){ log, witness->shown, true };
	return log;
}

static bool is_ras(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_RAS;
}

static bool is_mce(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_MCE;
}

static bool is_critical_mce(const struct perfbuf_buffer *buffer)
{
	return is_mce(buffer) && strstr(buffer->name, ".critical");
}

static void hear(struct witnesses *witnesses, bool (*want)(const struct perfbuf_buffer *buffer))
{
	enum perfbuf_kind kind = want == is_ras ? PERFBUF_RAS : PERFBUF_MCE;

	for (struct witness *each = witnesses->list; each < witnesses->list + witnesses->nr; each++)
		if (log_has_kind(each->log, kind) &&
		    (!witnesses->following || !each->log->live || reopen(each)))
			reports_add(&witnesses->reports, each->log, each->shown, want);
}

/* A storm of corrected machine checks is read twice only if ras has something on them. */
static void update(struct witnesses *witnesses, const struct hw_error *error)
{
	struct reports *reports = &witnesses->reports;
	bool of_memory = false;

	if (witnesses->following && error->component == MEMORY && !access(EDAC_CONTROLLER, F_OK))
		usleep(EDAC_DELAY_US);

	reports_free(reports);
	hear(witnesses, is_ras);
	for (size_t i = 0; i < reports->nr; i++)
		of_memory |= reports->list[i].error.component == MEMORY;
	hear(witnesses, of_memory ? is_mce : is_critical_mce);
	reports_join(reports);
	witnesses->current = true;
}

unsigned int witnesses_ask(struct witnesses *witnesses, const struct perfbuf_item *item,
			   struct hw_error *error)
{
	const struct report *report, *first;

	if (error->way == BY_MCE && error->component != MEMORY && error->severity == CORRECTED &&
	    !error->at_boot && !error->at_panic)
		return 1U << BY_MCE;
	if (!witnesses->current)
		update(witnesses, error);

	report = reports_find(&witnesses->reports, item);
	if (!report)
		return 1U << error->way;
	first = report->first ?: report;
	if (first->speaker != report)
		return 0;

	error->dimm = error->dimm ?: first->error.dimm;
	error->page = error->page ?: first->error.page;
	if (first->error.severity == FATAL)
		error->severity = FATAL;
	return first->ways;
}
