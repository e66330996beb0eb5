// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs: command buffers that are copied out of the client's reach and validated once. */

#include <linux/slab.h>

#include <drm/drm_file.h>

#include "buffer.h"
#include "client.h"
#include "device.h"
#include "ioctl.h"
#include "program.h"

static void weft_program_release(struct weft_object *object)
{
	struct weft_program *program = container_of(object, struct weft_program, object);

	if (program->code)
		weft_buffer_put(program->code);
	kfree(program);
}

static void weft_program_last_put(struct kref *ref)
{
	weft_object_destroy(&container_of(ref, struct weft_program, ref)->object);
}

void weft_program_put(struct weft_program *program)
{
	kref_put(&program->ref, weft_program_last_put);
}

/* Returns a new reference, or NULL. */
struct weft_program *weft_program_lookup(struct weft_client *client, u32 id)
{
	struct kref *ref = weft_table_get(&client->programs, id);

	return ref ? container_of(ref, struct weft_program, ref) : NULL;
}

int weft_program_destroy(struct weft_client *client, u32 id)
{
	struct kref *ref = xa_erase(&client->programs.entries, id);

	if (!ref)
		return -ENOENT;
	kref_put(ref, weft_program_last_put);
	return 0;
}

static int weft_program_load(struct weft_program *program, struct drm_weft_program_create *args)
{
	struct weft_buffer *code;
	int err;

	code = weft_buffer_create(program->object.tenant, DRM_WEFT_DOMAIN_SHARED, args->size);
	if (IS_ERR(code))
		return PTR_ERR(code);
	program->code = code;
	err = weft_buffer_copy_from_user(code, u64_to_user_ptr(args->pointer), args->size);
	if (err)
		return err;

	program->object.message.load = (struct weft_link_program_load){
		.request.size = sizeof(struct weft_link_program_load),
		.request.op = WEFT_LINK_PROGRAM_LOAD,
		.buffer = code->object.id,
		.size = args->size,
		.tenant = program->object.tenant->cgroup,
	};
	return weft_object_create(&program->object, &args->fault);
}

int weft_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_program_create *args = data;
	struct weft_client *client = file->driver_priv;
	struct weft_program *program;
	int err;

	args->fault = (struct weft_fault){ .command = WEFT_FAULT_NO_COMMAND };
	if (!args->size || args->size > WEFT_CMD_MAX_SIZE || args->flags)
		return -EINVAL;

	program = kzalloc(sizeof(*program), GFP_KERNEL_ACCOUNT);
	if (!program)
		return -ENOMEM;
	err = weft_object_init(&program->object, client->tenant, WEFT_OBJECT_PROGRAM,
			       weft_program_release);
	if (err) {
		kfree(program);
		return err;
	}
	kref_init(&program->ref);

	err = weft_program_load(program, args);
	if (!err)
		err = weft_table_add(&client->programs, &program->ref, &args->id);
	if (err)
		weft_program_put(program);
	return err;
}

int weft_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_weft_destroy *args = data;

	return args->pad ? -EINVAL : weft_program_destroy(file->driver_priv, args->id);
}
