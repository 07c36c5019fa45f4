/* SPDX-License-Identifier: GPL-2.0 */
/* What became of one boot, from all of its logs. */
#ifndef PERFBUF_STORY_STORY_H
#define PERFBUF_STORY_STORY_H

#include "errors/error.h"
#include "source/logs.h"
#include "story/note.h"

/* How the boot stood when its logs were taken */
enum story_end {
	END_UNKNOWN,			/* its log of faults is missing or damaged */
	END_RUNNING,
	END_DUMP,			/* it was running, as far as the kernel knew */
	END_PANIC,
	END_SHUTDOWN,
	END_IN_SHUTDOWN,		/* one had begun, and did not finish */
	END_RESTART,			/* with no shutdown */
	END_RESET,
};

struct story {
	struct perfbuf_log **logs;
	size_t nr_logs;
	struct perfbuf_log all;			/* their buffers, to be read as one */
	const struct perfbuf_buffer *boot;	/* one that is of the boot itself */

	struct note *notes;			/* oldest first */
	size_t nr_notes;
	__u64 last_time, last_realtime;		/* its last sign of life */

	enum story_end end;
	const struct note *ending;		/* the panic, the step of the shutdown, or NULL */
	const struct note *cause;		/* the fault that the verdict is of, or NULL */
	const struct note *freeze;		/* the one at which the logs stand, or NULL */
	bool harmless;				/* @cause is only what came last before @end */

	/* If it died of a hardware error */
	const char *part;			/* or else NULL */
	struct hw_error error;
	unsigned int ways;
	__u64 error_realtime;
};

/* Whether @logs are those of one boot that has ended, been dumped, or had a fault */
bool has_story(const struct logs *logs);
/* Choose the logs of that boot. A dump also has those of the boot before. */
void story_gather(struct story *story, const struct logs *logs);
/* Then work out what happened. A failure has been reported, and the rest is still good. */
bool story_read(struct story *story);
/* Where @cpu was at the fault, or NULL */
const struct note *story_bystander(const struct story *story, int cpu);
/* The CPU at fault, or -1 */
int story_cpu(const struct story *story);

#endif /* PERFBUF_STORY_STORY_H */
