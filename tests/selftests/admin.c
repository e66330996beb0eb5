// SPDX-License-Identifier: MIT
/* What root can do to the device, in the guest and on its host. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "admin.h"
#include "client.h"

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(EXIT_FAILURE, "%s", path);
	close(fd);
}

void tell_driver(const char *driver, const char *file, const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", driver, file);
	write_file(path, name);
}

void find_pci_address(char address[static 32])
{
	glob_t found;

	if (glob(DRIVER "/*:*", 0, NULL, &found))
		errx(EXIT_FAILURE, "the driver has no device");
	snprintf(address, 32, "%s", basename(found.gl_pathv[0]));
	globfree(&found);
}

uint32_t host(const char *verb, size_t offset, uint32_t value)
{
	/* Opened both ways, a FIFO neither waits for the other end nor ends with it. */
	int requests = open("/dev/control/requests", O_RDWR | O_CLOEXEC);
	int answers = open("/dev/control/answers", O_RDWR | O_CLOEXEC);
	char text[32] = "";

	if (requests < 0 || answers < 0)
		err(EXIT_FAILURE, "this test needs root in a guest of tests/vm/run");
	if (dprintf(requests, "%s %zu %u\n", verb, offset, value) < 0 ||
	    TEMP_FAILURE_RETRY(read(answers, text, sizeof(text) - 1)) <= 0)
		err(EXIT_FAILURE, "ask for %s", verb);
	close(requests);
	close(answers);
	return strtoul(text, NULL, 10);
}
