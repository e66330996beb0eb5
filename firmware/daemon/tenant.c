// SPDX-License-Identifier: MIT
/* A link's tenants, which last while they have a queue, a program or a debt. */
#include <errno.h>
#include <search.h>

#include "daemon/link.h"

/* Tenants that are kept so that closing everything and starting again clears no debt. */
#define MAX_IDLE_TENANTS 256

_Static_assert(WEFT_FW_WEIGHT == WEFT_LINK_WEIGHT_DEFAULT, "weights pass through as they are");

static int compare(const void *left, const void *right)
{
	const struct weftd_tenant *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static struct weftd_tenant *find_tenant(struct weftd_link *link, uint64_t id)
{
	struct weftd_tenant **node = tfind(&(struct weftd_tenant){ id }, &link->tenants, compare);

	return node ? *node : NULL;
}

static void free_tenant(struct weftd_link *link, struct weftd_tenant *tenant)
{
	tdelete(tenant, &link->tenants, compare);
	weft_fw_tenant_destroy(tenant->fw);
	weftd_link_free(link, tenant, sizeof(*tenant));
}

static void leave_idle(struct weftd_link *link, struct weftd_tenant *tenant)
{
	link->nr_idle_tenants -= !weft_list_empty(&tenant->idle);
	weft_list_remove(&tenant->idle);
}

static void trim_idle(struct weftd_link *link, uint32_t keep)
{
	while (link->nr_idle_tenants > keep) {
		struct weftd_tenant *oldest =
			weft_list_entry(link->idle_tenants.next, struct weftd_tenant, idle);

		leave_idle(link, oldest);
		free_tenant(link, oldest);
	}
}

static struct weftd_tenant *create_tenant(struct weftd_link *link, uint64_t id)
{
	struct weftd_tenant *tenant = weftd_link_alloc(link, sizeof(*tenant));

	if (!tenant)
		return NULL;
	tenant->id = id;
	tenant->programs.limit = link->port->private_memory;
	weft_list_init(&tenant->idle);
	/* The host's own driver has checked who may have a high priority. */
	if (weftd_link_is_local(link))
		tenant->fw = weft_fw_tenant_create(WEFT_FW_PRIORITY_HIGH);
	else
		tenant->fw = weft_fw_tenant_create_in(link->share);
	if (tenant->fw && tsearch(tenant, &link->tenants, compare))
		return tenant;
	free_tenant(link, tenant);
	return NULL;
}

struct weftd_tenant *weftd_tenant_get(struct weftd_link *link, uint64_t id)
{
	struct weftd_tenant *tenant = find_tenant(link, id) ?: create_tenant(link, id);

	if (tenant) {
		leave_idle(link, tenant);
		tenant->users++;
	}
	return tenant;
}

void weftd_tenant_put(struct weftd_link *link, struct weftd_tenant *tenant)
{
	if (--tenant->users)
		return;
	if (!weft_fw_tenant_in_debt(link->worker->fw, tenant->fw)) {
		free_tenant(link, tenant);
		return;
	}
	weft_list_append(&link->idle_tenants, &tenant->idle);
	link->nr_idle_tenants++;
	trim_idle(link, MAX_IDLE_TENANTS);
}

void weftd_tenants_destroy(struct weftd_link *link)
{
	trim_idle(link, 0);
}

int weftd_tenant_weight(struct weftd_link *link, const struct weft_link_request *request)
{
	const struct weft_link_tenant_weight *sent = (const void *)request;
	const struct weftd_tenant *tenant = find_tenant(link, sent->tenant);

	if (request->id || sent->weight > WEFT_LINK_WEIGHT_MAX || sent->pad)
		return -EINVAL;
	if (tenant)
		weft_fw_tenant_set_weight(tenant->fw, sent->weight ?: WEFT_LINK_WEIGHT_DEFAULT);
	return 0;
}
