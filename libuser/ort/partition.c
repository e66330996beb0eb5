// SPDX-License-Identifier: MIT
/*
 * Chooses the nodes that Weft takes, and groups them.
 *
 * Each node gets the earliest stage that is no earlier than those of its inputs: odd if Weft takes
 * it, and even if not. No path then leaves an odd stage and comes back, so each is one partition.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider.h"

struct staged {
	const OrtNode *node;
	size_t stage;
	size_t index;
	bool is_read; /* by another stage, or from outside the graph */
};

/* A node alone in a graph. Its constants stay so, since operators ask that of some inputs. */
struct trial {
	struct weft_graph *graph;
	struct weft_value **inputs, **outputs;
	struct weft_type *input_types, *output_types;
	bool has_ranks;
};

static int add_trial_input(struct trial *trial, const OrtValueInfo *value, size_t index)
{
	struct weft_type *type = &trial->input_types[weft_graph_nr_inputs(trial->graph)];
	char name[32];
	int err =
		convert_constant(value, trial->graph, WEFT_CONSTANT_BORROW, &trial->inputs[index]);

	if (err != -ENOENT)
		return err;
	err = type_of_info(value, type);
	if (err)
		return err;
	trial->has_ranks &= type->rank != WEFT_DYNAMIC;
	for (int axis = 0; axis < type->rank; axis++)
		type->dims[axis] = type->dims[axis] < 0 ? 1 : type->dims[axis];
	snprintf(name, sizeof(name), "input %zu", index);
	return weft_graph_add_input(trial->graph, name, type, &trial->inputs[index]);
}

static int add_trial_output(struct trial *trial, const OrtValueInfo *value, size_t index)
{
	struct weft_type type;
	char name[32];
	int err = type_of_info(value, &type);

	if (!err && !weft_dtype_size(type.dtype))
		return weft_set_error(-ENOTSUP, "only constants may have 4-bit elements");
	snprintf(name, sizeof(name), "output %zu", index);
	return err ?: weft_graph_add_output(trial->graph, name, trial->outputs[index]);
}

/* Unknown lengths are guessed, so only a refusal counts, and not a mismatch. */
static int infer(const struct trial *trial)
{
	int err = weft_graph_infer(trial->graph, trial->input_types,
				   weft_graph_nr_inputs(trial->graph), trial->output_types,
				   weft_graph_nr_outputs(trial->graph));

	return err == -ENOTSUP || err == -ENOMEM ? err : 0;
}

/* 0 if Weft can run @node. */
static int try_node(struct reader *reader, const OrtNode *node, const struct values *in,
		    const struct values *out)
{
	struct trial trial = { .has_ranks = true };
	const char *owner = NULL;
	int err = ORT(Node_GetEpName, node, &owner);

	if (!err && owner && *owner)
		return weft_set_error(-EBUSY, "%s has it", owner);
	err = err ?: reader_alloc(reader, in->count, sizeof(void *), &trial.inputs);
	err = err ?: reader_alloc(reader, out->count, sizeof(void *), &trial.outputs);
	err = err ?: reader_alloc(reader, in->count, sizeof(struct weft_type), &trial.input_types);
	if (!err)
		err = reader_alloc(reader, out->count, sizeof(struct weft_type),
				   &trial.output_types);
	err = err ?: weft_graph_create(&trial.graph);
	for (size_t i = 0; !err && i < in->count; i++)
		err = in->items[i] ? add_trial_input(&trial, in->items[i], i) : 0;
	if (!err)
		err = convert_node(reader, node, trial.graph, trial.inputs, in->count, out,
				   trial.outputs);
	for (size_t i = 0; !err && i < out->count; i++)
		err = out->items[i] ? add_trial_output(&trial, out->items[i], i) : 0;
	if (!err && trial.has_ranks)
		err = infer(&trial);
	weft_graph_release(trial.graph);
	return err;
}

static int log_refusal(const struct provider *provider, const OrtNode *node)
{
	const char *name = "", *op = "";
	int err = ORT(Node_GetName, node, &name) ?: ORT(Node_GetOperatorType, node, &op);

	weft_set_error(0, "Weft leaves node \"%.300s\" (%.80s): %s", name, op, weft_last_error());
	if (err)
		return err;
	return ORT(Logger_LogMessage, provider->logger, ORT_LOGGING_LEVEL_INFO, weft_last_error(),
		   __FILE__, __LINE__, __func__);
}

/* Moves @staged to the stage of each value that it reads, or tells those of its final stage. */
static int follow(struct reader *reader, const struct values *values, struct staged *staged,
		  bool is_final)
{
	for (size_t i = 0; i < values->count; i++) {
		struct staged *writer;
		void **entry;
		int err;

		if (!values->items[i])
			continue;
		err = reader_find(reader, values->items[i], &entry);
		if (err)
			return err;
		writer = *entry;
		if (writer && is_final)
			writer->is_read |= writer->stage != staged->stage;
		else if (writer && writer->stage > staged->stage)
			staged->stage = writer->stage;
	}
	return 0;
}

static int note_outputs(struct reader *reader, const struct values *out, struct staged *staged)
{
	for (size_t i = 0; i < out->count; i++) {
		bool leaves = false;
		void **entry;
		int err;

		if (!out->items[i])
			continue;
		err = ORT(ValueInfo_IsGraphOutput, out->items[i], &leaves);
		err = err ?: reader_find(reader, out->items[i], &entry);
		if (err)
			return err;
		*entry = staged;
		staged->is_read |= leaves;
	}
	return 0;
}

static int stage_node(const struct provider *provider, struct reader *reader, struct staged *staged)
{
	struct values in = { 0 }, implicit = { 0 }, out = { 0 };
	int refusal, err = READ_VALUES(reader, Inputs, staged->node, &in);

	err = err ?: READ_VALUES(reader, ImplicitInputs, staged->node, &implicit);
	err = err ?: READ_VALUES(reader, Outputs, staged->node, &out);
	err = err ?: follow(reader, &in, staged, false) ?: follow(reader, &implicit, staged, false);
	if (err)
		return err;
	refusal = try_node(reader, staged->node, &in, &out);
	if (refusal == -ENOMEM)
		return refusal;
	if (refusal)
		err = log_refusal(provider, staged->node);
	staged->stage += staged->stage % 2 != !refusal;
	err = err ?: follow(reader, &in, staged, true) ?: follow(reader, &implicit, staged, true);
	return err ?: note_outputs(reader, &out, staged);
}

static int compare_stages(const void *left, const void *right)
{
	const struct staged *a = left, *b = right;

	if (a->stage != b->stage)
		return a->stage < b->stage ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

/* A stage that nothing reads would be a graph with no output. */
static int claim_stages(struct reader *reader, struct staged *all, OrtEpGraphSupportInfo *info)
{
	const OrtNodeFusionOptions options = { ORT_API_VERSION,
					       .drop_constant_initializers = true };
	int err = 0;

	qsort(all, reader->nr_nodes, sizeof(*all), compare_stages);
	for (size_t first = 0, end; !err && first < reader->nr_nodes; first = end) {
		bool is_read = false;

		for (end = first; end < reader->nr_nodes && all[end].stage == all[first].stage;
		     end++) {
			reader->nodes[end] = all[end].node;
			is_read |= all[end].is_read;
		}
		if (all[first].stage % 2 && is_read)
			err = from_status(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
				info, reader->nodes + first, end - first, &options));
	}
	return err;
}

int claim_nodes(const struct provider *provider, const OrtGraph *graph, OrtEpGraphSupportInfo *info)
{
	struct staged *all = NULL;
	struct reader reader;
	int err = reader_open(&reader, graph);

	err = err ?: reader_alloc(&reader, reader.nr_nodes, sizeof(*all), &all);
	for (size_t i = 0; !err && i < reader.nr_nodes; i++) {
		all[i] = (struct staged){ reader.nodes[i], .index = i };
		err = stage_node(provider, &reader, &all[i]);
	}
	err = err ?: claim_stages(&reader, all, info);
	reader_close(&reader);
	return err;
}
