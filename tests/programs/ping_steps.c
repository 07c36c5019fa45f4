// SPDX-License-Identifier: GPL-2.0
// build: -nostdlib -no-pie -fno-pie -fno-stack-protector -fcf-protection=none -O1
/*
 * ping_steps: take some branches that differ from round to round, write a newline
 * to descriptor 3 and read a byte from descriptor 4, until there is none.
 */
#include <asm/unistd.h>

static long call(long number, long argument, const char *byte)
{
	asm volatile("syscall" : "+a" (number) : "D" (argument), "S" (byte), "d" (1)
		     : "rcx", "r11", "memory");
	return number;
}

static __attribute__((__noipa__)) long ping(void)
{
	static char byte;

	call(__NR_write, 3, "\n");
	return call(__NR_read, 4, &byte);
}

void _start(void)
{
	unsigned int x = 1;

	do {
		x = x * 1103515245 + 12345;
		for (unsigned int i = x >> 30; i; i--)
			asm volatile("");
	} while (ping() == 1);
	call(__NR_exit, 0, 0);
}
