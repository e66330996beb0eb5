// SPDX-License-Identifier: MIT
/* Unix sockets: publishing one, and passing descriptors over one. */
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/weftd.h"

#define STAGING_SUFFIX ".new"

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(WEFTD_NR_FDS * sizeof(int))];
};

static int stream_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Whether @path is a socket that nobody listens on, such as a killed weftd leaves behind. */
static bool is_stale(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat node;
	bool stale;
	int probe;

	if (lstat(path, &node) || !S_ISSOCK(node.st_mode))
		return false;
	probe = stream_socket();
	if (probe < 0)
		return false;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	stale = connect(probe, (struct sockaddr *)&address, sizeof(address)) &&
		errno == ECONNREFUSED;
	close(probe);
	return stale;
}

int weftd_listen(const char *path, struct stat *node)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t longest = sizeof(address.sun_path) - sizeof(STAGING_SUFFIX);
	const char *staging = address.sun_path;
	int fd, error = 0;

	if (strlen(path) > longest) {
		warnx("%s: a socket's path has at most %zu bytes", path, longest);
		return -ENAMETOOLONG;
	}
	snprintf(address.sun_path, sizeof(address.sun_path), "%s" STAGING_SUFFIX, path);
	if (is_stale(path))
		unlink(path);
	if (is_stale(staging))
		unlink(staging);

	/* bind() shows the name before listen() makes it work; link() replaces nothing. */
	fd = stream_socket();
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address))) {
		error = errno;
	} else {
		if (listen(fd, SOMAXCONN) || stat(staging, node) || link(staging, path))
			error = errno;
		unlink(staging);
	}
	if (!error)
		return fd;

	if (error == EEXIST)
		warnx("%s is in use, or is not a socket", path);
	else
		warnx("cannot listen on %s: %s", path, strerror(error));
	if (fd >= 0)
		close(fd);
	return -error;
}

void weftd_unlisten(const char *path, const struct stat *node)
{
	struct stat now;

	if (!lstat(path, &now) && now.st_dev == node->st_dev && now.st_ino == node->st_ino)
		unlink(path);
}

int weftd_send(int socket, const void *data, size_t size, const int *fds, size_t nr_fds)
{
	struct iovec part = { (void *)data, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union fd_space space = { .bytes = { 0 } };
	ssize_t sent;

	if (nr_fds) {
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(nr_fds * sizeof(int));
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(nr_fds * sizeof(int));
		memcpy(CMSG_DATA(&space.header), fds, nr_fds * sizeof(int));
	}
	sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
	if (sent < 0)
		return -errno;
	return (size_t)sent == size ? 0 : -EMSGSIZE;
}

int weftd_receive(int socket, void *data, size_t size, int fds[WEFTD_NR_FDS])
{
	struct iovec part = { data, size };
	union fd_space space;
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = CMSG_LEN(WEFTD_NR_FDS * sizeof(int)),
	};
	ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	size_t fd_bytes;

	if (got < 0)
		return -errno;
	if ((size_t)got != size)
		return -EPIPE;
	if (!CMSG_FIRSTHDR(&message))
		return 0;
	fd_bytes = space.header.cmsg_len - CMSG_LEN(0);
	memcpy(fds, CMSG_DATA(&space.header), fd_bytes);
	return (int)(fd_bytes / sizeof(int));
}
