// SPDX-License-Identifier: MIT
/* One step of a model with a cache. */
#include <stdlib.h>

#include "run/cache.h"

/* Pins the caller's tensor for @port, and notes an input's type and values. */
static int take(struct weft_cache *cache, uint32_t port, struct weft_tensor *tensor)
{
	bool input = port < cache->operation->nr_inputs;
	const char *label = weft_operation_port_label(cache->operation, port);

	if (!tensor && input && !cache->is_cached[port])
		return weft_fail(-EINVAL, "%s has no tensor", label);
	if (!tensor)
		return 0;
	if (cache->is_cached[port])
		return weft_fail(-EINVAL, "%s is in the cache, so it takes no tensor", label);
	if (weft_buffer_device(tensor->region.buffer) != cache->operation->model->device)
		return weft_fail(-EXDEV, "%s is on another device", label);
	cache->tensors[port] = weft_tensor_pin(tensor);
	for (uint32_t i = 0; !input && i < port; i++)
		if (cache->tensors[i] &&
		    weft_regions_overlap(&tensor->region, &cache->tensors[i]->region))
			return weft_fail(-EINVAL, "%s overlaps %s", label,
					 weft_operation_port_label(cache->operation, i));
	if (input) {
		cache->types[port] = tensor->type;
		cache->values[port] = weft_tensor_peek(tensor);
	}
	return 0;
}

static struct weft_type store_type(const struct weft_setup *setup, size_t entry)
{
	return weft_prim_type(setup->variant->ir.stores[entry].store, setup->values);
}

/* A set-up sizes the stores to fit. If that is more than the capacity, a larger one is set up. */
static int set_up(struct weft_cache *cache, struct weft_setup **setup)
{
	const struct weft_feed feed = { cache->types, cache->values, &cache->caching };
	struct weft_model *model = cache->operation->model;
	int64_t capacity;
	int err;

	do {
		capacity = cache->caching.capacity;
		weft_setup_release(*setup);
		*setup = NULL;
		err = weft_model_get_setup(model, model->graph, (struct weft_position){ 0 }, &feed,
					   cache->operation->id, setup);
		for (size_t i = 0; !err && (*setup)->variant->ir.last && i < feed.caching->count;
		     i++) {
			struct weft_type *store = &cache->next_shelves[i].type;

			*store = store_type(*setup, i);
			if (!cache->shelves[i].fixed)
				err = weft_cache_raise_capacity(
					cache, store->dims[feed.caching->entries[i].axis]);
		}
	} while (!err && capacity != cache->caching.capacity);
	return err;
}

static int bind_output(struct weft_cache *cache, const struct weft_setup *setup, uint32_t port)
{
	char wanted[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];
	const struct weft_type *type = &setup->types[port];
	struct weft_tensor **tensor = &cache->tensors[port];

	if (!*tensor)
		return weft_tensor_create(setup->device, type, NULL, tensor);
	if (!weft_type_equal(&(*tensor)->type, type))
		return weft_fail(-EINVAL, "%s comes out as %s, but its tensor is %s",
				 weft_operation_port_label(cache->operation, port),
				 weft_type_format(type, wanted),
				 weft_type_format(&(*tensor)->type, given));
	return 0;
}

static int bind(struct weft_cache *cache, const struct weft_setup *setup)
{
	struct weft_operation *operation = cache->operation;
	uint32_t nr_inputs = operation->nr_inputs;
	int err = weft_operation_reserve(operation, setup);
	struct weft_region *ports;

	if (!err)
		err = weft_operation_own_arena(operation, setup->info.workspace_bytes,
					       &operation->regions[WEFT_ARENA_SLOT]);
	if (err)
		return err;
	ports = operation->regions + WEFT_FIRST_PORT_SLOT;
	for (uint32_t port = 0; port < nr_inputs + operation->nr_outputs; port++) {
		if (cache->is_cached[port])
			continue;
		err = port < nr_inputs ? 0 : bind_output(cache, setup, port);
		if (err)
			return err;
		ports[port] = cache->tensors[port]->region;
		ports[port].flags = port < nr_inputs ? 0 : WEFT_REGION_WRITE;
	}
	/* A store is in its input's slot, and no command uses its output's. */
	for (size_t i = 0; i < cache->caching.count; i++) {
		const struct weft_cached *entry = &cache->caching.entries[i];

		ports[entry->input] =
			(struct weft_region){ cache->buffer, cache->shelves[i].offset,
					      cache->shelves[i].size, WEFT_REGION_WRITE };
		ports[nr_inputs + entry->output] = ports[entry->input];
	}
	weft_variant_bind_constants(setup->variant, operation->regions);
	return 0;
}

static int run_in_place(struct weft_cache *cache, struct weft_queue *queue,
			struct weft_setup *setup, int64_t start_ns)
{
	const struct weft_ir *ir = &setup->variant->ir;
	struct weft_operation *operation = cache->operation;
	struct weft_run run = { operation->model->graph, setup->device, operation->id,
				.flags = WEFT_EVENT_FLAG_DEVICE_DONE | WEFT_EVENT_FLAG_WAITED };
	struct weft_dispatch dispatch = { queue, NULL, setup->variant->nr_slots, .wait = true,
					  .cancelled = &operation->cancelled };
	int err = weft_cache_reshelve(cache, queue) ?: bind(cache, setup);

	if (err)
		return err;
	cache->info = (struct weft_cache_info){ .nr_kernels = setup->info.nr_kernels,
						.setup_ns = (uint64_t)(weft_now_ns() - start_ns),
						.nr_recorded = setup->info.nr_kernels -
							       setup->nr_borrowed };
	dispatch.regions = operation->regions;
	weft_run_begin(&run, 0);
	err = weft_submit_setup(setup, &run, true, &dispatch);
	for (size_t i = 0; !err && i < cache->caching.count; i++) {
		*weft_cache_type(cache, i) = weft_prim_type(ir->stores[i].present, setup->values);
		cache->info.nr_in_place += ir->stores[i].in_place;
	}
	return err;
}

static int write_back(struct weft_cache *cache, struct weft_queue *queue)
{
	struct weft_tensor **outputs = cache->tensors + cache->operation->nr_inputs;
	size_t count = cache->caching.count;
	struct weft_type *before = calloc(count, sizeof(*before));
	int err = before ? 0 : weft_no_memory();

	for (size_t i = 0; before && i < count; i++)
		before[i] = *weft_cache_type(cache, i);
	for (size_t i = 0; !err && i < count; i++)
		err = weft_cache_write(cache, queue, i, outputs[cache->caching.entries[i].output]);
	for (size_t i = 0; err && before && i < count; i++) {
		uint32_t axis = cache->caching.entries[i].axis;

		weft_cache_type(cache, i)->dims[axis] = before[i].dims[axis];
	}
	free(before);
	return err;
}

/* What passes between host stages is dense, so the entries go out and come back as tensors. */
static int run_on_copies(struct weft_cache *cache, struct weft_queue *queue)
{
	struct weft_operation *operation = cache->operation;
	struct weft_tensor **outputs = cache->tensors + operation->nr_inputs;
	const struct weft_arguments arguments = { sizeof(arguments), cache->tensors,
						  operation->nr_inputs, outputs,
						  operation->nr_outputs };
	int err = weft_operation_setup_with_values(operation, cache->types, cache->values,
						   operation->nr_inputs);

	for (size_t i = 0; !err && i < cache->caching.count; i++)
		err = weft_cache_read(cache, queue, i,
				      &cache->tensors[cache->caching.entries[i].input]);
	err = err ?: weft_operation_prepare(operation, &arguments);
	err = err ?: weft_operation_run(operation, queue);
	for (uint32_t i = 0; !err && i < operation->nr_outputs; i++)
		if (!outputs[i])
			err = weft_operation_get_output(operation, i, &outputs[i]);
	weft_operation_unprepare(operation);
	cache->info = (struct weft_cache_info){ 0 };
	return err ?: write_back(cache, queue);
}

static int step(struct weft_cache *cache, struct weft_queue *queue, int64_t start_ns)
{
	struct weft_graph *graph = cache->operation->model->graph;
	struct weft_setup *setup = NULL;
	int err = weft_graph_check_inputs(graph, cache->types, graph->inputs.count);

	if (!err && !cache->has_stages) {
		uint64_t span_ns = weft_span_begin(graph);

		err = set_up(cache, &setup);
		weft_span_end(graph, cache->operation->id, "setup", span_ns, err);
		cache->has_stages = !err && !setup->variant->ir.last;
	}
	if (!err)
		err = cache->has_stages ? run_on_copies(cache, queue) :
					  run_in_place(cache, queue, setup, start_ns);
	weft_setup_release(setup);
	return err;
}

int weft_cache_run(struct weft_cache *cache, struct weft_queue *queue,
		   struct weft_tensor *const *inputs, size_t nr_inputs,
		   struct weft_tensor **outputs, size_t nr_outputs)
{
	const struct weft_operation *operation = cache->operation;
	int64_t start_ns = weft_now_ns();
	int err = 0;

	if (nr_inputs != operation->nr_inputs || nr_outputs != operation->nr_outputs)
		return weft_fail(-EINVAL, "the graph has %u inputs and %u outputs, not %zu and %zu",
				 operation->nr_inputs, operation->nr_outputs, nr_inputs,
				 nr_outputs);
	if (!inputs || !outputs)
		return weft_fail(-EINVAL, "an array of tensors is missing");
	if (weft_queue_device(queue) != operation->model->device)
		return weft_fail(-EXDEV, "the queue is on another device");
	for (uint32_t port = 0; !err && port < nr_inputs + nr_outputs; port++)
		err = take(cache, port,
			   port < nr_inputs ? inputs[port] : outputs[port - nr_inputs]);
	err = err ?: step(cache, queue, start_ns);

	for (uint32_t port = 0; port < nr_inputs + nr_outputs; port++) {
		if (!err && port >= nr_inputs && !cache->is_cached[port] &&
		    !outputs[port - nr_inputs])
			outputs[port - nr_inputs] = weft_tensor_retain(cache->tensors[port]);
		weft_tensor_unpin(cache->tensors[port]);
		cache->tensors[port] = NULL;
	}
	return err;
}
