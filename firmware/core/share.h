/* SPDX-License-Identifier: MIT */
/* Weighted fair sharing: of those who have work, whoever has been charged least goes next. */
#ifndef WEFT_FW_SHARE_H
#define WEFT_FW_SHARE_H

#include <stdint.h>

#include "core/list.h"

/* Charges wrap, so one that seems further ahead than this is really far behind. */
#define WEFT_SHARE_MAX_DEBT (1ll << 52)

/* One contender. */
struct weft_share {
	struct weft_list link; /* on its contest's list while it has work */
	uint64_t charged; /* engine time, divided by weight */
};

struct weft_contest {
	struct weft_list shares;
	uint64_t clock; /* the most that a winner had been charged when it won */
};

/* The clock starts far ahead, so that a new contender is like one that has long been idle. */
static inline void weft_contest_init(struct weft_contest *contest)
{
	weft_list_init(&contest->shares);
	contest->clock = WEFT_SHARE_MAX_DEBT;
}

/* How far @share is ahead of its turn; negative if it is behind. */
static inline int64_t weft_share_debt(const struct weft_contest *contest,
				      const struct weft_share *share)
{
	return (int64_t)(share->charged - contest->clock);
}

/*
 * Time spent without work earns at most @credit. That is enough for a client that waits for each
 * job to make up for its round trips, and too little to save up and starve the others.
 */
static inline void weft_share_limit_credit(const struct weft_contest *contest,
					   struct weft_share *share, int64_t credit)
{
	int64_t debt = weft_share_debt(contest, share);

	if (debt < -credit || debt > WEFT_SHARE_MAX_DEBT)
		share->charged = contest->clock - (uint64_t)credit;
}

static inline void weft_share_join(struct weft_contest *contest, struct weft_share *share,
				   int64_t credit)
{
	if (!weft_list_empty(&share->link))
		return;
	weft_share_limit_credit(contest, share, credit);
	weft_list_append(&contest->shares, &share->link);
}

static inline void weft_share_win(struct weft_contest *contest, const struct weft_share *share)
{
	if (weft_share_debt(contest, share) > 0)
		contest->clock = share->charged;
}

/* A contender that has the contest to itself stays @lead behind the clock. */
static inline void weft_share_keep_lead(struct weft_contest *contest,
					const struct weft_share *share, int64_t lead)
{
	if (share->link.next == share->link.prev && weft_share_debt(contest, share) > -lead)
		contest->clock = share->charged + (uint64_t)lead;
}

/* @contest must have a contender. */
static inline struct weft_share *weft_share_next(const struct weft_contest *contest)
{
	struct weft_list *node = contest->shares.next;
	struct weft_share *best = weft_list_entry(node, struct weft_share, link);

	for (node = node->next; node != &contest->shares; node = node->next) {
		struct weft_share *share = weft_list_entry(node, struct weft_share, link);

		if (weft_share_debt(contest, share) < weft_share_debt(contest, best))
			best = share;
	}
	return best;
}

static inline struct weft_share *weft_share_pick(struct weft_contest *contest)
{
	struct weft_share *best = weft_share_next(contest);

	weft_share_win(contest, best);
	return best;
}

#endif
