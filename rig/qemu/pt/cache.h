/* SPDX-License-Identifier: GPL-2.0 */
/* A cache in front of one range of RAM, which a reset does not write back. */
#ifndef I386_PT_CACHE_H
#define I386_PT_CACHE_H

#include "exec/hwaddr.h"

void cache_add_properties(Object *machine);
void cache_reset(void);
void cache_write_back(void);
/* For bytes that have just been stored past the cache */
void cache_bypassed(hwaddr address, size_t size);

#endif
