// SPDX-License-Identifier: GPL-2.0
/*
 * The options of the Intel PT recorder: perfbuf.pt=SIZE[,OPTION]...
 *
 * Each is checked against the CPU here, so that a bad one costs only itself.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/ctype.h>
#include <linux/kallsyms.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>

#include <asm/intel_pt.h>
#include <asm/msr-index.h>

#include "pt_recorder.h"

/*
 * MTCs come by the clock, whether or not anything is traced. With a crystal of 24 MHz this period
 * writes 6 MB a second, and the next longer one, 6, an eighth of that. But decoders go by the time
 * to tell which task ran, and whether an instruction had been patched yet. 2.7 microseconds are
 * enough to flip a static key and run it, so that period makes them lose their way.
 */
#define MTC_PERIOD	3
#define PSB_PERIOD	3		/* 2 KiB << 3 */

/* Set a field of the config, if the bitmap @cap has the value. */
static int set_period(u64 *config, u64 mask, enum pt_capabilities cap, unsigned int value)
{
	if (value > 15 || !(intel_pt_validate_hw_cap(cap) & BIT(value)))
		return -EOPNOTSUPP;

	*config = (*config & ~mask) | (u64)value << __ffs(mask);
	return 0;
}

static int set_mtc(struct pt_options *options, unsigned int value)
{
	if (!intel_pt_validate_hw_cap(PT_CAP_mtc) ||
	    set_period(&options->config, RTIT_CTL_MTC_RANGE, PT_CAP_mtc_periods, value))
		return -EOPNOTSUPP;

	options->config |= RTIT_CTL_MTC_EN;
	return 0;
}

static int set_psb(struct pt_options *options, unsigned int value)
{
	if (!intel_pt_validate_hw_cap(PT_CAP_psb_cyc))
		return -EOPNOTSUPP;

	return set_period(&options->config, RTIT_CTL_PSB_FREQ, PT_CAP_psb_periods, value);
}

/* A function, since KASLR hides addresses from a command line; or START-END. */
static int parse_range(char *text, unsigned long *start, unsigned long *size)
{
	char *end = strchr(text, '-');
	unsigned long offset;

	if (!end) {
		*start = kallsyms_lookup_name(text);
		return *start && kallsyms_lookup_size_offset(*start, size, &offset) ? 0 : -ENOENT;
	}

	*end++ = '\0';
	if (kstrtoul(text, 0, start) || kstrtoul(end, 0, size) || *size <= *start)
		return -EINVAL;

	*size -= *start;
	return 0;
}

static int add_filter(struct pt_options *options, char *text)
{
	size_t len = strlen(options->filters);
	unsigned long start, size;
	int err;

	if (options->nr_filters >= min(intel_pt_validate_hw_cap(PT_CAP_num_address_ranges), 4))
		return -ENOSPC;

	err = parse_range(text, &start, &size);
	if (err)
		return err;

	/* Filters on user code are relative to a file and a task. */
	if (start < TASK_SIZE_MAX || !size)
		return -EINVAL;

	snprintf(options->filters + len, sizeof(options->filters) - len,
		 "%sfilter 0x%lx/0x%lx", len ? "," : "", start, size);
	options->nr_filters++;
	return 0;
}

static int add_cpus(struct pt_options *options, const char *text)
{
	cpumask_var_t cpus;
	int err;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;

	err = cpulist_parse(text, cpus);
	if (!err && !cpumask_and(cpus, cpus, cpu_possible_mask))
		err = -ERANGE;
	if (!err)
		cpumask_or(&options->cpus, &options->cpus, cpus);

	free_cpumask_var(cpus);
	return err;
}

static int set_flag(struct pt_options *options, const char *name)
{
	if (!strcasecmp(name, "kernel")) {
		options->kernel = true;
	} else if (!strcasecmp(name, "user")) {
		options->user = true;
	} else if (!strcasecmp(name, "nomtc") || !strcasecmp(name, "no-mtc")) {
		options->config &= ~(RTIT_CTL_MTC_EN | RTIT_CTL_MTC_RANGE);
	} else if (!strcasecmp(name, "nosurvive") || !strcasecmp(name, "no-survive")) {
		options->buffer_flags = 0;
	} else if (!strcasecmp(name, "cyc")) {
		if (!intel_pt_validate_hw_cap(PT_CAP_psb_cyc) ||
		    !(intel_pt_validate_hw_cap(PT_CAP_cycle_thresholds) & BIT(0)))
			return -EOPNOTSUPP;
		options->config |= RTIT_CTL_CYCLEACC;
	} else {
		return -EINVAL;
	}
	return 0;
}

static int set_option(struct pt_options *options, const char *text)
{
	char *copy __free(kfree) = kstrdup(text, GFP_KERNEL);
	char *value = copy, *name;
	unsigned int number;
	int err;

	if (!copy)
		return -ENOMEM;

	name = strsep(&value, "=");
	if (!value)
		return set_flag(options, name);
	if (!strcasecmp(name, "cpus"))
		return add_cpus(options, value);
	if (!strcasecmp(name, "filter"))
		return add_filter(options, value);

	if (!strcasecmp(name, "mtc") && !strcasecmp(value, "off"))
		return set_flag(options, "nomtc");

	if (kstrtouint(value, 0, &number))
		return -EINVAL;
	if (!strcasecmp(name, "mtc"))
		return set_mtc(options, number);
	if (strcasecmp(name, "psb"))
		return -EINVAL;

	err = set_psb(options, number);
	options->has_psb |= !err;
	return err;
}

static const char *reason(int err)
{
	switch (err) {
	case -EOPNOTSUPP:	return "this CPU does not support it";
	case -ENOENT:		return "no such function";
	case -ENOSPC:		return "this CPU has no filter left";
	case -ERANGE:		return "no such CPU";
	case -EPERM:		return "filters need the kernel to be traced";
	case -ENOMEM:		return "out of memory";
	default:		return "not understood";
	}
}

static bool has_flag(const char *text, const char *flag)
{
	size_t len = strlen(flag);

	for (; (text = strchr(text, ',')); text++) {
		if (!strncasecmp(text + 1, flag, len) && (!text[1 + len] || text[1 + len] == ','))
			return true;
	}
	return false;
}

bool pt_options_survive(const char *text)
{
	return !has_flag(text, "nosurvive") && !has_flag(text, "no-survive");
}

/* As strsep() at a comma, but not at one within a list of CPUs. */
static char *next_option(char **rest)
{
	char *option = *rest, *end = option;

	if (!option || strncasecmp(option, "cpus=", strlen("cpus=")))
		return strsep(rest, ",");

	while ((end = strchr(end, ',')) && isdigit(end[1]))
		end++;

	*rest = end;
	strsep(rest, ",");
	return option;
}

/* Decoding starts at a PSB, so a small ring needs them more often. */
static void choose_psb(struct pt_options *options)
{
	int period = clamp(ilog2(options->size | 1) - ilog2(SZ_32K), 0, PSB_PERIOD);

	options->config &= ~RTIT_CTL_PSB_FREQ;
	for (; period > 0 && set_psb(options, period); period--)
		;
}

/* Only the size that @text starts with. This works before there is memory. */
int pt_options_parse_size(const char *text, unsigned long *size)
{
	char first[sizeof_field(struct pt_options, size_text)];
	size_t len = strcspn(text, ",");

	if (len >= sizeof(first))
		return -EINVAL;

	strscpy(first, text, len + 1);
	return perf_buffer_parse_size(first, size);
}

/* Take a smaller @size than was asked for. */
void pt_options_shrink(struct pt_options *options, unsigned long size)
{
	options->size = size;
	snprintf(options->size_text, sizeof(options->size_text), "%uK", (u32)(size / SZ_1K));
	if (!options->has_psb)
		choose_psb(options);
}

/* Fails only for a bad size. A bad option is named and ignored. */
int pt_options_parse(struct pt_options *options, const char *text)
{
	char *copy __free(kfree) = kstrdup(text, GFP_KERNEL);
	char *rest, *option;
	int err, period;

	if (!copy)
		return -ENOMEM;

	rest = strim(copy);
	if (strlen(rest) >= sizeof(options->accepted))
		return -EINVAL;

	memset(options, 0, sizeof(*options));
	options->kernel = !has_flag(rest, "user") || has_flag(rest, "kernel");
	options->buffer_flags = PERF_BUFFER_LEFT_OUT;

	if (pt_options_parse_size(rest, &options->size))
		return -EINVAL;
	strscpy(options->size_text, strsep(&rest, ","));

	options->config = RTIT_CTL_TSC_EN;
	for (period = MTC_PERIOD; period >= 0 && set_mtc(options, period); period--)
		;
	choose_psb(options);

	while ((option = next_option(&rest))) {
		if (!options->kernel && !strncasecmp(option, "filter=", strlen("filter=")))
			err = -EPERM;
		else
			err = set_option(options, option);

		if (err) {
			pr_warn("perfbuf.pt option '%s' ignored: %s\n", option, reason(err));
			continue;
		}
		strlcat(options->accepted, ",", sizeof(options->accepted));
		strlcat(options->accepted, option, sizeof(options->accepted));
	}

	if (cpumask_empty(&options->cpus))
		cpumask_copy(&options->cpus, cpu_possible_mask);
	return 0;
}
