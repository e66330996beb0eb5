// SPDX-License-Identifier: MIT
/* Models, and their bounded caches of compiled graphs and set-ups. */
#include <stdlib.h>

#include "run/model.h"

#define DEFAULT_MAX_SETUPS 64
#define MAX_VARIANTS 8

int weft_model_create(struct weft_device *device, struct weft_graph *graph,
		      const struct weft_model_options *options, struct weft_model **model)
{
	struct weft_model_options known;
	struct weft_model *new;
	int err = weft_struct_read(&known, sizeof(known), options, "weft_model_options");

	if (err)
		return err;
	if (known.flags & ~(WEFT_MODEL_NO_FUSION | WEFT_MODEL_NO_REUSE))
		return weft_fail(-EINVAL, "unknown flags %#x for a model", known.flags);
	if (!graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has no outputs");
	if (!known.max_setups)
		known.max_setups = DEFAULT_MAX_SETUPS;

	new = calloc(1, sizeof(*new));
	if (!new)
		return weft_no_memory();
	new->references = 1;
	new->device = weft_device_retain(device);
	new->graph = weft_graph_freeze(graph);
	new->options = known;
	pthread_mutex_init(&new->lock, NULL);
	*model = new;
	return 0;
}

static void trim(struct weft_model *model, uint32_t max_setups, uint32_t max_variants)
{
	struct weft_variant **variants = &model->variants;
	struct weft_setup **setups = &model->setups;

	for (; *setups && max_setups; max_setups--)
		setups = &(*setups)->next;
	while (*setups) {
		struct weft_setup *setup = *setups;

		*setups = setup->next;
		weft_setup_release(setup);
	}
	for (; *variants && max_variants; max_variants--)
		variants = &(*variants)->next;
	while (*variants) {
		struct weft_variant *variant = *variants;

		*variants = variant->next;
		weft_variant_destroy(variant);
	}
}

void weft_model_release(struct weft_model *model)
{
	if (!model || --model->references)
		return;
	trim(model, 0, 0);
	weft_constants_fini(&model->constants);
	weft_graph_release(model->graph);
	weft_device_release(model->device);
	pthread_mutex_destroy(&model->lock);
	free(model);
}

int weft_model_get_stats(struct weft_model *model, struct weft_model_stats *stats)
{
	struct weft_model_stats now;

	pthread_mutex_lock(&model->lock);
	now = model->stats;
	now.nr_constants = model->constants.count;
	now.constant_bytes = model->constants.bytes;
	pthread_mutex_unlock(&model->lock);
	return weft_struct_write(stats, &now, sizeof(now), "weft_model_stats");
}

/* Unlinks the set-up for @feed from the cache, if it is there. */
static struct weft_setup *take_cached(struct weft_model *model, const struct weft_feed *feed)
{
	for (struct weft_setup **link = &model->setups; *link; link = &(*link)->next) {
		struct weft_setup *setup = *link;

		if (weft_setup_is_for(setup, feed, model->graph->inputs.count)) {
			*link = setup->next;
			return setup;
		}
	}
	return NULL;
}

static int make_setup(struct weft_model *model, const struct weft_feed *feed,
		      struct weft_setup **setup)
{
	struct weft_variant **link = &model->variants, *variant;
	int err = 0;

	for (; (variant = *link); link = &variant->next) {
		err = weft_setup_create(model, variant, feed, setup);
		if (err || *setup)
			break;
	}
	if (variant) {
		*link = variant->next;
	} else {
		err = weft_variant_create(model, feed, &variant);
		if (err)
			return err;
		model->stats.nr_compiles++;
		/* Its guards were taken from these very shapes, so it holds. */
		err = weft_setup_create(model, variant, feed, setup);
	}
	variant->next = model->variants;
	model->variants = variant;
	return err;
}

int weft_model_get_setup(struct weft_model *model, const struct weft_feed *feed,
			 struct weft_setup **setup)
{
	struct weft_setup *found;
	int err = 0;

	pthread_mutex_lock(&model->lock);
	found = take_cached(model, feed);
	if (found) {
		model->stats.setup_hits++;
	} else {
		model->stats.setup_misses++;
		err = make_setup(model, feed, &found);
	}
	if (found) {
		found->references++;
		found->next = model->setups;
		*setup = model->setups = found;
	}
	trim(model, model->options.max_setups, MAX_VARIANTS);
	pthread_mutex_unlock(&model->lock);
	return err;
}
