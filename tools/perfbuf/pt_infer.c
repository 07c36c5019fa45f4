// SPDX-License-Identifier: GPL-2.0
/*
 * Working out from its trace how a kernel had patched its text.
 *
 * Behind a site that is wrong, the code soon stops fitting the packets. So the
 * choices that were passed shortly before a misfit get the blame. Each in
 * turn is changed, and stays so if that makes for fewer misfits.
 */
#include "pt_walk.h"

#ifdef HAVE_LIBIPT

#define TRACE_WANTED	(128 << 10)	/* of all CPUs together, and a span of each */
#define STEPS_MAX	100000000	/* instructions to follow; some ten seconds */
#define READ_AHEAD	8		/* TIPs */
#define SUSPECTS	16
#define WITNESSES	6
#define HEARINGS	2
#define PAIR_GAIN	3		/* two changes fit by chance more easily than one */
#define PROOF		8		/* times as often blamed as cleared */
#define CALL_SIZE_MAX	7
#define OP_RETURN	0xc3
#define OP_INDIRECT	0xff
#define FILTER_BITS	BIT_ULL(20)

/* From one PSB to the next */
struct span {
	__u8 *bytes;
	size_t size;
	struct tip *tips;
	size_t nr_tips;

	/* By the text as it was at the last survey */
	struct passage *passages;
	size_t nr_passages;
	size_t misfits;
	bool stale;
};

struct passage {
	size_t choice;
	size_t blamed, cleared;
};

struct walker {
	struct span *span;
	size_t next;			/* the TIP to reach */
	bool survey;
	size_t suspects[SUSPECTS];	/* passages, the latest first */
	size_t nr_suspects;
	size_t nr_fresh;		/* of those, since the last TIP */
	bool returned;			/* the last instruction was a plain return */
	bool redirected;		/* the next return is a retpoline's */
	size_t strays;			/* returns to where no call was made */
};

static struct text *text;
static struct span *spans;
static size_t nr_spans;
static __u64 steps;
static __u8 maybe_site[FILTER_BITS / 8];

static struct passage *find_passage(const struct span *span, size_t choice)
{
	for (size_t i = 0; i < span->nr_passages; i++)
		if (span->passages[i].choice == choice)
			return &span->passages[i];
	return NULL;
}

static void suspect(struct walker *walker, size_t choice)
{
	struct span *span = walker->span;
	struct passage *passage = find_passage(span, choice);
	size_t at = 0, index;

	if (!passage) {
		passage = append(span->passages, span->nr_passages);
		passage->choice = choice;
	}
	index = passage - span->passages;
	while (at < walker->nr_suspects && walker->suspects[at] != index)
		at++;
	if (at == SUSPECTS)
		span->passages[walker->suspects[--at]].cleared++;
	else if (at == walker->nr_suspects)
		walker->nr_suspects++;
	walker->nr_fresh += at >= walker->nr_fresh;
	memmove(walker->suspects + 1, walker->suspects, at * sizeof(*walker->suspects));
	walker->suspects[0] = index;
}

/* All suspects but the latest @keep */
static void judge(struct walker *walker, enum walk_end end, size_t keep)
{
	walker->nr_fresh = 0;
	while (walker->nr_suspects > keep) {
		struct passage *passage =
			&walker->span->passages[walker->suspects[--walker->nr_suspects]];

		if (end == WALK_FITS)
			passage->cleared++;
		else
			passage->blamed++;
	}
}

static bool follows_call(__u64 ip)
{
	const __u8 *end = (__u8 *)text_at(text, ip - CALL_SIZE_MAX, CALL_SIZE_MAX);

	if (!end)
		return true;
	end += CALL_SIZE_MAX;
	for (int size = 2; size <= CALL_SIZE_MAX; size++)
		if (end[-size] == OP_INDIRECT && (end[1 - size] & 0x38) == 0x10)
			return true;
	return end[-BRANCH_SIZE] == OP_CALL;
}

/*
 * With retpolines, an indirect call is a return with a TIP. So code that has gone
 * astray can take that TIP at any return, and fit. Only the target gives it away.
 */
static void check_return(struct walker *walker, __u64 ip)
{
	const __u8 *code = (__u8 *)text_at(text, ip, 4);

	if (walker->returned && !follows_call(ip)) {
		walker->strays++;
		judge(walker, WALK_MISFITS, 0);
	}
	walker->returned = code && code[0] == OP_RETURN && !walker->redirected;
	if (code && code[0] == OP_RETURN)
		walker->redirected = false;
	/* mov %reg, (%rsp) */
	if (code && (code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0x04 &&
	    code[3] == 0x24)
		walker->redirected = true;
}

static void step(void *context, __u64 ip, size_t offset)
{
	struct walker *walker = context;
	const struct span *span = walker->span;
	const struct patch *patch;

	steps++;
	check_return(walker, ip);
	while (walker->next + READ_AHEAD < span->nr_tips &&
	       span->tips[walker->next + READ_AHEAD].end <= offset)
		walker->next++;
	for (size_t i = walker->next; i < span->nr_tips && span->tips[i].end <= offset; i++) {
		if (span->tips[i].ip != ip)
			continue;
		walker->next = i + 1;
		/* A TIP may overtake branches, so only the next one shows that none was left. */
		judge(walker, WALK_FITS, walker->nr_fresh);
		break;
	}
	if (!walker->survey || !(maybe_site[ip % FILTER_BITS / 8] & 1 << ip % 8))
		return;
	for (patch = text_find_patch(text, ip);
	     patch && patch < text->patches + text->nr_patches && patch->site == ip; patch++)
		if (text->choices[patch->choice].nr_values)
			suspect(walker, patch->choice);
}

/* After each, a decoder goes on at the next TIP. */
static size_t count_misfits(struct span *span, bool survey)
{
	struct walker walker = { .span = span, .survey = survey };
	const struct tip *from = NULL;
	size_t misfits = 0;

	while (steps < STEPS_MAX) {
		enum walk_end end = pt_walk(text, span->bytes, from, span->size, step, &walker);

		/* Setting out takes time as well. */
		steps += 100 + span->size / 256;
		judge(&walker, end, 0);
		misfits += walker.strays;
		walker.strays = 0;
		walker.returned = false;
		if (end == WALK_FITS)
			return misfits;
		misfits++;
		while (walker.next < span->nr_tips && !span->tips[walker.next].ip)
			walker.next++;
		if (walker.next == span->nr_tips)
			return misfits;
		from = &span->tips[walker.next++];
	}
	return span->nr_tips + 1;
}

static void survey(struct span *span)
{
	if (!span->stale)
		return;
	span->nr_passages = 0;
	span->misfits = count_misfits(span, true);
	span->stale = false;
}

static bool passes(const struct span *span, size_t choice, bool blames)
{
	const struct passage *passage = find_passage(span, choice);

	return passage && blames == !!passage->blamed;
}

static size_t pick_spans(size_t choice, bool blames, struct span **picked)
{
	size_t nr = 0;

	for (struct span *span = spans; span < spans + nr_spans && nr < WITNESSES; span++) {
		if (!passes(span, choice, blames))
			continue;
		survey(span);
		if (passes(span, choice, blames))
			picked[nr++] = span;
	}
	return nr;
}

/* Some spans that blame @choice, and then some that do not, which a mistake would spoil. */
static size_t pick_witnesses(size_t choice, struct span **witnesses)
{
	size_t nr = pick_spans(choice, true, witnesses);

	return nr ? nr + pick_spans(choice, false, witnesses + nr) : 0;
}

/* How many misfits the @witnesses have lost. The first few have to show a gain. */
static size_t count_gain(struct span **witnesses, size_t nr)
{
	size_t before = 0, after = 0;

	for (size_t i = 0; i < nr; i++) {
		if (i >= HEARINGS && after >= before)
			return 0;
		before += witnesses[i]->misfits;
		after += count_misfits(witnesses[i], false);
	}
	return after < before ? before - after : 0;
}

static void mark_stale(size_t choice)
{
	for (size_t i = 0; i < nr_spans; i++)
		spans[i].stale |= !!find_passage(&spans[i], choice);
}

/* Give @choice the value that gains the most, if that is @least or more. */
static bool choose_best(size_t choice, struct span **witnesses, size_t nr, size_t least)
{
	unsigned int old = text->choices[choice].value, best = old;

	for (unsigned int value = 0; value < text->choices[choice].nr_values; value++) {
		size_t gain;

		if (value == old)
			continue;
		text_choose(text, choice, value);
		gain = count_gain(witnesses, nr);
		if (gain >= least) {
			least = gain + 1;
			best = value;
		}
	}
	text_choose(text, choice, best);
	if (best != old)
		mark_stale(choice);
	return best != old;
}

static bool improve(size_t choice)
{
	struct span *witnesses[2 * WITNESSES];
	size_t nr = pick_witnesses(choice, witnesses);

	return choose_best(choice, witnesses, nr, 1);
}

/* With @choice right, the code may only get as far as another that is wrong. */
static bool improve_pair(size_t choice)
{
	struct span *witnesses[2 * WITNESSES], further;
	size_t nr = pick_witnesses(choice, witnesses);
	unsigned int old = text->choices[choice].value;
	bool better = false;

	if (!nr)
		return false;
	further = *witnesses[0];
	further.passages = NULL;
	further.stale = true;
	text_choose(text, choice, !old);
	survey(&further);
	for (size_t i = 0; i < further.nr_passages && !better; i++) {
		const struct passage *now = &further.passages[i];
		const struct passage *before = find_passage(witnesses[0], now->choice);

		if (now->choice != choice && now->blamed > (before ? before->blamed : 0))
			better = choose_best(now->choice, witnesses, nr, PAIR_GAIN);
	}
	free(further.passages);
	if (better)
		mark_stale(choice);
	else
		text_choose(text, choice, old);
	return better;
}

static int compare_blame(const void *a, const void *b)
{
	const struct passage *x = a, *y = b;

	return compare(y->blamed * (x->cleared + 1), x->blamed * (y->cleared + 1)) ?:
	       compare(x->choice, y->choice);
}

/* The choices of a @kind that may be wrong, the likeliest first */
static struct passage *list_suspects(enum choice_kind kind, size_t *count)
{
	struct passage *totals = must(calloc(text->nr_choices, sizeof(*totals)));
	size_t nr = 0;

	for (struct span *span = spans; span < spans + nr_spans; span++) {
		survey(span);
		for (size_t i = 0; i < span->nr_passages; i++) {
			const struct passage *passage = &span->passages[i];

			totals[passage->choice].choice = passage->choice;
			totals[passage->choice].blamed += passage->blamed;
			totals[passage->choice].cleared += passage->cleared;
		}
	}
	/* What mostly fits is a bystander. */
	for (size_t i = 0; i < text->nr_choices; i++)
		if (text->choices[i].kind == kind && totals[i].blamed > totals[i].cleared / 2)
			totals[nr++] = totals[i];
	qsort(totals, nr, sizeof(*totals), compare_blame);
	*count = nr;
	return totals;
}

static bool improve_all(enum choice_kind kind, bool (*how)(size_t choice))
{
	bool better = false;
	size_t nr;
	struct passage *suspects = list_suspects(kind, &nr);

	for (size_t i = 0; i < nr && steps < STEPS_MAX; i++)
		better |= how(suspects[i].choice);
	free(suspects);
	return better;
}

/* Until no small change helps. Returns the misfits that are left. */
static size_t descend(void)
{
	size_t misfits = 0;

	/* A key that is wrongly turned can make up for another mistake, so keys come late. */
	while (improve_all(CHOICE_FEATURE, improve) ||
	       improve_all(CHOICE_STATIC_CALL, improve) ||
	       improve_all(CHOICE_STATIC_KEY, improve) ||
	       improve_all(CHOICE_FEATURE, improve_pair))
		;
	for (size_t i = 0; i < nr_spans; i++)
		misfits += spans[i].misfits;
	return misfits;
}

static void choose(size_t choice, unsigned int value)
{
	if (text->choices[choice].value == value)
		return;
	text_choose(text, choice, value);
	mark_stale(choice);
}

/* Turn @feature whatever that gains, and descend from there. It is all undone unless it helps. */
static size_t leap(size_t feature, size_t misfits)
{
	unsigned int *old = must(calloc(text->nr_choices, sizeof(*old)));
	size_t after;

	for (size_t i = 0; i < text->nr_choices; i++)
		old[i] = text->choices[i].value;
	choose(feature, !old[feature]);
	after = descend();
	for (size_t i = 0; i < text->nr_choices && after >= misfits; i++)
		choose(i, old[i]);
	free(old);
	return MIN(after, misfits);
}

/* Of the features that hardly ever fit and are not @tried, the one most blamed; or -1. */
static ssize_t worst_feature(const bool *tried)
{
	size_t nr, most = 0;
	struct passage *suspects = list_suspects(CHOICE_FEATURE, &nr);
	ssize_t worst = -1;

	for (const struct passage *each = suspects; each < suspects + nr; each++) {
		if (tried[each->choice] || each->blamed <= MAX(most, PROOF * (each->cleared + 1)))
			continue;
		most = each->blamed;
		worst = each->choice;
	}
	free(suspects);
	return worst;
}

/* A wrong feature can hide several more wrong choices behind it. Returns the misfits left. */
static size_t search(void)
{
	bool *tried = must(calloc(text->nr_choices, sizeof(*tried)));
	size_t misfits = descend();
	ssize_t feature;

	while (steps < STEPS_MAX && (feature = worst_feature(tried)) >= 0) {
		tried[feature] = true;
		misfits = leap(feature, misfits);
	}
	free(tried);
	return misfits;
}

/* If only modules are in doubt, few spans matter. The kernel gets into one by a TIP. */
static bool may_pass_site(const struct span *span)
{
	if (text->patches[0].site < text->end)
		return true;
	for (size_t i = 0; i < span->nr_tips; i++)
		if (span->tips[i].ip >= text->end)
			return true;
	return false;
}

static void add_span(struct perfbuf_aux *aux, __u64 from, __u64 to)
{
	struct span span = { .size = MIN(to - from, SPAN_MAX), .stale = true };

	span.bytes = pt_read_span(aux, from, span.size);
	span.nr_tips = pt_list_tips(span.bytes, span.size, &span.tips);
	if (may_pass_site(&span)) {
		*append(spans, nr_spans) = span;
		return;
	}
	free(span.bytes);
	free(span.tips);
}

static void add_spans(struct perfbuf_aux *aux, __u64 wanted)
{
	__u64 *psbs = NULL, to = aux->size;
	size_t nr = pt_list_psbs(aux, to - MIN(to, wanted + SPAN_MAX), to, &psbs);

	for (; nr-- && aux->size - to < wanted; to = psbs[nr])
		add_span(aux, psbs[nr], to);
	free(psbs);
}

static bool is_pt(const struct perfbuf_buffer *buffer)
{
	return buffer->aux_size && buffer->pmu_kind == PERF_DESC_PMU_INTEL_PT;
}

/* Returns whether the ends of the traces then fit the text. */
bool pt_infer_patches(const struct perfbuf_log *log, struct text *to_patch)
{
	size_t nr_traces = 0, misfits = 0;

	text = to_patch;
	if (!text->nr_choices)
		return false;
	for (size_t i = 0; i < text->nr_patches; i++) {
		__u64 site = text->patches[i].site;

		maybe_site[site % FILTER_BITS / 8] |= 1 << site % 8;
	}
	for (size_t i = 0; i < log->nr_buffers; i++)
		nr_traces += is_pt(log->buffers[i]);
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_aux *aux = is_pt(log->buffers[i]) ?
					  perfbuf_aux_open(log->buffers[i]) : NULL;

		if (aux)
			add_spans(aux, TRACE_WANTED / nr_traces + 1);
		perfbuf_aux_close(aux);
	}

	misfits = search();
	while (nr_spans) {
		struct span *span = &spans[--nr_spans];

		free(span->bytes);
		free(span->tips);
		free(span->passages);
	}
	return !misfits;
}

#else

bool pt_infer_patches(const struct perfbuf_log *log, struct text *to_patch)
{
	return false;
}

#endif
