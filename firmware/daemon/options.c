// SPDX-License-Identifier: MIT
/* weftd's command line. */
#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/weftd.h"
#include "weft_link.h"

#define EXIT_USAGE 2
#define MIN_MEMORY (2ull * WEFT_LINK_HEAP_OFFSET)
#define MAX_VM_MEMORY (512ull << 30)
#define MIN_BUDGET (1ull << 20)
#define MAX_BUDGET WEFT_LOCAL_MAX_HEAP
#define MAX_THREADS 1024
#define MAX_VMS 1024
#define MIN_HANG_MS 500
#define MAX_POLL_US 10000

static const char usage[] =
	"Usage: weftd [OPTION]... [--local [TERM]...] [--socket PATH [TERM]...]...\n"
	"Serves a Weft device to this host, and to each virtual machine that connects to a PATH.\n"
	"\n"
	"  --local                attach to weft.ko, so that /dev/accel/accelN appears\n"
	"  --socket PATH          a socket for QEMU; it appears once weftd is ready\n"
	"\n"
	"Terms hold for the --local or --socket before them or, ahead of the first, for all:\n"
	"  --memory SIZE          shared memory for each VM: a power of two from 4M to 512G (4G);\n"
	"                         for all local tenants together (the host's RAM)\n"
	"  --engine-memory SIZE   GPU memory for each VM, or all local tenants (an equal part)\n"
	"  --private-memory SIZE  weftd's own memory for each VM or local tenant (1G)\n"
	"  --max-vms N            VMs on the socket at once (8)\n"
	"  --weight N             each VM's share of the engine, from 1 to 10000 (100)\n"
	"  --max-priority LEVEL   each VM's highest priority: low, normal or high (normal)\n"
	"\n"
	"Options:\n"
	"  --engine NAME          what computes: cpu, or hip for a GPU (cpu)\n"
	"  --threads N            most threads that compute at once (all that weftd may use)\n"
	"  --job-timeout-ms N     engine time after which a job fails (10000)\n"
	"  --hang-ms N            time after which a stopped or hung worker is replaced (3000)\n"
	"  --drain-ms N           time that jobs get to finish after SIGTERM (5000)\n"
	"  --poll-us N            time to poll for a busy client's next job before sleeping (200)\n"
	"  --user NAME            who the worker runs as, if weftd is root (nobody)\n"
	"  --help, --version\n"
	"\n"
	"Start QEMU with:\n"
	"  -chardev socket,path=PATH,id=weft -device ivshmem-doorbell,chardev=weft,vectors=1\n";

static const struct option known[] = {
	{ "local", no_argument, NULL, 'l' },
	{ "socket", required_argument, NULL, 's' },
	{ "memory", required_argument, NULL, 'm' },
	{ "engine-memory", required_argument, NULL, 'g' },
	{ "private-memory", required_argument, NULL, 'p' },
	{ "max-vms", required_argument, NULL, 'n' },
	{ "weight", required_argument, NULL, 'w' },
	{ "max-priority", required_argument, NULL, 'c' },
	{ "engine", required_argument, NULL, 'e' },
	{ "threads", required_argument, NULL, 't' },
	{ "job-timeout-ms", required_argument, NULL, 'j' },
	{ "hang-ms", required_argument, NULL, 'H' },
	{ "drain-ms", required_argument, NULL, 'd' },
	{ "poll-us", required_argument, NULL, 'P' },
	{ "user", required_argument, NULL, 'u' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static uint32_t parse_count(const char *option, uint32_t min, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(optarg, &end, 10);

	if (!isdigit((unsigned char)*optarg) || *end || value < min || value > max)
		errx(EXIT_USAGE, "--%s takes a number from %u to %u, not \"%s\"", option, min, max,
		     optarg);
	return (uint32_t)value;
}

static uint64_t parse_size(const char *option, uint64_t min)
{
	static const char units[] = "KMGT";
	char *end;
	unsigned long long value = strtoull(optarg, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	int shift = unit ? 10 * (int)(unit - units + 1) : 0;

	if (!isdigit((unsigned char)*optarg) || end[unit != NULL] || value > MAX_BUDGET >> shift ||
	    value << shift < min)
		errx(EXIT_USAGE, "--%s takes a size from %uM to 16T, not \"%s\"", option,
		     (unsigned int)(min >> 20), optarg);
	return value << shift;
}

static enum weft_fw_priority parse_priority(void)
{
	static const char *const names[] = { "low", "normal", "high" };

	for (int i = WEFT_FW_PRIORITY_LOW; i <= WEFT_FW_PRIORITY_HIGH; i++)
		if (!strcmp(optarg, names[i]))
			return i;
	errx(EXIT_USAGE, "--max-priority takes low, normal or high, not \"%s\"", optarg);
}

static bool parse_vm_term(struct weftd_port *port, int option, const char *name)
{
	if (option == 'n')
		port->max_links = parse_count(name, 1, MAX_VMS);
	else if (option == 'w')
		port->weight = parse_count(name, 1, WEFT_LINK_WEIGHT_MAX);
	else if (option == 'c')
		port->max_priority = parse_priority();
	else
		return false;
	return true;
}

static void parse_setting(struct weftd_options *options, struct weftd_port *port, int option,
			  const char *name)
{
	switch (option) {
	case 'm':
		port->memory = parse_size(name, MIN_MEMORY);
		break;
	case 'g':
		port->engine_memory = parse_size(name, MIN_BUDGET);
		break;
	case 'p':
		port->private_memory = parse_size(name, MIN_BUDGET);
		break;
	case 'e':
		options->engine = optarg;
		break;
	case 't':
		options->threads = parse_count(name, 1, MAX_THREADS);
		break;
	case 'j':
		options->job_timeout_ms = parse_count(name, 1, INT32_MAX);
		break;
	case 'H':
		options->hang_ms = parse_count(name, MIN_HANG_MS, INT32_MAX);
		break;
	case 'd':
		options->drain_ms = parse_count(name, 0, INT32_MAX);
		break;
	case 'P':
		options->poll_us = parse_count(name, 0, MAX_POLL_US);
		break;
	case 'u':
		options->user = optarg;
		break;
	case 'h':
		exit(fputs(usage, stdout) < 0 || fflush(stdout));
	case 'V':
		exit(printf("weftd %s, link version %u\n", WEFTD_RELEASE, WEFT_LINK_VERSION) < 0 ||
		     fflush(stdout));
	default:
		errx(EXIT_USAGE, "see weftd --help");
	}
}

static struct weftd_port *add_port(struct weftd_options *options, const struct weftd_port *common,
				   const char *socket)
{
	if (socket && !*socket)
		errx(EXIT_USAGE, "--socket needs a path");
	if (options->nr_ports == WEFTD_MAX_PORTS)
		errx(EXIT_USAGE, "there can be at most %u sockets", WEFTD_MAX_PORTS);
	for (uint32_t i = 0; i < options->nr_ports; i++)
		if (!socket && !options->ports[i].socket)
			errx(EXIT_USAGE, "--local is given twice");
	options->ports[options->nr_ports] = *common;
	options->ports[options->nr_ports].socket = socket;
	return &options->ports[options->nr_ports++];
}

static void finish_port(struct weftd_port *port)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	if (port->socket) {
		port->memory = port->memory ?: 4ull << 30;
		/* A PCI BAR's size is a power of two, and QEMU aborts on any other. */
		if (port->memory > MAX_VM_MEMORY || port->memory & (port->memory - 1))
			errx(EXIT_USAGE, "--memory for a VM is a power of two from 4M to 512G");
		return;
	}
	if (!port->memory)
		port->memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * page;
	if (port->memory > WEFT_LOCAL_MAX_HEAP)
		port->memory = WEFT_LOCAL_MAX_HEAP;
	port->memory = port->memory / page * page + WEFT_LINK_HEAP_OFFSET;
	port->max_links = 1;
	/* This share pays only for requests, and putting those off delays all local tenants. */
	port->weight = WEFT_LINK_WEIGHT_MAX;
}

static void find_user(struct weftd_options *options)
{
	const struct passwd *entry;

	if (!options->user && geteuid())
		return;
	options->user = options->user ?: "nobody";
	entry = getpwnam(options->user);
	if (!entry)
		errx(EXIT_FAILURE, "there is no user \"%s\" for the worker; see --user",
		     options->user);
	options->uid = entry->pw_uid;
	options->gid = entry->pw_gid;
	if (options->uid == geteuid())
		options->user = NULL;
	else if (geteuid())
		errx(EXIT_FAILURE, "only root can run the worker as another user");
}

void weftd_options_parse(struct weftd_options *options, int argc, char **argv)
{
	struct weftd_port common = {
		.max_links = 8,
		.weight = WEFT_LINK_WEIGHT_DEFAULT,
		.max_priority = WEFT_FW_PRIORITY_NORMAL,
		.private_memory = 1ull << 30,
	}, *port = &common;
	int option, index = 0;

	*options = (struct weftd_options){
		.engine = "cpu",
		.job_timeout_ms = WEFT_FW_JOB_TIMEOUT_MS,
		.hang_ms = 3000,
		.drain_ms = 5000,
		.poll_us = 200,
	};
	while ((option = getopt_long(argc, argv, "h", known, &index)) != -1) {
		if (option == 'l' || option == 's')
			port = add_port(options, &common, option == 's' ? optarg : NULL);
		else if (!parse_vm_term(port, option, known[index].name))
			parse_setting(options, port, option, known[index].name);
		else if (port != &common && !port->socket)
			errx(EXIT_USAGE, "--%s is for VMs, so it cannot follow --local",
			     known[index].name);
	}
	if (optind < argc)
		errx(EXIT_USAGE, "unexpected argument \"%s\"; see weftd --help", argv[optind]);
	if (!options->nr_ports)
		errx(EXIT_USAGE, "--local or --socket PATH is required; see weftd --help");
	for (uint32_t i = 0; i < options->nr_ports; i++)
		finish_port(&options->ports[i]);
	find_user(options);
}
