/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FUZZ_H
#define FUZZ_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <perfbuf_dump.h>

/* input.c */
void *unpack(const __u8 *packed, size_t packed_size, size_t *size);
const char *as_file(const __u8 *packed, size_t size);

/* use.c */
void use_bytes(const void *bytes, size_t size);
void use_string(const char *string);
void use_failure(void);
void use_aux(struct perfbuf_buffer *buffer);
void use_log(struct perfbuf_log *log);
void use_dump(const char *path);

/* Each fuzzer's own, which libFuzzer calls */
int fuzz(const __u8 *data, size_t size) __asm__("LLVMFuzzerTestOneInput");

#endif /* FUZZ_H */
