// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#include "cmd/run_advice.h"
#include "util/parse.h"

#define TRACEFS		"/sys/kernel/tracing"

#define CLOCK_PERIOD	1000000		/* nanoseconds */
#define COUNTER_PERIOD	1000003		/* a prime, so as not to keep step with a loop */

#define FAULT		BIT_ULL(0)	/* has an address */
#define CLOCK		BIT_ULL(1)
#define KERNEL_ONLY	BIT_ULL(2)
#define AFTER_SLEEP	BIT_ULL(3)

#define SOFTWARE(name)	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name }
#define HARDWARE(name)	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name }

static const struct symbol {
	const char *name, *alias;
	struct {
		__u32 type;
		__u64 config;
	} id;
	unsigned int flags;
} symbols[] = {
	{ "cpu-clock",		NULL,		SOFTWARE(CPU_CLOCK),		CLOCK },
	{ "task-clock",		NULL,		SOFTWARE(TASK_CLOCK),		CLOCK },
	{ "page-faults",	"faults",	SOFTWARE(PAGE_FAULTS),		FAULT },
	{ "minor-faults",	NULL,		SOFTWARE(PAGE_FAULTS_MIN), FAULT | AFTER_SLEEP },
	{ "major-faults",	NULL,		SOFTWARE(PAGE_FAULTS_MAJ), FAULT | AFTER_SLEEP },
	{ "alignment-faults",	NULL,		SOFTWARE(ALIGNMENT_FAULTS),	FAULT },
	{ "emulation-faults",	NULL,		SOFTWARE(EMULATION_FAULTS),	FAULT },
	{ "context-switches",	"cs",		SOFTWARE(CONTEXT_SWITCHES),	KERNEL_ONLY },
	{ "cpu-migrations",	"migrations",	SOFTWARE(CPU_MIGRATIONS),	KERNEL_ONLY },
	{ "cgroup-switches",	NULL,		SOFTWARE(CGROUP_SWITCHES),	KERNEL_ONLY },
	{ "dummy",		NULL,		SOFTWARE(DUMMY),		0 },
	{ "cpu-cycles",		"cycles",	HARDWARE(CPU_CYCLES),		0 },
	{ "instructions",	NULL,		HARDWARE(INSTRUCTIONS),		0 },
	{ "cache-references",	NULL,		HARDWARE(CACHE_REFERENCES),	0 },
	{ "cache-misses",	NULL,		HARDWARE(CACHE_MISSES),		0 },
	{ "branch-instructions", "branches",	HARDWARE(BRANCH_INSTRUCTIONS),	0 },
	{ "branch-misses",	NULL,		HARDWARE(BRANCH_MISSES),	0 },
	{ "bus-cycles",		NULL,		HARDWARE(BUS_CYCLES),		0 },
	{ "ref-cycles",		NULL,		HARDWARE(REF_CPU_CYCLES),	0 },
};

static char *read_pmu_file(const char *pmu, const char *directory, const char *name)
{
	char *path = xasprintf(PMU_DIRECTORY "/%s/%s/%s", pmu, directory, name);
	char *line = *name && *name != '.' ? read_text(path) : NULL;

	free(path);
	return line;
}

bool pmu_type(const char *pmu, __u32 *type)
{
	char *line = read_pmu_file(pmu, ".", "type");
	unsigned long long value = 0;
	bool found = line && parse_number(line, UINT_MAX, &value);

	free(line);
	*type = value;
	return found;
}

/* Take the first event off a list. A comma between slashes belongs to its event. */
char *next_event(char **list)
{
	char *event = *list, *end;
	bool in_terms = false;

	for (end = event; *end && (in_terms || *end != ','); end++)
		in_terms ^= *end == '/';
	*list = *end ? end + 1 : NULL;
	*end = '\0';
	return event;
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

/* @layout is the text of a format file, such as "config:0-7,32-35". */
static void set_bits(struct run_event *event, const char *name, char *layout, __u64 value)
{
	__u64 *field = config_field(&event->attr, strsep(&layout, ":"));

	if (!field || !layout || !cpu_list_valid(layout))
		die("%s: the format of the term '%s' is not one that perfbuf knows",
		    event->text, name);
	for (int bit = 0; bit < 64; bit++) {
		if (!cpu_list_has(layout, bit))
			continue;
		*field = (*field & ~BIT_ULL(bit)) | (value & 1) << bit;
		value >>= 1;
	}
	if (value)
		usage_error("%s: the value of '%s' is too large", event->text, name);
}

static __u64 term_value(const struct run_event *event, const char *name, const char *text)
{
	__u64 value;
	char *end;

	if (!text)
		return 1;
	errno = 0;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || errno)
		usage_error("%s: the value of '%s' is not a number", event->text, name);
	return value;
}

static bool set_term(struct run_event *event, const char *pmu, const char *name, __u64 value)
{
	__u64 *field = config_field(&event->attr, name);
	char *layout;

	if (!strcmp(name, "period") || !strcmp(name, "freq")) {
		if (!value)
			usage_error("%s: '%s' cannot be 0", event->text, name);
		event->attr.freq = *name == 'f';
		event->attr.sample_period = value;
		return true;
	}
	if (pmu && field) {
		*field = value;
		return true;
	}
	layout = pmu ? read_pmu_file(pmu, "format", name) : NULL;
	if (!layout)
		return false;
	set_bits(event, name, layout, value);
	free(layout);
	return true;
}

/* With @aliases, a term can be one of the PMU's named events, which stands for terms. */
static void set_terms(struct run_event *event, const char *pmu, char *terms, bool aliases)
{
	while (terms && *terms) {
		char *value = strsep(&terms, ","), *name = strsep(&value, "="), *alias;

		if (set_term(event, pmu, name, term_value(event, name, value)))
			continue;
		if (!pmu)
			usage_error("%s: '%s' is neither period nor freq", event->text, name);
		alias = aliases && !value ? read_pmu_file(pmu, "events", name) : NULL;
		if (!alias)
			usage_error("%s: there is no term '%s' in " PMU_DIRECTORY "/%s/format",
				    event->text, name, pmu);
		set_terms(event, pmu, alias, false);
		free(alias);
	}
}

static bool set_symbol(struct run_event *event, const char *name)
{
	for (const struct symbol *each = symbols; each < symbols + ARRAY_SIZE(symbols); each++) {
		if (!strcmp(name, each->name) || (each->alias && !strcmp(name, each->alias))) {
			event->attr.type = each->id.type;
			event->attr.config = each->id.config;
			return true;
		}
	}
	return false;
}

static void set_pmu(struct run_event *event, const char *pmu)
{
	if (!pmu_type(pmu, &event->attr.type))
		die_no_pmu(pmu);

	if (!strcmp(pmu, "intel_pt")) {
		/*
		 * With "pt", the driver takes "branch" as it is given. The time tells code that
		 * has been unloaded from what has taken its place.
		 */
		event->kind = RUN_INTEL_PT;
		set_term(event, pmu, "pt", 1);
		set_term(event, pmu, "branch", 1);
		set_term(event, pmu, "tsc", 1);
		event->attr.exclude_guest = 1;
	} else if (!strcmp(pmu, "intel_bts")) {
		event->kind = RUN_INTEL_BTS;
	} else if (event->attr.type == PERF_TYPE_TRACEPOINT) {
		event->kind = RUN_TRACEPOINT;
	}
}

static void set_tracepoint(struct run_event *event, const char *system, const char *name)
{
	unsigned long long id;
	char *line, *path;

	if (strpbrk(event->text, "*?["))
		usage_error("%s: name each tracepoint, since each takes a buffer", event->text);
	if (access(TRACEFS "/events", F_OK) && errno == ENOENT)
		die("%s: tracefs is not mounted; try 'mount -t tracefs none " TRACEFS "'",
		    event->text);
	path = xasprintf("%s/events/%s/%s/id", TRACEFS, system, name);
	line = read_text(path);
	if (!line && errno == EACCES)
		die("%s: %s; to let a group read it: mount -o remount,mode=750,gid=GROUP %s",
		    path, strerror(errno), TRACEFS);
	if (!line || !parse_number(line, UINT_MAX, &id))
		die("%s: there is no such tracepoint in %s/events", event->text, TRACEFS);
	free(line);
	free(path);

	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = id;
	event->kernel_only = !strcmp(system, "raw_syscalls");
	event->kind = event->kernel_only || !strcmp(system, "syscalls") ? RUN_SYSCALLS :
		      RUN_TRACEPOINT;
	event->after_sleep = !strncmp(name, "sys_exit", strlen("sys_exit"));
}

static unsigned int symbol_flags(const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (symbols[i].id.type == attr->type && symbols[i].id.config == attr->config)
			return symbols[i].flags;
	return 0;
}

static void set_sampling(struct run_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned int flags = symbol_flags(attr);
	bool tracepoint = attr->type == PERF_TYPE_TRACEPOINT;

	event->kernel_only |= !!(flags & KERNEL_ONLY);
	event->after_sleep |= flags & AFTER_SLEEP || event->kind == RUN_TRACEPOINT;

	/* A tracepoint's IP is the kernel's, and would keep it out of cores. */
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			    PERF_SAMPLE_CPU | (tracepoint ? PERF_SAMPLE_RAW : PERF_SAMPLE_IP);
	if (flags & FAULT)
		attr->sample_type |= PERF_SAMPLE_ADDR;
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;

	if (attr->sample_period)
		return;
	if (flags & CLOCK)
		attr->sample_period = CLOCK_PERIOD;
	else if (attr->type == PERF_TYPE_SOFTWARE || tracepoint || has_aux(event))
		attr->sample_period = 1;
	else
		attr->sample_period = COUNTER_PERIOD;
}

/* With no modifier, only user mode, which may enter a core; unless nothing fires there. */
static void set_modes(struct run_event *event, const char *modifiers)
{
	if (!modifiers || !*modifiers)
		modifiers = event->kernel_only || event->kind == RUN_TRACEPOINT ? "uk" : "u";
	if (modifiers[strspn(modifiers, "uk")])
		usage_error("%s: the modifiers are u and k", event->text);
	event->attr.exclude_user = !strchr(modifiers, 'u');
	event->attr.exclude_kernel = !strchr(modifiers, 'k');
	event->attr.exclude_hv = 1;
}

/* NAME[:MODIFIERS] or NAME/TERMS/[MODIFIERS], where NAME is a symbol, a tracepoint or a PMU. */
void parse_event(struct run_event *event, const char *text)
{
	char *copy = must(strdup(text)), *modifiers = copy;
	char *rest = strsep(&modifiers, "/"), *terms = strsep(&modifiers, "/");
	char *name = strsep(&rest, ":");
	const char *pmu = NULL;

	*event = (struct run_event){ .text = text, .attr.size = sizeof(event->attr) };
	if (!*name || (terms && !modifiers))
		usage_error("'%s' is not an event such as intel_pt//u or page-faults", text);

	if (!set_symbol(event, name)) {
		if (rest && rest[strspn(rest, "uk")])
			set_tracepoint(event, name, strsep(&rest, ":"));
		else if (terms)
			pmu = name;
		else
			usage_error("%s: unknown event; a PMU is written as %s//", text, name);
	}
	if (terms && rest)
		usage_error("%s: modifiers go after the last slash", text);

	if (pmu)
		set_pmu(event, pmu);
	set_terms(event, pmu, terms, true);
	set_sampling(event);
	set_modes(event, terms ? modifiers + (*modifiers == ':') : rest);
	free(copy);
}
