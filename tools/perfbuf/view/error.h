/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of a line or of an object that all hardware errors have. */
#ifndef PERFBUF_VIEW_ERROR_H
#define PERFBUF_VIEW_ERROR_H

#include "errors/error.h"
#include "util/json.h"

/* As "corrected DRAM ECC error in the memory controller, channel 0, DIMM A1" */
void out_error(const struct hw_error *error);
void json_error(const struct hw_error *error, unsigned int ways);
/* " NAME VALUE" */
void out_field(const char *name, __u64 value, bool hex);
/* The start of a record's id, up to its first slash */
void out_boot_id(const struct perfbuf_buffer *buffer);

#endif /* PERFBUF_VIEW_ERROR_H */
