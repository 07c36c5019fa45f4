// SPDX-License-Identifier: GPL-2.0
/*
 * libdw follows the tables of each program. It is started afresh where those cannot help: at
 * an address that has no code, and under a signal, which may have interrupted just that.
 */
#include "code/unwind.h"

#define FRAMES_MAX	BIT_ULL(20)
#define SP_32		4
#define SP_64		7
#define NR_REGISTERS_64	17

/* In the order of DWARF, so that the last is the instruction pointer */
struct registers {
	__u64 values[PERFBUF_REGISTERS_MAX];
	size_t nr;
};

struct unwinder {
	struct process_code *code;
	const struct perfbuf_process *process;
	Dwfl *session;
	int sp;				/* its number */

	struct stack *stack;
	struct registers start;		/* of this run of libdw, and then of the next */
	bool start_is_exact, is_first, again, guessing;
};

static __u64 *ip_of(struct registers *registers)
{
	return &registers->values[registers->nr - 1];
}

static pid_t no_next_thread(Dwfl *session, void *unwinder, void **thread)
{
	return 0;
}

static bool get_thread(Dwfl *session, pid_t tid, void *unwinder, void **thread)
{
	*thread = unwinder;
	return true;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *data)
{
	const struct unwinder *u = data;

	*word = 0;
	return !perfbuf_process_read(u->process, word, address, u->process->word_size);
}

/* libdw takes the first frame to be exact. */
static bool set_registers(Dwfl_Thread *thread, void *data)
{
	const struct unwinder *u = data;
	struct registers start = u->start;

	*ip_of(&start) -= !u->start_is_exact;
	LOADED(dwfl_thread_state_register_pc)(thread, *ip_of(&start));
	return LOADED(dwfl_thread_state_registers)(thread, 0, start.nr, (void *)start.values);
}

static void add_programs(struct unwinder *u)
{
	const struct region *regions = u->code->regions, *end = regions + u->code->nr_regions;

	for (const struct region *each = regions, *last; each < end; each = last + 1) {
		for (last = each; each->binary && last + 1 < end && last[1].binary == each->binary;)
			last++;
		if (each->program)
			debug_add(u->session, program_image(each->program),
				  each->binary ? each->binary->start : each->map->start,
				  last->map->end);
	}
}

struct unwinder *unwinder_new(struct process_code *code)
{
	static const Dwfl_Thread_Callbacks callbacks = {
		no_next_thread, get_thread, read_word, set_registers
	};
	const struct perfbuf_process *process = code->binaries.process;
	struct unwinder *u;

	if (!code->nr_regions || !process->nr_threads || !process->threads[0]->nr_registers)
		return NULL;
	u = xcalloc(1, sizeof(*u));
	*u = (struct unwinder){
		code, process, debug_begin(code->binaries.symfs),
		process->word_size == 8 ? SP_64 : SP_32
	};
	if (u->session) {
		add_programs(u);
		if (LOADED(dwfl_attach_state)(u->session, NULL, 1, &callbacks, u))
			return u;
	}
	unwinder_free(u);
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (unwinder)
		debug_end(unwinder->session);
	free(unwinder);
}

/* The code that a handler returns to: mov $15, %rax; syscall */
static bool ends_handler(const struct unwinder *u, __u64 address)
{
	static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
	char code[sizeof(sigreturn) - 1];

	return u->sp == SP_64 && process_code_read(u->code, code, address, sizeof(code)) &&
	       !memcmp(code, sigreturn, sizeof(code));
}

/* From the struct ucontext of x86-64 at @address */
static bool read_context(const struct unwinder *u, __u64 address, struct registers *registers)
{
	static const __u8 places[NR_REGISTERS_64] = {
		13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16
	};
	struct {
		__u64 flags, link, stack[3], registers[NR_REGISTERS_64];
	} context;

	if (u->sp != SP_64 || perfbuf_process_read(u->process, &context, address, sizeof(context)))
		return false;
	registers->nr = NR_REGISTERS_64;
	for (size_t i = 0; i < NR_REGISTERS_64; i++)
		registers->values[i] = context.registers[places[i]];
	return true;
}

bool signal_interrupted(const struct unwinder *unwinder, __u64 frame, __u64 *ip)
{
	struct registers registers;

	if (!read_context(unwinder, frame + sizeof(__u64), &registers))
		return false;
	*ip = *ip_of(&registers);
	return true;
}

static struct stack_frame *add_frame(struct unwinder *u, __u64 ip, __u64 sp, bool exact)
{
	struct stack_frame *frame = append(u->stack->frames, u->stack->nr);

	*frame = (struct stack_frame){
		.place.address = ip, .sp = sp, .exact = exact, .is_signal = ends_handler(u, ip),
		.guessed = u->guessing,
	};
	frame->place.address = frame_instruction(frame);
	process_code_name(u->code, &frame->place);
	frame->place.offset += ip - frame->place.address;
	frame->place.address = ip;
	return frame;
}

/* The row of the tables for @address, which the caller frees; or NULL */
static Dwarf_Frame *find_rules(const struct unwinder *u, __u64 address)
{
	Dwfl_Module *module = LOADED(dwfl_addrmodule)(u->session, address);
	Dwarf_Frame *rules = NULL;
	Dwarf_Addr bias;
	Dwarf_CFI *table;

	table = LOADED(dwfl_module_eh_cfi)(module, &bias);
	if (table && !LOADED(dwarf_cfi_addrframe)(table, address - bias, &rules))
		return rules;
	table = LOADED(dwfl_module_dwarf_cfi)(module, &bias);
	return table && !LOADED(dwarf_cfi_addrframe)(table, address - bias, &rules) ? rules : NULL;
}

/* Those of coroutines and of goroutines have tables as if they had a caller. */
static bool starts_stack(const struct stack_frame *frame, Dwarf_Frame *rules)
{
	static const char * const starts[] = {
		"_start", "runtime.goexit", "runtime.goexit.abi0", "runtime.mstart.abi0"
	};
	Dwarf_Op room[3], *operations;
	size_t nr;

	for (size_t i = 0; frame->place.symbol && i < ARRAY_SIZE(starts); i++)
		if (!strcmp(frame->place.symbol->name, starts[i]))
			return true;
	return rules &&
	       !LOADED(dwarf_frame_register)(rules,
					     LOADED(dwarf_frame_info)(rules, NULL, NULL, NULL),
					     room, &operations, &nr) && !nr && operations == room;
}

static int start_again(struct unwinder *u)
{
	u->again = true;
	u->start_is_exact = true;
	return DWARF_CB_ABORT;
}

static int take_frame(Dwfl_Frame *state, void *data)
{
	struct unwinder *u = data;
	bool is_first = u->is_first, exact;
	const struct stack_frame *last = is_first ? NULL : &u->stack->frames[u->stack->nr - 1];
	struct stack_frame *frame;
	Dwarf_Word ip, sp = 0;

	Dwarf_Frame *rules __free(free) = NULL;

	u->is_first = false;
	LOADED(dwfl_frame_reg)(state, u->sp, &sp);
	if (u->stack->nr == FRAMES_MAX || !LOADED(dwfl_frame_pc)(state, &ip, &exact))
		return DWARF_CB_ABORT;
	if (is_first) {
		ip = *ip_of(&u->start);
		exact = u->start_is_exact;
	} else if (!process_code_at(u->code, ip) || (sp <= last->sp && !exact)) {
		return DWARF_CB_ABORT;
	} else if (is_go_fault(last)) {
		for (size_t i = 0; i < u->start.nr; i++)
			LOADED(dwfl_frame_reg)(state, i, (void *)&u->start.values[i]);
		*ip_of(&u->start) = ip;
		return start_again(u);
	}

	frame = add_frame(u, ip, sp, exact);
	if (frame->is_signal)
		return read_context(u, sp, &u->start) ? start_again(u) : DWARF_CB_ABORT;
	rules = find_rules(u, frame_instruction(frame));
	u->guessing |= !rules;
	u->stack->complete = starts_stack(frame, rules);
	return u->stack->complete ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* A call through a bad pointer has pushed its return address, and nothing else has happened. */
static bool undo_call(struct unwinder *u)
{
	__u64 *sp = &u->start.values[u->sp], *ip = ip_of(&u->start);

	add_frame(u, *ip, *sp, true)->has_no_code = true;
	if (!read_word(u->session, *sp, (void *)ip, u) || !process_code_at(u->code, *ip))
		return false;
	*sp += u->process->word_size;
	u->start_is_exact = false;
	return true;
}

static void unwind(struct unwinder *u, struct stack *stack)
{
	u->stack = stack;
	u->guessing = false;
	stack->complete = false;
	for (start_again(u); u->again && stack->nr < FRAMES_MAX;) {
		u->again = false;
		u->is_first = true;
		if (process_code_at(u->code, *ip_of(&u->start)) || undo_call(u))
			LOADED(dwfl_getthread_frames)(u->session, 1, take_frame, u);
	}
}

void unwind_thread(struct unwinder *unwinder, const struct perfbuf_thread *thread,
		   struct stack *stack)
{
	memcpy(unwinder->start.values, thread->registers, sizeof(thread->registers));
	unwinder->start.nr = thread->nr_registers;
	if (thread->nr_registers)
		unwind(unwinder, stack);
}

void unwind_signal(struct unwinder *unwinder, __u64 frame, struct stack *stack)
{
	__u64 context = frame + sizeof(__u64);

	if (!read_context(unwinder, context, &unwinder->start))
		return;
	*append(stack->frames, stack->nr) = (struct stack_frame){
		.sp = context, .is_signal = true
	};
	unwind(unwinder, stack);
}
