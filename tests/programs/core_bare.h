/* SPDX-License-Identifier: GPL-2.0 */
/*
 * core_bare null|smash|early [ARG]: crash in one of three ways, the first two
 * after some work, and with ARG after more. There is no libc, so every run
 * executes the same instructions.
 */
#define CALLED __attribute__((__noipa__))

#define ROUNDS		10
#define MORE_CALLS	800
#define RUBBISH		0x41414141

/* Not static, so that the compiler does not know where they point. */
void (*nowhere)(void);
void (*somewhere)(void);

static CALLED unsigned int halve(unsigned int x)
{
	return x / 2;
}

static CALLED unsigned int triple(unsigned int x)
{
	return 3 * x + 1;
}

static CALLED unsigned int work(unsigned int rounds)
{
	unsigned int x = 27;

	for (unsigned int i = 0; i < rounds; i++)
		x = (x & 1 ? triple : halve)(x) + i % 3;
	return x;
}

static CALLED void nothing(void)
{
}

/* Much trace from few instructions */
static CALLED void fill_ring(void)
{
	somewhere = nothing;
	asm volatile("" : : : "memory");
	for (int i = 0; i < MORE_CALLS; i++)
		somewhere();
}

static CALLED void call_null(void)
{
	nowhere();
	work(0);
}

/* Over its own return address, and the frames of its callers. */
static CALLED void smash_stack(void)
{
	unsigned long *frame = __builtin_frame_address(0);

	for (int i = 0; i < 6; i++)
		__atomic_store_n(&frame[i], RUBBISH, __ATOMIC_RELAXED);
}

static CALLED void choose(char how)
{
	if (how == 'n')
		call_null();
	else
		smash_stack();
	work(0);
}

CALLED void run(long *stack)
{
	const char *how = (const char *)stack[2];

	if (*how == 'e')
		__builtin_trap();
	if (stack[0] > 2)
		fill_ring();
	work(ROUNDS);
	choose(*how);
	work(0);
}

asm(".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
#ifdef __x86_64__
	"	mov %rsp, %rdi\n"
#else
	"	push %esp\n"
#endif
	"	call run\n"
	".size _start, . - _start\n");
