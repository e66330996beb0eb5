/* SPDX-License-Identifier: MIT */
/* A mock of QEMU and a guest's driver, for a weftd of the caller's own. A failure aborts. */
#ifndef WEFT_TEST_GUEST_H
#define WEFT_TEST_GUEST_H

#include <stdbool.h>

#include "process.h"
#include "support/encode.h"
#include "weft_link.h"

#define PAGE WEFT_LINK_PAGE_SIZE
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* What guest_start() makes, along with queue 0: two buffers of a page, and two programs. */
enum {
	CODE_BUFFER,
	DATA_BUFFER
};
enum {
	QUICK, /* copies word 1 of the data to word 0 */
	ENDLESS
};
#define DATA_ADDRESS (WEFT_LINK_HEAP_OFFSET + PAGE)
#define FREE_ADDRESS (DATA_ADDRESS + PAGE)

struct guest {
	int socket, memory, doorbell, interrupt;
	uint64_t size;
	struct weft_link_control *control;
	uint32_t *data;
	uint32_t generation, tail, head;
	uint64_t cookie;
};

/* Connects and starts a generation. Returns false if weftd turns the VM away. */
bool guest_connect(struct guest *guest, const char *path);
void guest_disconnect(struct guest *guest);
void guest_wait_for_generation(struct guest *guest);
void guest_wait_for_beats(struct guest *guest, int count);
/* Starts the generation that was announced, as a driver of link version @version. */
void guest_start_bare(struct guest *guest, uint32_t version, uint32_t flags);
void guest_start(struct guest *guest, uint32_t flags);
void guest_stop(struct guest *guest);

void guest_put(struct guest *guest, const void *bytes, uint32_t size);
void guest_publish(struct guest *guest);
/* Fills in the header's size, operation and cookie, and returns the cookie. */
uint64_t guest_post(struct guest *guest, uint32_t op, void *message, uint32_t size);
struct weft_link_reply guest_reply(struct guest *guest);
/* The fault of the next reply, which must answer @cookie. */
uint32_t guest_answer(struct guest *guest, uint64_t cookie);

#define POST(guest, op, type, ...)                                       \
	guest_post(guest, op, &(struct weft_link_##type){ __VA_ARGS__ }, \
		   sizeof(struct weft_link_##type))
#define ASK(guest, ...) guest_answer(guest, POST(guest, __VA_ARGS__))
#define MAP(guest, buffer, map_flags, address, size)                                           \
	ASK(guest, WEFT_LINK_BUFFER_MAP, buffer_map, { .id = (buffer), .flags = (map_flags) }, \
	    address, size)

/* A job with one region, whose seq is its cookie. */
uint64_t guest_post_job_on(struct guest *guest, uint32_t queue, uint32_t program, uint32_t flags,
			   struct weft_link_region region);
/* Likewise, on queue 0 and a page of the data buffer. */
uint64_t guest_post_job(struct guest *guest, uint32_t program, uint32_t flags, uint64_t offset);
/* Loads a program of at most a page, and frees the encoder. */
void guest_load(struct guest *guest, uint32_t id, struct encoder *encoder);
/* Whether the QUICK program works. */
bool guest_computes(struct guest *guest);

#endif
