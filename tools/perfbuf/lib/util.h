/* SPDX-License-Identifier: GPL-2.0 */
/* What the library and the command would take from tools/include, were they tied to it. */
#ifndef PERFBUF_UTIL_H
#define PERFBUF_UTIL_H

#include <dlfcn.h>
#include <endian.h>
#include <stddef.h>
#include <sys/param.h>

#define __printf(a, b)		__attribute((__format__(__printf__, a, b)))
#define __noreturn		__attribute((__noreturn__))
#define noinline		__attribute((__noinline__))

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BIT_ULL(n)		(1ULL << (n))
#define NSEC_PER_SEC		1000000000ULL
#define HOST_DATA		(htole16(1) == 1 ? ELFDATA2LSB : ELFDATA2MSB)

#define PERFFS_MAGIC		0x70657266
/* A file of this name in a log is still being written, or its writer was killed. */
#define UNFINISHED_NAME		".unfinished"
#define RING_MAX		BIT_ULL(30)
#define DESC_MAX		(16 << 20)

#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))

/*
 * libarchive, libkdumpfile and libsystemd bring many more into a process. Mapping those
 * would write trace over the evidence before "perfbuf stop pt" got to stop it. So the
 * code that needs one of them loads it, with RTLD_GLOBAL, and calls it through this.
 */
#define LOADED(function)	((typeof(function) *)dlsym(RTLD_DEFAULT, #function))

/* -1, 0 or 1, as qsort() wants it. */
static inline int compare(unsigned long long a, unsigned long long b)
{
	return (a > b) - (a < b);
}

#endif /* PERFBUF_UTIL_H */
