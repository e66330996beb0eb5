// SPDX-License-Identifier: MIT
/* A fence of another driver, vgem, which a test signals when it likes. */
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

struct gate gate_create(int fd)
{
	struct drm_mode_create_dumb buffer = { .width = 1, .height = 1, .bpp = 32 };
	struct dma_buf_export_sync_file sync_file = { .flags = DMA_BUF_SYNC_RW };
	int vgem = open(VGEM_NODE, O_RDWR | O_CLOEXEC);
	struct drm_prime_handle prime = {};
	struct vgem_attach attach = {};
	uint32_t syncobj;

	if (vgem < 0)
		err(EXIT_FAILURE, "open vgem");
	must(call(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &buffer), "create a vgem buffer");
	prime.handle = buffer.handle;
	must(call(vgem, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime), "export a vgem buffer");
	attach.handle = buffer.handle;
	must(call(vgem, VGEM_IOCTL_ATTACH, &attach), "attach a vgem fence");
	must(call(prime.fd, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &sync_file), "export a vgem fence");
	syncobj = syncobj_import(fd, sync_file.fd);
	close(sync_file.fd);

	return (struct gate){ vgem, prime.fd, attach.fence, { DRM_WEFT_SYNC_BINARY, 0, syncobj } };
}

void gate_open(struct gate *gate)
{
	must(call(gate->vgem, VGEM_IOCTL_SIGNAL, &(struct vgem_signal){ gate->fence }),
	     "signal a vgem fence");
	close(gate->dma_buf);
	close(gate->vgem);
}

struct drm_weft_job job_behind(struct gate *gate, struct client *client, uint32_t program)
{
	struct drm_weft_job job = job_of(client, program);

	job.waits = (struct drm_weft_array)DRM_WEFT_ARRAY(&gate->wait, 1);
	return job;
}
