// SPDX-License-Identifier: MIT
/* Checks a request's size and flags, hands it to its handler, and words the answer. */
#include <errno.h>

#include "daemon/link.h"

static int ping(struct weftd_link *link, const struct weft_link_request *request)
{
	return request->id ? -EINVAL : 0;
}

/* All but jobs, whose size varies. */
static const struct operation {
	weftd_handler_fn *handle;
	uint32_t size;
	uint32_t flags;
} operations[] = {
	[WEFT_LINK_BUFFER_MAP] = { weftd_buffer_map, sizeof(struct weft_link_buffer_map),
				   WEFT_LINK_MAP_ZERO },
	[WEFT_LINK_BUFFER_ALLOC] = { weftd_buffer_alloc, sizeof(struct weft_link_buffer_alloc) },
	[WEFT_LINK_BUFFER_UNMAP] = { weftd_buffer_unmap, sizeof(struct weft_link_request) },
	[WEFT_LINK_PROGRAM_LOAD] = { weftd_program_load, sizeof(struct weft_link_program_load) },
	[WEFT_LINK_PROGRAM_FREE] = { weftd_program_free, sizeof(struct weft_link_request) },
	[WEFT_LINK_QUEUE_CREATE] = { weftd_queue_create, sizeof(struct weft_link_queue_create) },
	[WEFT_LINK_QUEUE_DESTROY] = { weftd_queue_destroy, sizeof(struct weft_link_request) },
	[WEFT_LINK_CANCEL] = { weftd_job_cancel, sizeof(struct weft_link_cancel) },
	[WEFT_LINK_TENANT_WEIGHT] = { weftd_tenant_weight, sizeof(struct weft_link_tenant_weight) },
	[WEFT_LINK_PING] = { ping, sizeof(struct weft_link_request) },
};

static struct weft_fault fault_of(int err)
{
	switch (err) {
	case 0:
		return (struct weft_fault){ WEFT_FAULT_NONE, WEFT_FAULT_NO_COMMAND };
	case -EINVAL:
		return (struct weft_fault){ WEFT_FAULT_MALFORMED, WEFT_FAULT_NO_COMMAND };
	case -ENOTSUP:
		return (struct weft_fault){ WEFT_FAULT_UNSUPPORTED, WEFT_FAULT_NO_COMMAND };
	case -ENOMEM:
		return (struct weft_fault){ WEFT_FAULT_NO_MEMORY, WEFT_FAULT_NO_COMMAND };
	default:
		return (struct weft_fault){ WEFT_FAULT_ENGINE, WEFT_FAULT_NO_COMMAND, err };
	}
}

void weftd_request_answer(struct weftd_link *link, uint64_t cookie, int err,
			  const struct weft_fault *fault)
{
	const struct weft_link_reply reply = { cookie,
					       fault && fault->code ? *fault : fault_of(err) };

	weftd_link_reply(link, &reply);
}

int weftd_request_handle(struct weftd_link *link, const struct weft_link_request *request)
{
	int result = -EINVAL;

	if (request->op == WEFT_LINK_JOB) {
		result = weftd_job_submit(link, request);
		if (result == -ENOMEM)
			return result;
	} else if (request->op < sizeof(operations) / sizeof(operations[0])) {
		const struct operation *operation = &operations[request->op];

		if (request->size == operation->size && !(request->flags & ~operation->flags))
			result = operation->handle(link, request);
	}
	if (result == -EAGAIN)
		return result;
	if (result != WEFTD_ANSWERS)
		weftd_request_answer(link, request->cookie, result, NULL);
	return 0;
}
