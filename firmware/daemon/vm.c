// SPDX-License-Identifier: MIT
/* The server side of QEMU's ivshmem protocol (docs/specs/ivshmem-spec), for one VM. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/supervisor.h"

#define IVSHMEM_VERSION 0
#define IVSHMEM_MEMORY (-1)

static int create_fds(int *fds, uint64_t memory)
{
	/* The driver knows us from other ivshmem devices by these, so they precede QEMU. */
	const struct weft_link_firmware identity = {
		.magic = WEFT_LINK_MAGIC,
		.version = WEFT_LINK_VERSION,
		.peer = WEFTD_PEER,
	};
	int fd = memfd_create("weft-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* Sealed, since a QEMU that shrank the file would kill the worker with SIGBUS. */
	fds[WEFTD_FD_MEMORY] = fd;
	if (fd < 0 || ftruncate(fd, (off_t)memory) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    pwrite(fd, &identity, sizeof(identity), 0) < 0)
		return -errno;
	for (int i = WEFTD_FD_DOORBELL; i <= WEFTD_FD_INTERRUPT; i++) {
		fds[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (fds[i] < 0)
			return -errno;
	}
	return 0;
}

/* Five short messages always fit in a new socket, so a client that never reads cannot block us. */
static int greet(const struct weftd_peer *vm)
{
	const struct {
		int64_t number;
		const int *fd;
	} messages[] = {
		{ IVSHMEM_VERSION },
		{ WEFTD_GUEST_PEER },
		{ IVSHMEM_MEMORY, &vm->fds[WEFTD_FD_MEMORY] },
		{ WEFTD_PEER, &vm->fds[WEFTD_FD_DOORBELL] },
		{ WEFTD_GUEST_PEER, &vm->fds[WEFTD_FD_INTERRUPT] },
	};
	int err = 0;

	for (size_t i = 0; i < sizeof(messages) / sizeof(messages[0]) && !err; i++) {
		uint64_t number = htole64((uint64_t)messages[i].number);

		err = weftd_send(vm->socket, &number, sizeof(number), messages[i].fd,
				 messages[i].fd != NULL);
	}
	return err;
}

int weftd_vm_open(struct weftd_peer *vm, uint64_t memory)
{
	return create_fds(vm->fds, memory) ?: greet(vm);
}

/* QEMU takes a bare hang-up for a short read, and tries again for ever. A bad version stops it. */
void weftd_vm_refuse(int socket)
{
	const uint64_t version = UINT64_MAX;

	weftd_send(socket, &version, sizeof(version), NULL, 0);
	close(socket);
}
