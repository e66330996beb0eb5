// SPDX-License-Identifier: MIT
/* What root can do to the device, in the guest and on its host. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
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
	const char *folder = getenv("WEFT_HOST_FOLDER");
	char path[PATH_MAX], text[32] = "";
	FILE *answer;

	if (!folder)
		errx(EXIT_FAILURE, "this test needs tests/selftests/run on the host");
	snprintf(path, sizeof(path), "%s/answer", folder);
	dprintf(STDOUT_FILENO, "# host: %s %zu %u\n", verb, offset, value);

	answer = EVENTUALLY(!access(path, F_OK)) ? fopen(path, "r") : NULL;
	if (!answer)
		err(EXIT_FAILURE, "the host did not answer %s", verb);
	value = fgets(text, sizeof(text), answer) ? strtoul(text, NULL, 10) : 0;
	fclose(answer);
	unlink(path);
	return value;
}
