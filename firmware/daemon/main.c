// SPDX-License-Identifier: MIT
/* weftd's command line. */
#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/weftd.h"
#include "weft_fw.h"
#include "weft_link.h"

#define EXIT_USAGE 2
#define MIN_MEMORY (2ull * WEFT_LINK_HEAP_OFFSET)
#define MAX_MEMORY (512ull << 30)
#define DEFAULT_MEMORY (4ull << 30)
#define MAX_THREADS 1024

static const char usage[] =
	"Usage: weftd --socket PATH [OPTION]...\n"
	"Serves a Weft device to each virtual machine that connects to PATH.\n"
	"\n"
	"  --socket PATH       the socket for QEMU; it appears once weftd is ready\n"
	"  --memory SIZE       shared memory per VM: a power of two from 4M to 512G (4G)\n"
	"  --engine NAME       what computes: cpu, or hip for a GPU (cpu)\n"
	"  --threads N         most threads that compute at once (all that weftd may use)\n"
	"  --job-timeout-ms N  engine time after which a job fails (10000)\n"
	"  --help, --version\n"
	"\n"
	"Start QEMU with:\n"
	"  -chardev socket,path=PATH,id=weft -device ivshmem-doorbell,chardev=weft,vectors=1\n";

static uint32_t parse_count(const char *option, const char *text, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !value || value > max)
		errx(EXIT_USAGE, "%s takes a number from 1 to %u, not \"%s\"", option, max, text);
	return (uint32_t)value;
}

/* A PCI BAR's size is a power of two, and QEMU aborts on any other. */
static uint64_t parse_memory(const char *text)
{
	static const char units[] = "KMG";
	char *end;
	unsigned long long value = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

	if (unit && value <= UINT32_MAX) {
		value <<= 10 * (unit - units + 1);
		end++;
	}
	if (!isdigit((unsigned char)*text) || *end || value < MIN_MEMORY || value > MAX_MEMORY ||
	    value & (value - 1))
		errx(EXIT_USAGE, "--memory takes a power of two from 4M to 512G, not \"%s\"", text);
	return value;
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "memory", required_argument, NULL, 'm' },
		{ "engine", required_argument, NULL, 'e' },
		{ "threads", required_argument, NULL, 't' },
		{ "job-timeout-ms", required_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct weftd_options options = {
		.memory = DEFAULT_MEMORY,
		.job_timeout_ms = WEFT_FW_JOB_TIMEOUT_MS,
	};
	int option;

	while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
		switch (option) {
		case 's':
			options.socket = optarg;
			break;
		case 'm':
			options.memory = parse_memory(optarg);
			break;
		case 'e':
			options.engine = optarg;
			break;
		case 't':
			options.threads = parse_count("--threads", optarg, MAX_THREADS);
			break;
		case 'j':
			options.job_timeout_ms = parse_count("--job-timeout-ms", optarg, INT32_MAX);
			break;
		case 'h':
			return fputs(usage, stdout) < 0 || fflush(stdout);
		case 'V':
			return puts("weftd " WEFTD_RELEASE) < 0 || fflush(stdout);
		default:
			errx(EXIT_USAGE, "see weftd --help");
		}
	}
	if (optind < argc)
		errx(EXIT_USAGE, "unexpected argument \"%s\"; see weftd --help", argv[optind]);
	if (!options.socket || !*options.socket)
		errx(EXIT_USAGE, "--socket PATH is required; see weftd --help");
	return weftd_supervise(&options);
}
