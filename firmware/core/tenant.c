// SPDX-License-Identifier: MIT
/* Tenants and queues, and whose turn it is among them. */
#include <stdlib.h>

#include "core/core.h"

/* What a normal queue may have saved up, in slices. Each level of priority doubles it. */
#define CREDIT_SLICES 8
/* For how long a tenant that is owed time is expected back, and the others' slices meanwhile. */
#define EXPECT_NS 1000000
#define SHORT_SLICE_NS 50000

struct weft_fw_tenant *weft_fw_tenant_create(enum weft_fw_priority cap)
{
	struct weft_fw_tenant *tenant = calloc(1, sizeof(*tenant));

	if (!tenant)
		return NULL;
	weft_list_init(&tenant->share.link);
	weft_contest_init(&tenant->members);
	tenant->cap = cap;
	tenant->weight = WEFT_FW_WEIGHT;
	return tenant;
}

struct weft_fw_tenant *weft_fw_tenant_create_in(struct weft_fw_tenant *parent)
{
	struct weft_fw_tenant *tenant = weft_fw_tenant_create(WEFT_FW_PRIORITY_HIGH);

	if (tenant) {
		tenant->parent = parent;
		parent->is_divided = true;
	}
	return tenant;
}

void weft_fw_tenant_destroy(struct weft_fw_tenant *tenant)
{
	free(tenant);
}

void weft_fw_tenant_set_weight(struct weft_fw_tenant *tenant, uint32_t weight)
{
	tenant->weight = weight;
}

struct weft_fw_queue *weft_fw_queue_create(struct weft_fw_tenant *tenant,
					   enum weft_fw_priority priority)
{
	struct weft_fw_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return NULL;
	weft_list_init(&queue->share.link);
	weft_list_init(&queue->pending);
	weft_list_init(&queue->issued);
	weft_list_init(&queue->stale);
	queue->tenant = tenant;
	queue->priority = priority;
	if (priority == WEFT_FW_PRIORITY_HIGH)
		atomic_fetch_add(&tenant->nr_urgent, 1);
	return queue;
}

void weft_fw_queue_destroy(struct weft_fw_queue *queue)
{
	if (queue && queue->priority == WEFT_FW_PRIORITY_HIGH)
		atomic_fetch_sub(&queue->tenant->nr_urgent, 1);
	free(queue);
}

/* What a nanosecond costs: the inverse of the priority's weight. */
static int64_t price(enum weft_fw_priority priority)
{
	return 1 << 2 * (WEFT_FW_PRIORITY_HIGH - priority);
}

/* More for a higher priority, so that its jobs go before those of others who have also waited. */
static int64_t credit(const struct weft_fw *fw, enum weft_fw_priority priority)
{
	int64_t normal =
		CREDIT_SLICES * (int64_t)fw->options.slice_ns * price(WEFT_FW_PRIORITY_NORMAL);

	return (normal << priority) / 2;
}

static enum weft_fw_priority capped(const struct weft_fw_tenant *tenant,
				    enum weft_fw_priority priority)
{
	return priority < tenant->cap ? priority : tenant->cap;
}

static void charge_tenant(struct weft_fw_tenant *tenant, enum weft_fw_priority priority, int64_t ns)
{
	int64_t cost = ns * price(capped(tenant, priority));

	if (tenant->weight != WEFT_FW_WEIGHT)
		cost = cost * WEFT_FW_WEIGHT / tenant->weight;
	tenant->share.charged += (uint64_t)cost;
}

void weft_queue_charge(struct weft_fw_queue *queue, int64_t ns)
{
	queue->share.charged += (uint64_t)(ns * price(queue->priority));
	for (struct weft_fw_tenant *tenant = queue->tenant; tenant; tenant = tenant->parent)
		charge_tenant(tenant, queue->priority, ns);
}

static struct weft_contest *contest_of(struct weft_fw *fw, const struct weft_fw_tenant *tenant)
{
	return tenant->parent ? &tenant->parent->members : &fw->tenants;
}

static void leave(struct weft_fw *fw, struct weft_fw_tenant *tenant)
{
	struct weft_contest *contest = contest_of(fw, tenant);

	if (weft_list_empty(&tenant->share.link))
		return;
	weft_list_remove(&tenant->share.link);
	if (!weft_list_empty(&contest->shares) && weft_share_debt(contest, &tenant->share) < 0)
		fw->expect_ns = EXPECT_NS;
}

/*
 * A tenant that waits for a few short jobs at a time would lose a whole slice to each round trip,
 * so slices are short while one is expected back. That is no use on an engine that queues them.
 */
uint64_t weft_queue_slice_ns(struct weft_fw *fw, const struct weft_fw_queue *queue)
{
	uint64_t limit = UINT64_MAX;

	if (fw->expect_ns > 0 && fw->engine->depth == 1)
		limit = SHORT_SLICE_NS;
	else if (atomic_load_explicit(&queue->tenant->nr_urgent, memory_order_relaxed))
		limit = WEFT_FW_URGENT_SLICE_NS;
	return fw->options.slice_ns < limit ? fw->options.slice_ns : limit;
}

void weft_queue_set_runnable(struct weft_fw *fw, struct weft_fw_queue *queue, bool runnable)
{
	struct weft_fw_tenant *tenant = queue->tenant;

	if (!runnable) {
		weft_list_remove(&queue->share.link);
		for (; tenant && weft_list_empty(&tenant->members.shares); tenant = tenant->parent)
			leave(fw, tenant);
		return;
	}
	weft_share_join(&tenant->members, &queue->share, credit(fw, queue->priority));
	for (; tenant; tenant = tenant->parent)
		weft_share_join(contest_of(fw, tenant), &tenant->share,
				credit(fw, capped(tenant, queue->priority)));
}

/* Time that nobody else wanted must not leave an urgent queue behind the next one to arrive. */
static void keep_lead(struct weft_fw *fw, struct weft_fw_queue *queue)
{
	int64_t lead = credit(fw, WEFT_FW_PRIORITY_NORMAL) * (CREDIT_SLICES + 1) / CREDIT_SLICES;
	struct weft_fw_tenant *tenant = queue->tenant;

	weft_share_keep_lead(&tenant->members, &queue->share, lead);
	for (; tenant && tenant->cap == WEFT_FW_PRIORITY_HIGH; tenant = tenant->parent)
		weft_share_keep_lead(contest_of(fw, tenant), &tenant->share, lead);
}

struct weft_fw_queue *weft_queue_pick(struct weft_fw *fw)
{
	struct weft_share *share = weft_share_pick(&fw->tenants);
	struct weft_fw_tenant *tenant;
	struct weft_fw_queue *queue;

	do {
		tenant = weft_list_entry(share, struct weft_fw_tenant, share);
		share = weft_share_pick(&tenant->members);
	} while (tenant->is_divided);
	queue = weft_list_entry(share, struct weft_fw_queue, share);
	if (queue->priority == WEFT_FW_PRIORITY_HIGH)
		keep_lead(fw, queue);
	return queue;
}

void weft_fw_tenant_charge(struct weft_fw *fw, struct weft_fw_tenant *tenant, uint64_t ns)
{
	if (weft_list_empty(&tenant->share.link))
		weft_share_limit_credit(&fw->tenants, &tenant->share,
					credit(fw, WEFT_FW_PRIORITY_NORMAL));
	/* With nobody waiting it is the tenant's turn, so no debt piles up on an idle engine. */
	if (weft_list_empty(&fw->tenants.shares))
		weft_share_win(&fw->tenants, &tenant->share);
	charge_tenant(tenant, WEFT_FW_PRIORITY_NORMAL, (int64_t)ns);
}

bool weft_fw_tenant_in_debt(struct weft_fw *fw, const struct weft_fw_tenant *tenant)
{
	const struct weft_contest *contest = contest_of(fw, tenant);
	int64_t debt = weft_share_debt(contest, &tenant->share);
	/* A tenant that only takes its turns is ahead by up to a slice at its dearest. */
	int64_t allowed = credit(fw, WEFT_FW_PRIORITY_NORMAL) * WEFT_FW_WEIGHT /
			  (tenant->weight < WEFT_FW_WEIGHT ? tenant->weight : WEFT_FW_WEIGHT);

	if (debt <= allowed || debt > WEFT_SHARE_MAX_DEBT)
		return false;
	/* On a busy host every slice overruns, and leaves even the next to run ahead of the clock.
	 */
	return weft_list_empty(&contest->shares) ||
	       debt - weft_share_debt(contest, weft_share_next(contest)) > allowed;
}
