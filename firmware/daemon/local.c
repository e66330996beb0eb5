// SPDX-License-Identifier: MIT
/* The supervisor's end of the local link: the driver's control node, and the link file. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/supervisor.h"

#define CONTROL_PATH "/dev/" WEFT_CONTROL_NAME

static void explain(int error, uint32_t version)
{
	if (error == EPROTO)
		warnx("the driver speaks link version %u, and weftd %s speaks %u", version,
		      WEFTD_RELEASE, WEFT_LINK_VERSION);
	else if (error == ENOENT || error == ENODEV)
		warnx("there is no " CONTROL_PATH ": is weft.ko loaded?");
	else if (error == EPERM || error == EACCES)
		warnx("--local needs CAP_SYS_ADMIN and access to " CONTROL_PATH);
	else
		warnx("cannot attach to " CONTROL_PATH ": %s", strerror(error));
}

int weftd_local_open(struct weftd_peer *peer, uint64_t memory)
{
	struct weft_control_attach attach = {
		.version = WEFT_LINK_VERSION,
		.heap_size = memory - WEFT_LINK_HEAP_OFFSET,
		.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	int control = attach.doorbell < 0 ? -1 : open(CONTROL_PATH, O_RDWR | O_CLOEXEC);
	int error = 0;

	peer->fds[WEFTD_FD_DOORBELL] = attach.doorbell;
	if (control < 0 || TEMP_FAILURE_RETRY(ioctl(control, WEFT_CONTROL_ATTACH, &attach))) {
		error = errno;
	} else {
		peer->fds[WEFTD_FD_MEMORY] = attach.fd;
		peer->fds[WEFTD_FD_INTERRUPT] = fcntl(attach.fd, F_DUPFD_CLOEXEC, 0);
		error = peer->fds[WEFTD_FD_INTERRUPT] < 0 ? errno : 0;
	}
	if (control >= 0)
		close(control);
	if (error)
		explain(error, attach.version);
	return -error;
}

int weftd_local_register(const struct weftd_peer *peer)
{
	struct weft_local_register device = { 0 };

	if (TEMP_FAILURE_RETRY(ioctl(peer->fds[WEFTD_FD_MEMORY], WEFT_LOCAL_REGISTER, &device))) {
		warn("the driver cannot make a device");
		return -EIO;
	}
	warnx("serving /dev/accel/accel%u", device.minor);
	return 0;
}

uint32_t weftd_local_generation(const struct weftd_peer *peer)
{
	const struct weft_link_control *control = mmap(NULL, WEFT_LINK_HEAP_OFFSET, PROT_READ,
						       MAP_SHARED, peer->fds[WEFTD_FD_MEMORY], 0);
	uint32_t generation;

	if (control == MAP_FAILED)
		return 0;
	generation = __atomic_load_n(&control->firmware.generation, __ATOMIC_ACQUIRE);
	munmap((void *)control, WEFT_LINK_HEAP_OFFSET);
	return generation;
}

uint32_t weftd_local_lost(const struct weftd_peer *peer)
{
	struct weft_local_event event;

	if (read(peer->fds[WEFTD_FD_MEMORY], &event, sizeof(event)) != sizeof(event))
		return 0;
	return event.generation;
}
