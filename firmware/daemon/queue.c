// SPDX-License-Identifier: MIT
/* A link's queues. */
#include <errno.h>

#include "daemon/link.h"

static void free_queue(struct weftd_link *link, void *entry)
{
	struct weftd_queue *queue = entry;

	weft_fw_queue_destroy(queue->fw);
	if (queue->tenant)
		weftd_tenant_put(link, queue->tenant);
	weftd_link_free(link, queue, sizeof(*queue));
}

int weftd_queue_create(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_queue_create *sent = (const void *)request;
	struct weftd_queue *queue;
	int err;

	if (sent->priority < -1 || sent->priority > 1 || sent->weight > WEFT_LINK_WEIGHT_MAX)
		return -EINVAL;
	err = weftd_table_reserve(link, &link->queues, request->id, WEFT_LINK_MAX_QUEUES);
	if (err)
		return err;
	queue = weftd_link_alloc(link, sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	queue->tenant = weftd_tenant_get(link, sent->tenant);
	if (queue->tenant)
		queue->fw = weft_fw_queue_create(queue->tenant->fw,
						 WEFT_FW_PRIORITY_NORMAL + sent->priority);
	if (!queue->tenant || !queue->fw) {
		free_queue(link, queue);
		return -ENOMEM;
	}
	weft_fw_tenant_set_weight(queue->tenant->fw, sent->weight ?: WEFT_LINK_WEIGHT_DEFAULT);
	weft_list_init(&queue->jobs);
	link->queues.entries[request->id] = queue;
	return 0;
}

int weftd_queue_destroy(struct weftd_link *link, const struct weft_link_request *request)
{
	struct weftd_queue *queue = weftd_table_get(&link->queues, request->id);

	if (!queue || !weft_list_empty(&queue->jobs))
		return -EINVAL;
	link->queues.entries[request->id] = NULL;
	free_queue(link, queue);
	return 0;
}

void weftd_queues_destroy(struct weftd_link *link)
{
	weftd_table_clear(link, &link->queues, free_queue);
}
