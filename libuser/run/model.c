// SPDX-License-Identifier: MIT
/* Models, and their bounded caches of compiled graphs and set-ups. */
#include <stdlib.h>

#include "run/model.h"

#define DEFAULT_MAX_SETUPS 64
#define MAX_VARIANTS 8
#define MODEL_FLAGS                                                       \
	(WEFT_MODEL_NO_FUSION | WEFT_MODEL_NO_REUSE | WEFT_MODEL_POISON | \
	 WEFT_MODEL_ALLOW_NARROWING | WEFT_MODEL_NO_WINOGRAD)

_Static_assert(WEFT_MAX_STREAMS == WEFT_CMD_MAX_STREAMS, "the library offers every stream");

/* What has been compiled from one position of one graph. Both lists have the latest used first. */
struct weft_segment {
	struct weft_graph *graph;
	struct weft_position start;
	struct weft_segment *next;
	struct weft_variant *variants;
	struct weft_setup *setups;
};

static int check_options(const struct weft_graph *graph, const struct weft_model_options *options)
{
	if (options->flags & ~MODEL_FLAGS || options->reserved)
		return weft_fail(-EINVAL, "unknown flags %#x for a model, or reserved is not zero",
				 options->flags);
	if (options->max_streams > WEFT_MAX_STREAMS)
		return weft_fail(-EINVAL, "a model has at most %d streams, not %u",
				 WEFT_MAX_STREAMS, options->max_streams);
	for (size_t i = 0; i < options->nr_donated; i++)
		if (!options->donated || options->donated[i] >= graph->inputs.count)
			return weft_fail(-EINVAL, "entry %zu of the donated inputs names no input",
					 i);
	if (!graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has no outputs");
	return 0;
}

int weft_model_create(struct weft_device *device, struct weft_graph *graph,
		      const struct weft_model_options *options, struct weft_model **model)
{
	struct weft_model_options known;
	struct weft_model *new;
	int err = weft_struct_read(&known, sizeof(known), options, "weft_model_options");

	if (!err)
		err = check_options(graph, &known);
	if (err)
		return err;
	new = calloc(1, sizeof(*new) + graph->inputs.count * sizeof(bool));
	err = new ? weft_graph_freeze(graph) : weft_no_memory();
	if (err) {
		free(new);
		return err;
	}
	new->donated = (bool *)(new + 1);
	for (size_t i = 0; i < known.nr_donated; i++)
		new->donated[known.donated[i]] = true;
	known.donated = NULL;
	if (!known.max_setups)
		known.max_setups = DEFAULT_MAX_SETUPS;
	new->references = 1;
	new->device = weft_device_retain(device);
	new->graph = graph;
	new->options = known;
	pthread_mutex_init(&new->lock, NULL);
	*model = new;
	return 0;
}

static void trim(struct weft_model *model, struct weft_segment *segment, uint32_t max_setups,
		 uint32_t max_variants)
{
	struct weft_variant **variants = &segment->variants;
	struct weft_setup **setups = &segment->setups;

	for (; *setups && max_setups; max_setups--)
		setups = &(*setups)->next;
	while (*setups) {
		struct weft_setup *setup = *setups;

		*setups = setup->next;
		weft_setup_release(setup);
		model->stats.nr_setups--;
	}
	for (; *variants && max_variants; max_variants--)
		variants = &(*variants)->next;
	while (*variants) {
		struct weft_variant *variant = *variants;

		*variants = variant->next;
		weft_variant_release(variant);
	}
}

void weft_model_trim(struct weft_model *model)
{
	pthread_mutex_lock(&model->lock);
	for (struct weft_segment *segment = model->segments; segment; segment = segment->next)
		trim(model, segment, 0, 1);
	weft_constants_prune(&model->constants, false);
	pthread_mutex_unlock(&model->lock);
}

void weft_model_release(struct weft_model *model)
{
	if (!model || --model->references)
		return;
	for (struct weft_segment *segment = model->segments; segment; segment = segment->next)
		trim(model, segment, 0, 0);
	weft_constants_prune(&model->constants, true);
	weft_arena_free(&model->scope.arena);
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
	now.nr_constants = model->constants.nr_made;
	now.constant_bytes = model->constants.bytes;
	pthread_mutex_unlock(&model->lock);
	return weft_struct_write(stats, &now, sizeof(now), "weft_model_stats");
}

/* One call of weft_model_get_setup(). */
struct request {
	struct weft_model *model;
	struct weft_segment key, *segment;
	const struct weft_feed *feed;
	struct weft_variant *variant; /* a reference */
	int64_t *values; /* of its syms */
};

static bool same_segment(const void *item, const void *key)
{
	const struct weft_segment *a = item, *b = key;

	return a->graph == b->graph && a->start.node == b->start.node &&
	       a->start.progress == b->start.progress;
}

static void find_segment(void *context)
{
	struct request *request = context;
	struct weft_model *model = request->model;
	uint64_t hash = weft_hash(request->key.graph->id, request->key.start.node);

	request->segment = weft_set_find(&model->segment_set, hash, &request->key, same_segment);
	if (request->segment)
		return;
	request->key.next = model->segments;
	request->segment = weft_scope_copy(&model->scope, &request->key, 1, sizeof(request->key));
	weft_set_add(&model->scope, &model->segment_set, hash, request->segment);
	model->segments = request->segment;
}

static struct weft_setup *find_setup(struct weft_segment *segment, const struct weft_feed *feed)
{
	for (struct weft_setup **link = &segment->setups, *setup; (setup = *link);
	     link = &setup->next) {
		if (weft_setup_is_for(setup, feed)) {
			*link = setup->next;
			setup->next = segment->setups;
			segment->setups = setup;
			return weft_setup_retain(setup);
		}
	}
	return NULL;
}

/* 1 if @variant holds, which leaves the values of its syms in @request. */
static int try_variant(struct request *request, const struct weft_variant *variant)
{
	free(request->values);
	request->values = calloc((size_t)variant->ir.syms.count + 1, sizeof(*request->values));
	if (!request->values)
		return weft_no_memory();
	return weft_variant_holds(variant, request->feed, request->values);
}

static int find_variant(struct request *request)
{
	struct weft_segment *segment = request->segment;
	struct weft_variant **link = &segment->variants, *variant;
	struct weft_model *model = request->model;
	int result = 0;

	while ((variant = *link) && !(result = try_variant(request, variant)))
		link = &variant->next;
	if (variant) {
		*link = variant->next;
	} else {
		result = weft_variant_create(model, segment->graph, segment->start, request->feed,
					     &variant);
		weft_constants_prune(&model->constants, false);
		if (result)
			return result;
		model->stats.nr_compiles++;
		/* Its guards were taken from these very shapes, so it holds. */
		result = try_variant(request, variant);
	}
	variant->next = segment->variants;
	segment->variants = variant;
	variant->references++;
	request->variant = variant;
	trim(model, segment, model->options.max_setups, MAX_VARIANTS);
	return result < 0 ? result : 0;
}

/* A reference to a set-up whose late stage serves for @request too, or NULL. */
static struct weft_setup *find_kin(const struct request *request)
{
	const struct weft_variant *variant = request->variant;

	for (struct weft_setup *setup = request->segment->setups; setup; setup = setup->next)
		if (setup->variant == variant && setup->late &&
		    weft_stages_agree(&variant->stages, setup->values, request->values))
			return weft_setup_retain(setup);
	return NULL;
}

int weft_model_get_setup(struct weft_model *model, struct weft_graph *graph,
			 struct weft_position start, const struct weft_feed *feed, const char *id,
			 struct weft_setup **setup)
{
	struct request request = { model, { graph, start }, .feed = feed };
	struct weft_setup *found = NULL, *kin = NULL;
	int err;

	pthread_mutex_lock(&model->lock);
	err = weft_scope_run(&model->scope, find_segment, &request);
	if (!err)
		found = find_setup(request.segment, feed);
	model->stats.setup_hits += !!found;
	model->stats.setup_misses += !found;
	if (!err && !found)
		err = find_variant(&request);
	if (!err && !found)
		kin = find_kin(&request);
	pthread_mutex_unlock(&model->lock);

	/* Outside the lock, for the sake of listeners and of other threads' hits. */
	if (!err && !found) {
		err = weft_setup_create(model, request.variant, feed, request.values, kin, id,
					&found);
		weft_setup_release(kin);
		pthread_mutex_lock(&model->lock);
		if (!err) {
			found->next = request.segment->setups;
			request.segment->setups = weft_setup_retain(found);
			model->stats.nr_setups++;
			trim(model, request.segment, model->options.max_setups, MAX_VARIANTS);
		}
		pthread_mutex_unlock(&model->lock);
	}
	weft_variant_release(request.variant);
	free(request.values);
	if (!err)
		*setup = found;
	return err;
}
