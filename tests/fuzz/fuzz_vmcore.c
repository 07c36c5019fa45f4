// SPDX-License-Identifier: GPL-2.0
/* A kernel's dump, through libkdumpfile. */
#include "fuzz.h"

int fuzz(const __u8 *data, size_t size)
{
	use_dump(as_file(data, size));
	return 0;
}
