// SPDX-License-Identifier: GPL-2.0
// build: -nostdlib -no-pie -fno-pie -fno-stack-protector -fcf-protection=none -O1
/*
 * ping_steps: in each of 1,000 rounds, take some branches that differ from round
 * to round, write a byte to descriptor 3 and read one from descriptor 4. Then read
 * from descriptor 5 and exit. What the calls return changes no branch.
 */
#include <asm/unistd.h>

#define ROUNDS	1000

static char byte;

static void call(long number, long argument)
{
	asm volatile("syscall" : "+a" (number) : "D" (argument), "S" (&byte), "d" (1)
		     : "rcx", "r11", "memory");
}

static __attribute__((__noipa__)) void ping(void)
{
	call(__NR_write, 3);
	call(__NR_read, 4);
}

void _start(void)
{
	unsigned int x = 1;

	for (int round = 0; round < ROUNDS; round++) {
		x = x * 1103515245 + 12345;
		for (unsigned int i = x >> 30; i; i--)
			asm volatile("");
		ping();
	}
	call(__NR_read, 5);
	call(__NR_exit, 0);
}
