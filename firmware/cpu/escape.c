// SPDX-License-Identifier: MIT
/* Jumps out of a kernel's call that has been signalled too often. */
#include <errno.h>
#include <signal.h>

#include "cpu/escape.h"

/* Those sent to a thread that has no processor count as one, so a busy host abandons nothing. */
#define NUDGE SIGUSR1

static _Thread_local struct cpu_escape *_Atomic own;

static void on_nudge(int signal)
{
	struct cpu_escape *escape = own;

	if (escape && escape->inside && ++escape->nudges > escape->patience)
		siglongjmp(escape->exit, 1);
}

int weft_cpu_escape_enable(void)
{
	/* The signal is not blocked in its handler, so the jump has no mask to restore. */
	const struct sigaction action = { .sa_handler = on_nudge,
					  .sa_flags = SA_NODEFER | SA_RESTART };

	return sigaction(NUDGE, &action, NULL) ? -errno : 0;
}

static void adopt(struct cpu_escape *escape)
{
	sigset_t nudge;

	own = escape;
	escape->thread = pthread_self();
	sigemptyset(&nudge);
	sigaddset(&nudge, NUDGE);
	pthread_sigmask(SIG_UNBLOCK, &nudge, NULL);
}

bool weft_cpu_escape_run(struct cpu_escape *escape, void (*run)(struct cpu_call *call),
			 struct cpu_call *call)
{
	if (own != escape)
		adopt(escape);
	if (sigsetjmp(escape->exit, 0)) {
		escape->inside = false;
		return false;
	}
	atomic_store_explicit(&escape->nudges, 0, memory_order_relaxed);
	/* The handler, and whoever nudges, read all of the above once they see this. */
	atomic_store_explicit(&escape->inside, true, memory_order_release);
	run(call);
	atomic_store_explicit(&escape->inside, false, memory_order_release);
	return true;
}

void weft_cpu_escape_nudge(struct cpu_escape *escape, uint32_t patience)
{
	escape->patience = patience;
	if (escape->inside)
		pthread_kill(escape->thread, NUDGE);
}
