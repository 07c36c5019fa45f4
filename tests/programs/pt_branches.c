// SPDX-License-Identifier: GPL-2.0
// build: -nostdlib -no-pie -fno-pie -fno-stack-protector -fcf-protection=none -O1 -mno-red-zone
/*
 * pt_branches ROUNDS: take every kind of branch, the same way in each round.
 * There is no libc, so every run executes the same instructions.
 */
#include <asm/unistd.h>

#define CALLED __attribute__((__noipa__))

/* More than the 64 calls that return compression remembers. */
#define DEPTH 70

static CALLED unsigned int twice(unsigned int x)
{
	return 2 * x + 1;
}

static CALLED unsigned int collatz(unsigned int x)
{
	unsigned int steps = 0;

	for (x = x % 16 + 1; x != 1; steps++)
		x = x & 1 ? twice(x) + x : x / 2;
	return steps;
}

static CALLED unsigned int recurse(unsigned int depth)
{
	return depth ? twice(recurse(depth - 1)) : 0;
}

/* Address filters are set on this function, which calls out and is returned to. */
static CALLED unsigned int filtered(unsigned int x)
{
	for (int i = 0; i < 5; i++)
		x = x & 2 ? twice(x) : x + 3;
	return x;
}

static CALLED void rare_branches(void)
{
	static char bytes[8];

	asm volatile("	mov $3, %%ecx\n"
		     "1:	loop 1b\n"
		     "	jrcxz 2f\n"
		     "	ud2\n"
		     /* A repeated string instruction is no branch. */
		     "2:	mov $8, %%ecx\n"
		     "	mov %0, %%edi\n"
		     "	rep stosb\n"
		     /* A call that never returns, and an indirect jump. */
		     "	call 3f\n"
		     "3:	pop %%rax\n"
		     "	mov $4f, %%eax\n"
		     "	jmp *%%rax\n"
		     "	ud2\n"
		     /* A return to somewhere else, as in a retpoline. */
		     "4:	call 5f\n"
		     "	ud2\n"
		     "5:	movq $6f, (%%rsp)\n"
		     "	ret\n"
		     "	ud2\n"
		     "6:	push %%rax\n"
		     "	call 7f\n"
		     "	jmp 8f\n"
		     "7:	ret $8\n"
		     "8:"
		     : : "i" (bytes) : "rax", "rcx", "rdi", "cc", "memory");
}

/* The 32-bit part uses no stack, and is encoded as it would be in 64-bit mode. */
static CALLED void compat_mode(void)
{
	asm volatile("	mov %%rsp, %%rdx\n"
		     "	mov $0f, %%eax\n"
		     "	ljmp *(%%rax)\n"
		     "	ud2\n"
		     "1:	mov $3, %%ecx\n"
		     "2:	sub $1, %%ecx\n"
		     "	jnz 2b\n"
		     "	mov $3f, %%eax\n"
		     "	ljmp *%%cs:(%%rax)\n"
		     "	.pushsection .rodata\n"
		     "0:	.long 1b, 0x23\n"
		     "3:	.long 4f, 0x33\n"
		     "	.popsection\n"
		     "4:	mov %%rdx, %%rsp\n"
		     : : : "rax", "rcx", "rdx", "cc", "memory");
}

static CALLED long system_call(long number, long argument)
{
	asm volatile("syscall" : "+a" (number) : "D" (argument) : "rcx", "r11", "memory");
	return number;
}

static CALLED void one_round(void)
{
	static unsigned int (*const functions[])(unsigned int) = { twice, collatz, filtered };
	unsigned int x = 1;

	for (int i = 0; i < 40; i++) {
		x = x * 1103515245 + 12345;
		functions[(x >> 16) % 3](x >> 8);
	}
	recurse(DEPTH);
	rare_branches();
	compat_mode();
	system_call(__NR_getpid, 0);
}

CALLED void run(long argc, char **argv)
{
	long rounds = 0;

	if (argc != 2)
		system_call(__NR_exit, 2);
	for (char *digit = argv[1]; *digit; digit++)
		rounds = 10 * rounds + *digit - '0';
	while (rounds--)
		one_round();
	system_call(__NR_exit, 0);
}

asm(".globl _start\n"
"_start:	pop %rdi\n"
"	mov %rsp, %rsi\n"
"	and $-16, %rsp\n"
"	call run\n");
