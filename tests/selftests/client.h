/* SPDX-License-Identifier: MIT */
/*
 * A small client of the driver, on bare ioctls.
 *
 * call(), buffer_close(), poll_job() and the try_ functions give 0 or a negative errno. The others
 * end the test if they fail.
 */
#ifndef WEFT_SELFTEST_CLIENT_H
#define WEFT_SELFTEST_CLIENT_H

#include <stdbool.h>
#include <stdint.h>

#include "weft_accel.h"
#include "weft_link.h"

#define DEVICE_NODE "/dev/accel/accel0"
#define CONTROL_NODE "/dev/" WEFT_CONTROL_NAME
/* Elements in the tensors of the programs below. */
#define COUNT 16
#define UNKNOWN_ID 12345

struct buffer {
	uint32_t handle;
	uint64_t size;
	int32_t *data;
};

/**
 * struct client - an open device with one of everything
 * @fd: the file
 * @context: a context
 * @queue: a queue in it
 * @buffer: a mapped page
 * @region: all of @buffer, writable
 * @increment: a program that adds 1 to the first COUNT integers of its one slot
 * @bad_index: a program whose second command fails on index 99, in a zeroed slot of a page
 * @endless: a program that runs for hours in one slot, writing its first integer
 */
struct client {
	int fd;
	uint32_t context;
	uint32_t queue;
	struct buffer buffer;
	struct drm_weft_region region;
	uint32_t increment;
	uint32_t bad_index;
	uint32_t endless;
};

/* Ends the test if @err is a negative errno. */
void must(int err, const char *what);
int call(int fd, unsigned long request, void *args);
/* Calls DRM_IOCTL_WEFT_@name with a struct drm_weft_@type that has the given initialisers. */
#define CALL(fd, name, type, ...) \
	call(fd, DRM_IOCTL_WEFT_##name, &(struct drm_weft_##type){ __VA_ARGS__ })

/* Waits, for up to 20 s, until something that the driver does in its own time has happened. */
#define EVENTUALLY(condition)                                              \
	({                                                                 \
		bool met_;                                                 \
                                                                           \
		for (int n_ = 0; !(met_ = (condition)) && n_ < 2000; n_++) \
			usleep(10000);                                     \
		met_;                                                      \
	})

int device_open(void);
struct drm_weft_device_info device_info(int fd);
struct drm_weft_limits device_limits(int fd);
struct drm_weft_tenant_info tenant_info(int fd);
bool is_local(int fd);

void client_open(struct client *client);
/* The same on a file that is already open, which it takes over. */
void client_adopt(struct client *client, int fd);
void client_close(struct client *client);

uint32_t buffer_create(int fd, uint64_t size);
uint64_t buffer_offset(int fd, uint32_t handle);
struct buffer buffer_create_mapped(int fd, uint64_t size);
uint32_t buffer_pin(int fd, const void *data, uint64_t size, uint32_t flags);
struct drm_weft_buffer_info buffer_info(int fd, uint32_t handle);
int buffer_export(int fd, uint32_t handle, uint32_t flags);
uint32_t buffer_import(int fd, int dma_buf);
int try_import(int fd, int dma_buf);
/* Maps and unmaps. */
int try_map(int fd, uint64_t size, int protection, int flags, uint64_t offset);
int buffer_close(int fd, uint32_t handle);
void buffer_free(int fd, struct buffer *buffer);

uint32_t program_create(int fd, const void *code, uint64_t size);
uint32_t context_create(int fd);
uint32_t queue_create(int fd, uint32_t context);

/* A job that runs @program on the client's buffer. */
struct drm_weft_job job_of(struct client *client, uint32_t program);
/* Returns the first job's sequence number. */
uint64_t submit(int fd, uint32_t queue, const struct drm_weft_job *jobs, uint32_t count);
uint64_t submit_one(struct client *client, uint32_t queue, uint32_t program);
/* Endless jobs, enough to outlast a stall of the guest though each times out. Returns the last. */
uint64_t keep_busy(struct client *client);
int try_submit(struct client *client, const struct drm_weft_job *job);
struct drm_weft_wait wait_status(int fd, uint32_t queue, uint64_t seq, uint32_t flags);
/* Returns an enum weft_fault_code. */
uint32_t wait_fault(int fd, uint32_t queue, uint64_t seq);
/* Runs @program on the client's queue, and returns the same. */
uint32_t run_one(struct client *client, uint32_t program);
int poll_job(int fd, uint32_t queue, uint64_t seq);
/* Returns a sync_file. */
int job_export(int fd, uint32_t queue, uint64_t seq);

uint32_t syncobj_create(int fd);
int syncobj_export(int fd, uint32_t syncobj);
uint32_t syncobj_import(int fd, int sync_file);
/* Submits @job to @queue, and returns a sync_file of its fence. */
int submit_exported(int fd, uint32_t queue, struct drm_weft_job job);
/* 0 if the fence has not signalled, 1 if it succeeded, or its error. */
int sync_file_status(int sync_file);
int sync_file_wait(int sync_file);

#endif
