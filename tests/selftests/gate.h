/* SPDX-License-Identifier: MIT */
/*
 * A fence of another driver, which a test signals when it likes. It is vgem's, which signals by
 * itself after 10 s; or on the debug kernel, where that would be too soon, sw_sync's.
 */
#ifndef WEFT_SELFTEST_GATE_H
#define WEFT_SELFTEST_GATE_H

#include "client.h"

#define VGEM_NODE "/dev/dri/card0"

/* sw_sync has no header. */
#define SW_SYNC "/sys/kernel/debug/sync/sw_sync"
#define SW_SYNC_CREATE _IOWR('W', 0, struct sw_sync_create)
#define SW_SYNC_ADVANCE _IOW('W', 1, uint32_t)

struct sw_sync_create {
	uint32_t value;
	char name[32];
	int32_t fence;
};

/**
 * struct gate - a closed gate
 * @owner: the vgem device, or a timeline of sw_sync
 * @dma_buf: the buffer that carries vgem's fence, or -1
 * @fence: vgem's name for the fence
 * @wait: a wait for it, on the Weft file that the gate was made for
 */
struct gate {
	int owner;
	int dma_buf;
	uint32_t fence;
	struct drm_weft_sync wait;
};

struct gate gate_create(int fd);
void gate_open(struct gate *gate);
/* A job that runs @program on the client's buffer once the gate opens. */
struct drm_weft_job job_behind(struct gate *gate, struct client *client, uint32_t program);

#endif
