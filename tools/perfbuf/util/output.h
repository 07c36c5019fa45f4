/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A file or a directory that appears whole: it is made under a hidden name beside its
 * own, synced, and then renamed. It never takes the place of a file that it was made from.
 */
#ifndef PERFBUF_UTIL_OUTPUT_H
#define PERFBUF_UTIL_OUTPUT_H

#include <sys/stat.h>

#include "util/outfile.h"

#define OUTPUT_HIDDEN_PREFIX	".perfbuf-"

/* The files of an output that is a directory. Only such a directory is ever replaced. */
struct output_layout {
	const char *subdirectory;
	const char *files[8];		/* up to a NULL */
};

struct output_name {
	char *final, *hidden;
	int fd;
};

/* All but @layout starts as zero. */
struct output {
	const struct output_layout *layout;
	bool is_directory;
	struct output_name main;
	struct output_name beside;	/* a second file, to which the first refers */
	bool beside_exchanged;		/* with an earlier one, while @main is not in place */
	struct spared {
		char *name;
		struct stat st;
	} *spared;
	size_t nr_spared;
};

/* The output must not replace the file at @path, or anything in that directory. */
void output_spare(struct output *output, const char *path);

/* These report a failure, and return false or -1. */
bool output_begin(struct output *output, const char *path, bool is_directory);
/* A descriptor for one more file in the output's directory. It gets its name with the output. */
int output_beside(struct output *output, const char *path);
bool output_commit(struct output *output);

/* @name is one of the layout's files. It is ignored if the output is a plain file. */
struct outfile *output_open(struct output *output, const char *name);
/* Remove what has a hidden name. This is safe in a signal handler. */
void output_clean_up(struct output *output);

#endif /* PERFBUF_UTIL_OUTPUT_H */
