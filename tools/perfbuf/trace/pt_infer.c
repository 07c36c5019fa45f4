// SPDX-License-Identifier: GPL-2.0
/*
 * Behind a site that is wrong, the code soon stops fitting the packets. So the
 * choices that were passed shortly before a misfit get the blame. Each in
 * turn is changed, and stays so if that makes for fewer misfits.
 */
#include "code/x86/patch.h"
#include "trace/pt_infer.h"
#include "trace/pt_walk.h"

#define TRACE_WANTED	(128 << 10)	/* of all CPUs together, and a span of each */
#define STEPS_MAX	100000000	/* instructions to follow; some ten seconds */
#define READ_AHEAD	8		/* TIPs */
#define SUSPECTS	16
#define WITNESSES	6
#define HEARINGS	2
#define PAIR_GAIN	3		/* two changes fit by chance more easily than one */
#define PROOF		8		/* times as often blamed as cleared */
#define CALL_SIZE_MAX	7
#define FILTER_BITS	BIT_ULL(20)

/* From one PSB to the next */
struct span {
	struct pt_span pt;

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

struct search {
	struct text *text;
	struct span *spans;
	size_t nr_spans;
	__u64 steps;
	__u8 maybe_site[FILTER_BITS / 8];
};

struct walker {
	struct search *search;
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

static bool follows_call(const struct text *text, __u64 ip)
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
	const struct text *text = walker->search->text;
	const __u8 *code = (__u8 *)text_at(text, ip, 4);

	if (walker->returned && !follows_call(text, ip)) {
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
	struct search *search = walker->search;
	const struct text *text = search->text;
	const struct patch *patch;

	search->steps++;
	check_return(walker, ip);
	while (walker->next + READ_AHEAD < span->pt.nr_tips &&
	       span->pt.tips[walker->next + READ_AHEAD].end <= offset)
		walker->next++;
	for (size_t i = walker->next; i < span->pt.nr_tips && span->pt.tips[i].end <= offset; i++) {
		if (span->pt.tips[i].ip != ip)
			continue;
		walker->next = i + 1;
		/* A TIP may overtake branches, so only the next one shows that none was left. */
		judge(walker, WALK_FITS, walker->nr_fresh);
		break;
	}
	if (!walker->survey || !(search->maybe_site[ip % FILTER_BITS / 8] & 1 << ip % 8))
		return;
	for (patch = text_find_patch(text, ip);
	     patch && patch < text->patches + text->nr_patches && patch->site == ip; patch++)
		if (text->choices[patch->choice].nr_values)
			suspect(walker, patch->choice);
}

/* After each, a decoder goes on at the next TIP. */
static size_t count_misfits(struct search *search, struct span *span, bool survey)
{
	struct walker walker = { .search = search, .span = span, .survey = survey };
	const struct tip *from = NULL;
	size_t misfits = 0;

	while (search->steps < STEPS_MAX) {
		enum walk_end end = pt_walk(&span->pt, from, span->pt.size, step, &walker);

		/* Setting out takes time as well. */
		search->steps += 100 + span->pt.size / 256;
		judge(&walker, end, 0);
		misfits += walker.strays;
		walker.strays = 0;
		walker.returned = false;
		if (end == WALK_FITS)
			return misfits;
		misfits++;
		while (walker.next < span->pt.nr_tips && !span->pt.tips[walker.next].ip)
			walker.next++;
		if (walker.next == span->pt.nr_tips)
			return misfits;
		from = &span->pt.tips[walker.next++];
	}
	return span->pt.nr_tips + 1;
}

static void survey(struct search *search, struct span *span)
{
	if (!span->stale)
		return;
	span->nr_passages = 0;
	span->misfits = count_misfits(search, span, true);
	span->stale = false;
}

static bool passes(const struct span *span, size_t choice, bool blames)
{
	const struct passage *passage = find_passage(span, choice);

	return passage && blames == !!passage->blamed;
}

static size_t pick_spans(struct search *search, size_t choice, bool blames, struct span **picked)
{
	size_t nr = 0;

	for (struct span *span = search->spans;
	     span < search->spans + search->nr_spans && nr < WITNESSES; span++) {
		if (!passes(span, choice, blames))
			continue;
		survey(search, span);
		if (passes(span, choice, blames))
			picked[nr++] = span;
	}
	return nr;
}

/* Some spans that blame @choice, and then some that do not, which a mistake would spoil. */
static size_t pick_witnesses(struct search *search, size_t choice, struct span **witnesses)
{
	size_t nr = pick_spans(search, choice, true, witnesses);

	return nr ? nr + pick_spans(search, choice, false, witnesses + nr) : 0;
}

/* How many misfits the @witnesses have lost. The first few have to show a gain. */
static size_t count_gain(struct search *search, struct span **witnesses, size_t nr)
{
	size_t before = 0, after = 0;

	for (size_t i = 0; i < nr; i++) {
		if (i >= HEARINGS && after >= before)
			return 0;
		before += witnesses[i]->misfits;
		after += count_misfits(search, witnesses[i], false);
	}
	return after < before ? before - after : 0;
}

static void mark_stale(struct search *search, size_t choice)
{
	for (size_t i = 0; i < search->nr_spans; i++)
		search->spans[i].stale |= !!find_passage(&search->spans[i], choice);
}

/* Give @choice the value that gains the most, if that is @least or more. */
static bool choose_best(struct search *search, size_t choice, struct span **witnesses, size_t nr,
			size_t least)
{
	unsigned int old = search->text->choices[choice].value, best = old;

	for (unsigned int value = 0; value < search->text->choices[choice].nr_values; value++) {
		size_t gain;

		if (value == old)
			continue;
		text_choose(search->text, choice, value);
		gain = count_gain(search, witnesses, nr);
		if (gain >= least) {
			least = gain + 1;
			best = value;
		}
	}
	text_choose(search->text, choice, best);
	if (best != old)
		mark_stale(search, choice);
	return best != old;
}

static bool improve(struct search *search, size_t choice)
{
	struct span *witnesses[2 * WITNESSES];
	size_t nr = pick_witnesses(search, choice, witnesses);

	return choose_best(search, choice, witnesses, nr, 1);
}

/* With @choice right, the code may only get as far as another that is wrong. */
static bool improve_pair(struct search *search, size_t choice)
{
	struct span *witnesses[2 * WITNESSES], further;
	size_t nr = pick_witnesses(search, choice, witnesses);
	unsigned int old = search->text->choices[choice].value;
	bool better = false;

	if (!nr)
		return false;
	further = *witnesses[0];
	further.passages = NULL;
	further.stale = true;
	text_choose(search->text, choice, !old);
	survey(search, &further);
	for (size_t i = 0; i < further.nr_passages && !better; i++) {
		const struct passage *now = &further.passages[i];
		const struct passage *before = find_passage(witnesses[0], now->choice);

		if (now->choice != choice && now->blamed > (before ? before->blamed : 0))
			better = choose_best(search, now->choice, witnesses, nr, PAIR_GAIN);
	}
	free(further.passages);
	if (better)
		mark_stale(search, choice);
	else
		text_choose(search->text, choice, old);
	return better;
}

static int compare_blame(const void *a, const void *b)
{
	const struct passage *x = a, *y = b;

	return compare(y->blamed * (x->cleared + 1), x->blamed * (y->cleared + 1)) ?:
	       compare(x->choice, y->choice);
}

/* The choices of a @kind that may be wrong, the likeliest first */
static struct passage *list_suspects(struct search *search, enum choice_kind kind, size_t *count)
{
	struct passage *totals = must(calloc(search->text->nr_choices, sizeof(*totals)));
	size_t nr = 0;

	for (struct span *span = search->spans; span < search->spans + search->nr_spans; span++) {
		survey(search, span);
		for (size_t i = 0; i < span->nr_passages; i++) {
			const struct passage *passage = &span->passages[i];

			totals[passage->choice].choice = passage->choice;
			totals[passage->choice].blamed += passage->blamed;
			totals[passage->choice].cleared += passage->cleared;
		}
	}
	/* What mostly fits is a bystander. */
	for (size_t i = 0; i < search->text->nr_choices; i++)
		if (search->text->choices[i].kind == kind &&
		    totals[i].blamed > totals[i].cleared / 2)
			totals[nr++] = totals[i];
	qsort(totals, nr, sizeof(*totals), compare_blame);
	*count = nr;
	return totals;
}

static bool improve_all(struct search *search, enum choice_kind kind,
			bool (*how)(struct search *search, size_t choice))
{
	bool better = false;
	size_t nr;
	struct passage *suspects = list_suspects(search, kind, &nr);

	for (size_t i = 0; i < nr && search->steps < STEPS_MAX; i++)
		better |= how(search, suspects[i].choice);
	free(suspects);
	return better;
}

/* Until no small change helps. Returns the misfits that are left. */
static size_t descend(struct search *search)
{
	size_t misfits = 0;

	/* A key that is wrongly turned can make up for another mistake, so keys come late. */
	while (improve_all(search, CHOICE_FEATURE, improve) ||
	       improve_all(search, CHOICE_STATIC_CALL, improve) ||
	       improve_all(search, CHOICE_STATIC_KEY, improve) ||
	       improve_all(search, CHOICE_FEATURE, improve_pair))
		;
	for (size_t i = 0; i < search->nr_spans; i++)
		misfits += search->spans[i].misfits;
	return misfits;
}

static void choose(struct search *search, size_t choice, unsigned int value)
{
	if (search->text->choices[choice].value == value)
		return;
	text_choose(search->text, choice, value);
	mark_stale(search, choice);
}

/* Turn @feature whatever that gains, and descend from there. It is all undone unless it helps. */
static size_t leap(struct search *search, size_t feature, size_t misfits)
{
	unsigned int *old = must(calloc(search->text->nr_choices, sizeof(*old)));
	size_t after;

	for (size_t i = 0; i < search->text->nr_choices; i++)
		old[i] = search->text->choices[i].value;
	choose(search, feature, !old[feature]);
	after = descend(search);
	for (size_t i = 0; i < search->text->nr_choices && after >= misfits; i++)
		choose(search, i, old[i]);
	free(old);
	return MIN(after, misfits);
}

/* Of the features that hardly ever fit and are not @tried, the one most blamed; or -1. */
static ssize_t worst_feature(struct search *search, const bool *tried)
{
	size_t nr, most = 0;
	struct passage *suspects = list_suspects(search, CHOICE_FEATURE, &nr);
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
static size_t explore(struct search *search)
{
	bool *tried = must(calloc(search->text->nr_choices, sizeof(*tried)));
	size_t misfits = descend(search);
	ssize_t feature;

	while (search->steps < STEPS_MAX && (feature = worst_feature(search, tried)) >= 0) {
		tried[feature] = true;
		misfits = leap(search, feature, misfits);
	}
	free(tried);
	return misfits;
}

/* If only modules are in doubt, few spans matter. The kernel gets into one by a TIP. */
static bool may_pass_site(struct search *search, const struct span *span)
{
	if (search->text->patches[0].site < search->text->end)
		return true;
	for (size_t i = 0; i < span->pt.nr_tips; i++)
		if (span->pt.tips[i].ip >= search->text->end)
			return true;
	return false;
}

static void add_spans(struct search *search, struct trace *trace, __u64 wanted)
{
	__u64 *psbs __free(free) = NULL, end = trace->aux->size, to = end;
	size_t nr = pt_list_psbs(trace, to - MIN(to, wanted + PT_SPAN_MAX), to, &psbs);

	for (; nr-- && end - to < wanted; to = psbs[nr]) {
		struct span span = { .stale = true };

		span.pt = pt_span_read(trace, search->text, psbs[nr],
				       MIN(to - psbs[nr], PT_SPAN_MAX));
		if (may_pass_site(search, &span))
			*append(search->spans, search->nr_spans) = span;
		else
			pt_span_free(&span.pt);
	}
}

bool pt_infer_patches(struct trace *traces, size_t nr_traces, struct text *text)
{
	struct search *search __free(free) = xcalloc(1, sizeof(*search));
	size_t misfits;

	if (!text->nr_choices)
		return false;
	search->text = text;
	for (size_t i = 0; i < text->nr_patches; i++) {
		__u64 site = text->patches[i].site;

		search->maybe_site[site % FILTER_BITS / 8] |= 1 << site % 8;
	}
	for (size_t i = 0; i < nr_traces; i++)
		if (is_pt(traces[i].buffer))
			add_spans(search, &traces[i], TRACE_WANTED / nr_traces + 1);

	misfits = explore(search);
	for (size_t i = 0; i < search->nr_spans; i++) {
		pt_span_free(&search->spans[i].pt);
		free(search->spans[i].passages);
	}
	free(search->spans);
	return !misfits;
}
