// SPDX-License-Identifier: GPL-2.0
/*
 * Code with branches of every kind, against which perfbuf-check-hardware checks a trace.
 *
 *   perfbuf-known steps	print the branches that it takes, as single-stepping finds them
 *   perfbuf-known run COMMAND	run it, stop this thread's trace, and run a shell command
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define INSN_SIZE_MAX	15

/*
 * Each branch leads back, or further on than an instruction is long, so two addresses tell
 * whether it was taken. The calls nest deeper than the CPU remembers them.
 */
void known_code(void);
extern const char known_end[];

asm("	.pushsection .text\n"
"	.type	known_code, @function\n"
"known_code:\n"
"	mov	$39, %eax\n"	/* getpid(), after which a decoder needs none of libc */
"	syscall\n"
"	mov	$150, %esi\n"
"	mov	$1, %edx\n"
"1:	imul	$69069, %edx\n"
"	inc	%edx\n"
"	bt	$20, %edx\n"
"	jc	2f\n"
"	lea	.Lleaf(%rip), %rax\n"
"	call	*%rax\n"
"	bt	$25, %edx\n"
"	jnc	3f\n"
"	lea	3f(%rip), %rax\n"
"	jmp	*%rax\n"
"	.skip	16, 0xcc\n"
"2:	call	.Lleaf\n"
"	jmp	3f\n"
"	.skip	16, 0xcc\n"
"3:	dec	%esi\n"
"	jnz	1b\n"
"	mov	$80, %ecx\n"
"	call	.Lnest\n"
"	ret\n"
"	.skip	16, 0xcc\n"
".Lleaf:	ret\n"
"	.skip	16, 0xcc\n"
"4:	ret\n"
"	.skip	16, 0xcc\n"
".Lnest:	dec	%ecx\n"
"	jz	4b\n"
"	call	.Lnest\n"
"	jmp	4b\n"
"known_end:\n"
"	.size	known_code, . - known_code\n"
"	.popsection\n");

static bool is_known(unsigned long ip)
{
	return ip >= (unsigned long)known_code && ip < (unsigned long)known_end;
}

static int print_steps(void)
{
	struct user_regs_struct regs;
	unsigned long last = 0;
	pid_t child = fork();
	int status = 0;

	if (child < 0)
		err(1, "fork");
	if (!child) {
		if (ptrace(PTRACE_TRACEME, 0, 0, 0))
			err(1, "ptrace");
		raise(SIGSTOP);
		known_code();
		_exit(0);
	}

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		if (ptrace(PTRACE_GETREGS, child, 0, &regs) ||
		    ptrace(PTRACE_SINGLESTEP, child, 0, 0))
			err(1, "ptrace");
		if (is_known(last) && is_known(regs.rip) && regs.rip - last > INSN_SIZE_MAX)
			printf("%#lx %#lx\n", last, (unsigned long)regs.rip);
		last = regs.rip;
	}
	return status || fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "steps"))
		return print_steps();
	if (argc != 3 || strcmp(argv[1], "run"))
		errx(2, "usage: %s steps | run COMMAND", argv[0]);

	/* Have prctl() looked up now, so that little is traced after the known code. */
	prctl(PR_GET_DUMPABLE);
	known_code();
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	return !!system(argv[2]);
}
