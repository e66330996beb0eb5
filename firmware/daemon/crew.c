// SPDX-License-Identifier: MIT
/* The thread that runs errands for the worker's loop. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "daemon/crew.h"

struct weftd_crew {
	struct weftd_pulse *pulse;
	int wake;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct weft_list sent, done;
};

static struct weftd_errand *take(struct weft_list *list)
{
	struct weft_list *node = list->next;

	if (weft_list_empty(list))
		return NULL;
	weft_list_remove(node);
	return weft_list_entry(node, struct weftd_errand, node);
}

static void *crew_main(void *argument)
{
	struct weftd_crew *crew = argument;

	pthread_setname_np(pthread_self(), "weftd-chores");
	for (;;) {
		struct weftd_errand *errand;

		pthread_mutex_lock(&crew->lock);
		while (!(errand = take(&crew->sent)))
			pthread_cond_wait(&crew->has_work, &crew->lock);
		pthread_mutex_unlock(&crew->lock);

		weftd_pulse_step(crew->pulse, WEFTD_THREAD_CHORES);
		errand->run(errand);
		weftd_pulse_rest(crew->pulse, WEFTD_THREAD_CHORES);

		pthread_mutex_lock(&crew->lock);
		weft_list_append(&crew->done, &errand->node);
		pthread_mutex_unlock(&crew->lock);
		eventfd_write(crew->wake, 1);
	}
	return NULL;
}

int weftd_crew_create(struct weftd_pulse *pulse, int wake, struct weftd_crew **out)
{
	struct weftd_crew *crew = malloc(sizeof(*crew));
	pthread_t thread;
	int err;

	if (!crew)
		return -ENOMEM;
	*crew = (struct weftd_crew){ pulse, wake, PTHREAD_MUTEX_INITIALIZER,
				     PTHREAD_COND_INITIALIZER };
	weft_list_init(&crew->sent);
	weft_list_init(&crew->done);
	err = -pthread_create(&thread, NULL, crew_main, crew);
	if (err)
		free(crew);
	else
		*out = crew;
	return err;
}

void weftd_crew_send(struct weftd_crew *crew, struct weftd_errand *errand)
{
	pthread_mutex_lock(&crew->lock);
	weft_list_append(&crew->sent, &errand->node);
	pthread_mutex_unlock(&crew->lock);
	pthread_cond_signal(&crew->has_work);
}

struct weftd_errand *weftd_crew_collect(struct weftd_crew *crew)
{
	struct weftd_errand *errand;

	pthread_mutex_lock(&crew->lock);
	errand = take(&crew->done);
	pthread_mutex_unlock(&crew->lock);
	return errand;
}
