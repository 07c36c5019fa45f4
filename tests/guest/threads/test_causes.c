// SPDX-License-Identifier: GPL-2.0
/* test_causes CASE [ARGUMENT...]: crash as services do. With PLUGIN, a library of that name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STEP		__attribute((__noipa__))
#define NO_TAIL_CALL()	({ asm volatile("" ::: "memory"); })

#ifdef PLUGIN
STEP void PLUGIN(void (*then)(void))
{
	then();
	NO_TAIL_CALL();
}
#else
static void (*hook)(void);
static char **arguments;

static STEP void nothing(void)
{
}

/* Several times what a ring holds */
static STEP void long_work(void)
{
	void (*call)(void) = nothing;

	for (int i = 0; i < 200000; i++)
		__atomic_load_n(&call, __ATOMIC_RELAXED)();
}

static STEP void culprit(void)
{
	__atomic_load_n(&hook, __ATOMIC_RELAXED)();
	NO_TAIL_CALL();
}

static __always_inline void folded(void)
{
	culprit();
	NO_TAIL_CALL();
}

static STEP void request(void)
{
	nothing();
	folded();
}

static STEP void overrun(size_t size)
{
	char name[8], *to = name;

	asm volatile("" : "+r" (to));
	memset(to, atoi(arguments[0]), size);
	NO_TAIL_CALL();
}

static STEP void smash(void)
{
	overrun(256);
	NO_TAIL_CALL();
}

static void handle(int signal, void (*handler)(int), int flags)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

static STEP void report_and_abort(int signal)
{
	long_work();
	abort();
}

static STEP void report_and_raise(int signal)
{
	long_work();
	raise(signal);
}

static STEP void report_and_return(int signal)
{
	long_work();
}

static STEP void report_and_fault(int signal)
{
	static int times;

	long_work();
	if (++times < 5)
		*(char *)(long)atoi("8") = 0;
	abort();
}

static int *nowhere;

static STEP void fault_at_once(int signal)
{
	*nowhere = 0;
}

static STEP void pass_on(void)
{
	request();
}

static STEP void jump_to_hook(void)
{
	__atomic_load_n(&hook, __ATOMIC_RELAXED)();
}

static sigjmp_buf resume;

static STEP void recover(int signal)
{
	siglongjmp(resume, 1);
}

static STEP void probe(char *address)
{
	if (!sigsetjmp(resume, 1))
		*address = 0;
}

static STEP void take_harmless_faults(void)
{
	handle(SIGSEGV, recover, 0);
	for (int i = 0; i < 100; i++)
		probe((char *)16);
}

static STEP void give_up(void)
{
	siglongjmp(resume, 1);
}

static STEP void try_something(void)
{
	give_up();
	NO_TAIL_CALL();
}

static STEP void jump_and_go_on(void (*then)(void))
{
	if (!sigsetjmp(resume, 0))
		try_something();
	then();
	NO_TAIL_CALL();
}

static ucontext_t scheduler, coroutines[2];

static STEP void yield(int own)
{
	swapcontext(&coroutines[own], &scheduler);
	NO_TAIL_CALL();
}

static STEP void idler(void)
{
	for (;;)
		yield(0);
}

static STEP void worker(void)
{
	yield(1);
	yield(1);
	request();
	NO_TAIL_CALL();
}

static STEP void schedule(void)
{
	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
		makecontext(&coroutines[i], i ? worker : idler, 0);
	}
	for (int i = 0;; i++)
		swapcontext(&scheduler, &coroutines[i % 2]);
}

static STEP int recurse(int depth)
{
	int result = depth < 0 ? 0 : recurse(depth + 1);

	NO_TAIL_CALL();
	return result;
}

static void *load(const char *name, void (*then)(void))
{
	char path[64];
	void *library, (*entry)(void (*then)(void));
	long call = SYS_getpid;

	snprintf(path, sizeof(path), "/share/%s.so", name);
	library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	entry = dlsym(library, name);
	dprintf(STDERR_FILENO, "%p\n", entry);
	/*
	 * A decoder that has lost its way in the library's constructors does
	 * not know where returns lead. The end of a system call is an address.
	 */
	asm volatile("syscall" : "+a" (call) : : "rcx", "r11", "memory");
	entry(then);
	return library;
}

static STEP void reload(bool by_another_thread)
{
	void *first = load("first_plugin", nothing);
	pthread_t thread;

	if (by_another_thread) {
		pthread_create(&thread, NULL, (void *)dlclose, first);
		pthread_join(thread, NULL);
	} else {
		dlclose(first);
	}
	load("other_plugin", request);
}

static STEP void generate(void)
{
	static const char call_argument[] = "\x50\xff\xd7\x58\xc3";
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];

	snprintf(path, sizeof(path), "/share/perf-%d.map", getpid());
	dprintf(creat(path, 0644), "%lx 10 old code\r\n%lx 5 JS:*hot app.js:12\r\n", (long)code,
		(long)code);
	memcpy(code, call_argument, sizeof(call_argument));
	((void (*)(void (*)(void)))code)(request);
	NO_TAIL_CALL();
}

static STEP void report_before_abort(void)
{
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	long_work();
	if (arguments[0]) {
		prctl(PR_TASK_PERF_EVENTS_ENABLE);
		request();
	}
	abort();
}

static void *await_order(void *unused)
{
	char order;

	if (read(open(arguments[0], O_RDONLY), &order, 1) == 1)
		request();
	return NULL;
}

static void *start_later_thread(void *unused)
{
	pthread_t thread;
	char order;
	int fd = open(arguments[0], O_RDONLY);

	if (read(fd, &order, 1) == 1 && !close(fd) && ++arguments)
		pthread_create(&thread, NULL, await_order, NULL);
	pause();
	return NULL;
}

/* A byte in the first FIFO starts one more thread, which crashes at a byte in the second. */
static STEP void serve(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, start_later_thread, NULL);
	puts("ready");
	fflush(stdout);
	pause();
}

static bool is(const char *name)
{
	return !strcmp(arguments[-1], name);
}

int main(int argc, char **argv)
{
	arguments = argv + 2;
	if (is("handler-aborts") || is("handler-smash"))
		handle(SIGSEGV, report_and_abort, SA_ONSTACK);
	if (is("handler-raises"))
		handle(SIGSEGV, report_and_raise, SA_RESETHAND);
	if (is("handler-returns"))
		handle(SIGSEGV, report_and_return, SA_RESETHAND);
	if (is("handler-faults"))
		handle(SIGSEGV, report_and_fault, SA_NODEFER);
	if (is("handler-faults-at-once"))
		handle(SIGSEGV, fault_at_once, 0);
	if (is("abort-handler")) {
		handle(SIGABRT, report_and_return, 0);
		hook = abort;
	}
	if (is("tail-null"))
		jump_to_hook();
	if (is("tail"))
		pass_on();
	if (is("harmless") || is("harmless-then-handler")) {
		take_harmless_faults();
		handle(SIGSEGV, is("harmless") ? SIG_DFL : report_and_abort, 0);
	}
	if (is("smash") || is("handler-smash"))
		smash();
	if (is("longjmp") || is("longjmp-smash"))
		jump_and_go_on(is("longjmp") ? request : smash);
	if (is("coroutines"))
		schedule();
	if (is("busy"))
		long_work();
	if (is("recursion"))
		recurse(0);
	if (is("reload"))
		reload(arguments[0]);
	if (is("jit"))
		generate();
	if (is("stop"))
		report_before_abort();
	if (is("drop") && (setgid(1000) || setuid(1000) || prctl(PR_SET_DUMPABLE, 1)))
		err(1, "cannot change the user");
	if (is("serve"))
		serve();
	request();
	return 1;
}
#endif
