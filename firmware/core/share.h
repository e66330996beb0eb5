/* SPDX-License-Identifier: MIT */
/* Weighted fair sharing: of those who have work, whoever has been charged least goes next. */
#ifndef WEFT_FW_SHARE_H
#define WEFT_FW_SHARE_H

#include <stdint.h>

#include "core/list.h"

/* One contender. */
struct weft_share {
	struct weft_list link; /* on its contest's list while it has work */
	int64_t charged; /* engine time, divided by weight */
};

struct weft_contest {
	struct weft_list shares;
	int64_t clock; /* the most that a winner had been charged when it won */
};

/*
 * Time spent without work earns at most @credit. That is enough for a client that waits for each
 * short job to go straight to the front, and too little to save up and starve the others.
 */
static inline void weft_share_join(struct weft_contest *contest, struct weft_share *share,
				   int64_t credit)
{
	if (!weft_list_empty(&share->link))
		return;
	if (share->charged < contest->clock - credit)
		share->charged = contest->clock - credit;
	weft_list_append(&contest->shares, &share->link);
}

/* @contest must have a contender. */
static inline struct weft_share *weft_share_pick(struct weft_contest *contest)
{
	struct weft_list *node = contest->shares.next;
	struct weft_share *best = weft_list_entry(node, struct weft_share, link);

	for (node = node->next; node != &contest->shares; node = node->next) {
		struct weft_share *share = weft_list_entry(node, struct weft_share, link);

		if (share->charged < best->charged)
			best = share;
	}
	if (best->charged > contest->clock)
		contest->clock = best->charged;
	return best;
}

#endif
