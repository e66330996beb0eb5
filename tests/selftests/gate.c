// SPDX-License-Identifier: MIT
/* A fence of another driver, which a test signals when it likes. */
#include <err.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <stdlib.h>
#include <unistd.h>

#include "gate.h"

/* libdrm does not install vgem's header. */
struct vgem_attach {
	uint32_t handle, flags, fence, pad;
};

struct vgem_signal {
	uint32_t fence, flags;
};

#define VGEM_IOCTL_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, struct vgem_attach)
#define VGEM_IOCTL_SIGNAL DRM_IOW(DRM_COMMAND_BASE + 2, struct vgem_signal)

/* Returns the fence as a sync_file. */
static int attach_vgem_fence(struct gate *gate)
{
	struct drm_mode_create_dumb buffer = { .width = 1, .height = 1, .bpp = 32 };
	struct dma_buf_export_sync_file sync_file = { .flags = DMA_BUF_SYNC_RW };
	int vgem = open(VGEM_NODE, O_RDWR | O_CLOEXEC);
	struct drm_prime_handle prime = {};
	struct vgem_attach attach = {};

	if (vgem < 0)
		err(EXIT_FAILURE, "open vgem");
	must(call(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &buffer), "create a vgem buffer");
	prime.handle = buffer.handle;
	must(call(vgem, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime), "export a vgem buffer");
	attach.handle = buffer.handle;
	must(call(vgem, VGEM_IOCTL_ATTACH, &attach), "attach a vgem fence");
	must(call(prime.fd, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &sync_file), "export a vgem fence");
	*gate = (struct gate){ vgem, prime.fd, attach.fence };
	return sync_file.fd;
}

struct gate gate_create(int fd)
{
	struct gate gate = { open(SW_SYNC, O_RDWR | O_CLOEXEC), -1 };
	struct sw_sync_create first = { 1 };

	if (gate.owner < 0)
		first.fence = attach_vgem_fence(&gate);
	else
		must(call(gate.owner, SW_SYNC_CREATE, &first), "create a fence of sw_sync");
	gate.wait =
		(struct drm_weft_sync){ DRM_WEFT_SYNC_BINARY, 0, syncobj_import(fd, first.fence) };
	close(first.fence);
	return gate;
}

void gate_open(struct gate *gate)
{
	if (gate->dma_buf < 0) {
		must(call(gate->owner, SW_SYNC_ADVANCE, &(uint32_t){ 1 }), "advance sw_sync");
	} else {
		must(call(gate->owner, VGEM_IOCTL_SIGNAL, &(struct vgem_signal){ gate->fence }),
		     "signal a vgem fence");
		close(gate->dma_buf);
	}
	close(gate->owner);
}

struct drm_weft_job job_behind(struct gate *gate, struct client *client, uint32_t program)
{
	struct drm_weft_job job = job_of(client, program);

	job.waits = (struct drm_weft_array)DRM_WEFT_ARRAY(&gate->wait, 1);
	return job;
}
