// SPDX-License-Identifier: MIT
/* Chooses a benchmark of sharing, and holds what they have in common. */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "bench.h"

#define IDLE_S 3
#define SETTLE_S 1

/* Each operand is a single row, read again and again, so that any depth fits in the slot. */
void load_encode(const struct load *load, struct encoder *encoder)
{
	struct weft_cmd_view views[5] = {
		DENSE(0, 0, WEFT_CMD_F32, load->m, load->n),
		DENSE(0, LOAD_BYTES / 2, WEFT_CMD_F32, load->m, load->k),
		DENSE(0, LOAD_BYTES / 2, WEFT_CMD_F32, load->k, load->n),
	};
	const struct weft_cmd_matmul params = { 0 };

	views[1].strides[0] = views[2].strides[0] = 0;
	encoder_init(encoder, 1);
	for (uint32_t i = 0; i < load->repeats; i++)
		encode(encoder, &(struct encode_command){ WEFT_KERNEL_MATMUL, .nr_views = 5,
							  .views = views, .params = &params,
							  .params_size = sizeof(params) });
}

uint32_t engine_threads(void)
{
	cpu_set_t cpus;

	REQUIRE(!sched_getaffinity(0, sizeof(cpus), &cpus));
	return CPU_COUNT(&cpus) > 1 ? CPU_COUNT(&cpus) - 1 : 1;
}

void server_start(struct server *server)
{
	char threads[16];

	REQUIRE(mkdtemp(strcpy(server->folder, "/tmp/weft-bench-XXXXXX")));
	snprintf(server->socket, sizeof(server->socket), "%s/socket", server->folder);
	snprintf(threads, sizeof(threads), "%u", engine_threads());
	server->pid = WEFTD(NULL, "--socket", server->socket, "--memory=32M", "--max-priority=high",
			    "--drain-ms=0", "--threads", threads);
	while (access(server->socket, F_OK)) {
		REQUIRE(!waitpid(server->pid, NULL, WNOHANG));
		usleep(1000);
	}
}

void server_stop(struct server *server)
{
	kill(server->pid, SIGTERM);
	REQUIRE(!exit_status(server->pid) && !rmdir(server->folder));
}

void server_connect(const struct server *server, struct guest *vm)
{
	REQUIRE(guest_connect(vm, server->socket));
	REQUIRE(!MAP(vm, LOAD_BUFFER, 0, FREE_ADDRESS, LOAD_BYTES));
}

void bench_idle(void)
{
	struct server server;
	struct guest vm;
	long count;

	server_start(&server);
	server_connect(&server, &vm);
	REQUIRE(guest_computes(&vm));
	sleep(SETTLE_S);
	count = -(count_switches(server.pid) + count_switches(worker_of(server.pid)));
	sleep(IDLE_S);
	count += count_switches(server.pid) + count_switches(worker_of(server.pid));
	printf("  weftd with a VM: %ld wake-ups in %u s (none: %s)\n", count, IDLE_S,
	       verdict(!count));
	server_stop(&server);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc == 2 && !strcmp(argv[1], "shares"))
		bench_shares();
	else if (argc == 3 && !strcmp(argv[1], "priority"))
		bench_priority(argv[2]);
	else if (argc == 2 && !strcmp(argv[1], "idle"))
		bench_idle();
	else
		errx(2, "usage: %s shares | priority MODEL | idle", argv[0]);
	return 0;
}
