// SPDX-License-Identifier: MIT
/* Hands slow requests to the crew, one of each link at a time, so that links take turns there. */
#include <stdlib.h>

#include "daemon/link.h"

static struct weftd_chore *chore_of(struct weftd_errand *errand)
{
	return weft_list_entry(errand, struct weftd_chore, errand);
}

static void run(struct weftd_errand *errand)
{
	struct weftd_chore *chore = chore_of(errand);

	chore->err = chore->work(chore);
}

static void finish(struct weftd_chore *chore)
{
	if (!chore->finish)
		return;
	chore->finish(chore, chore->err);
	weftd_request_answer(chore->link, chore->cookie, chore->err, &chore->fault);
}

/* The limit on pending requests bounds the copies, and a link out of budget can still free. */
void weftd_chore_start(struct weftd_link *link, const struct weftd_chore *model, bool slow)
{
	struct weftd_chore *copy = slow ? malloc(sizeof(*copy)) : NULL;
	struct weftd_chore now, *chore = copy ?: &now;

	*chore = *model;
	chore->errand.run = run;
	chore->link = link;
	chore->on_crew = copy;
	if (!copy) {
		run(&chore->errand);
		finish(chore);
	} else if (link->nr_chores++) {
		weft_list_append(&link->chores, &copy->errand.node);
	} else {
		weftd_crew_send(link->worker->crew, &copy->errand);
	}
}

void weftd_chores_collect(struct weftd_worker *worker)
{
	struct weftd_errand *errand;

	while ((errand = weftd_crew_collect(worker->crew))) {
		struct weftd_chore *chore = chore_of(errand);
		struct weftd_link *link = chore->link;
		struct weft_list *next = link->chores.next;

		finish(chore);
		free(chore);
		link->blocked = false;
		if (--link->nr_chores) {
			weft_list_remove(next);
			weftd_crew_send(worker->crew,
					weft_list_entry(next, struct weftd_errand, node));
		}
	}
}
