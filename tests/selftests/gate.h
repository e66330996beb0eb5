/* SPDX-License-Identifier: MIT */
/* A fence of another driver, vgem, which a test signals when it likes. vgem does so after 10 s. */
#ifndef WEFT_SELFTEST_GATE_H
#define WEFT_SELFTEST_GATE_H

#include "client.h"

#define VGEM_NODE "/dev/dri/card0"

/**
 * struct gate - a closed gate
 * @vgem: the vgem device
 * @dma_buf: the buffer that carries the fence
 * @fence: vgem's name for the fence
 * @wait: a wait for it, on the Weft file that the gate was made for
 */
struct gate {
	int vgem;
	int dma_buf;
	uint32_t fence;
	struct drm_weft_sync wait;
};

struct gate gate_create(int fd);
void gate_open(struct gate *gate);
/* A job that runs @program on the client's buffer once the gate opens. */
struct drm_weft_job job_behind(struct gate *gate, struct client *client, uint32_t program);

#endif
