// SPDX-License-Identifier: GPL-2.0
/*
 * with_bpf classic|extended COMMAND...: run a command whose every system call goes through
 * code that the kernel has generated: a seccomp filter, which gets no symbol, or a program
 * on the tracepoint sys_enter, which does.
 */
#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

/* It looks at an argument, so that the kernel cannot know its answer beforehand. */
static void add_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x7654321, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
}

static void add_program(void)
{
	struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_pid_tgid },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr load = {
		.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
		.insn_cnt = sizeof(code) / sizeof(*code),
		.insns = (size_t)code,
		.license = (size_t)"GPL",
		.prog_name = "probe",
	}, attach = { .raw_tracepoint.name = (size_t)"sys_enter" };
	int link;

	attach.raw_tracepoint.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	link = syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach));
	if (link < 0 || fcntl(link, F_SETFD, 0))
		err(1, "bpf");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: with_bpf classic|extended COMMAND...");
	(strcmp(argv[1], "classic") ? add_program : add_filter)();
	execvp(argv[2], argv + 2);
	err(127, "%s", argv[2]);
}
