/* SPDX-License-Identifier: MIT */
/* A second thread, for work that would keep every tenant's jobs waiting if the loop did it. */
#ifndef WEFTD_CREW_H
#define WEFTD_CREW_H

#include "core/list.h"
#include "daemon/pulse.h"

struct weftd_crew;

struct weftd_errand {
	struct weft_list node;
	void (*run)(struct weftd_errand *errand);
};

/* The thread lasts as long as the process. It signals the eventfd @wake after each errand. */
int weftd_crew_create(struct weftd_pulse *pulse, int wake, struct weftd_crew **crew);
/* Errands run one at a time, in the order sent. */
void weftd_crew_send(struct weftd_crew *crew, struct weftd_errand *errand);
/* The oldest errand that has run and was not returned before, or NULL. */
struct weftd_errand *weftd_crew_collect(struct weftd_crew *crew);

#endif
