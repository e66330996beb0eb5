// SPDX-License-Identifier: MIT
/*
 * Runs a block's threads as fibers.
 *
 * Lanes take turns between shuffles, and a warp runs on alone until it reaches a barrier, so a
 * missing barrier gives a wrong result. The switch is bare: ucontext makes a system call each time.
 */
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "double.h"

#define MAX_THREADS 1024
#define MAX_WARP 64
#define STACK_SIZE (256u << 10)
#define GUARD_SIZE (64u << 10)

/* Saves the registers that a call preserves and the stack pointer, and loads another fiber's. */
void double_switch(void **save, void *load);

#if defined(__x86_64__)
#define SAVED_WORDS 8 /* six registers, the return address, and one to align the stack */
#define RETURN_WORD 6
__asm__(".pushsection .text\n"
	"double_switch:\n"
	"	push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"	mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"	ret\n"
	".popsection");
#elif defined(__aarch64__)
#define SAVED_WORDS 20
#define RETURN_WORD 11
__asm__(".pushsection .text\n"
	".balign 4\n"
	"double_switch:\n"
	"	stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
	"	stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
	"	stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]\n"
	"	stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
	"	mov x2, sp; str x2, [x0]; mov sp, x1\n"
	"	ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
	"	ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]\n"
	"	ldp x25, x26, [sp, 48]; ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]\n"
	"	ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x19, x20, [sp], 160\n"
	"	ret\n"
	".popsection");
#else
#error "the double has no stack switch for this architecture"
#endif

enum stop {
	STARTING,
	AT_SHUFFLE,
	AT_BARRIER,
	RETURNED
};

struct fiber {
	void *pointer;
	const void *stack;
	size_t stack_size;
	enum stop stop;
	uint32_t nr_shuffles;
};

struct double_place double_place;

/* In the order that they run, which is not always that of their threads. */
static struct fiber fibers[MAX_THREADS];
static struct fiber host, *running = &host, *previous;
static struct {
	const struct double_kernel *kernel;
	const void *args;
	bool backwards;
	/* Two sets, since a lane offers its next value before later lanes have read its last. */
	uint32_t offers[2][MAX_WARP];
} block;

/* Tells AddressSanitizer that a switch has ended, and learns where the host's stack is. */
static void arrive(void *fake_stack)
{
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_finish_switch_fiber(fake_stack, &previous->stack, &previous->stack_size);
#endif
}

static void switch_to(struct fiber *next)
{
	uint32_t turn = next == &host ? 0 : (uint32_t)(next - fibers);
	void *fake_stack = NULL;

	previous = running;
	running = next;
	double_place.thread = block.backwards ? double_place.threads - 1 - turn : turn;
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_start_switch_fiber(&fake_stack, next->stack, next->stack_size);
#endif
	double_switch(&previous->pointer, next->pointer);
	arrive(fake_stack);
}

/* The first lane of the next warp that has not returned, going round, or else the host. */
static struct fiber *next_warp(uint32_t first)
{
	for (uint32_t i = 0; i < double_place.threads; i += double_place.warp_size) {
		struct fiber *fiber = &fibers[(first + i) % double_place.threads];

		if (fiber->stop != RETURNED)
			return fiber;
	}
	return &host;
}

static void stop_at(enum stop stop)
{
	uint32_t warp = double_place.warp_size, turn = (uint32_t)(running - fibers);

	running->stop = stop;
	if (turn & (warp - 1) && running[-1].stop != stop)
		double_abort("the lanes of a warp part ways at a shuffle or a barrier");
	if (++turn & (warp - 1))
		switch_to(&fibers[turn]);
	else
		switch_to(stop == AT_SHUFFLE ? &fibers[turn - warp] : next_warp(turn));
}

void double_barrier(void)
{
	stop_at(AT_BARRIER);
}

uint32_t double_shuffle_xor(uint32_t value, uint32_t mask)
{
	uint32_t lane = double_place.thread & (double_place.warp_size - 1);
	uint32_t *offers = block.offers[running->nr_shuffles++ % 2];

	if (mask >= double_place.warp_size)
		double_abort("a shuffle by %u leaves its warp", mask);
	offers[lane] = value;
	stop_at(AT_SHUFFLE);
	return offers[lane ^ mask];
}

static void serve(void)
{
	arrive(NULL);
	for (;;) {
		block.kernel->body(block.args);
		stop_at(RETURNED);
	}
}

static void make_fiber(struct fiber *fiber)
{
	char *stack = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	void **saved;

	if (stack == MAP_FAILED || mprotect(stack, GUARD_SIZE, PROT_NONE))
		double_abort("cannot map a stack");
	/* Staggered, or every fiber's frames would compete for the same few sets of the cache. */
	saved = (void **)(stack + GUARD_SIZE + STACK_SIZE) - (fiber - fibers) % 128 * 40;
	saved -= SAVED_WORDS;
	saved[RETURN_WORD] = (void *)serve;
	*fiber = (struct fiber){ saved, stack + GUARD_SIZE, STACK_SIZE };
}

void double_run_block(hipFunction_t function, const void *args, uint32_t index, uint32_t threads,
		      bool backwards)
{
	for (uint32_t i = 0; i < threads; i++) {
		if (!fibers[i].stack)
			make_fiber(&fibers[i]);
		fibers[i].stop = STARTING;
		fibers[i].nr_shuffles = 0;
	}
	block.kernel = function->kernel;
	block.args = args;
	block.backwards = backwards;
	double_place.threads = threads;
	double_place.block = index;
	double_place.warp_size = function->warp_size;
	switch_to(fibers);
}
