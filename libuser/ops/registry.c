// SPDX-License-Identifier: MIT
/* The index of all the operators' tables, which is built on first use. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "graph/signature.h"
#include "ops/control.h"
#include "ops/ops.h"

/* clang-format off */
static const struct weft_op *const tables[] = {
	weft_activation_ops,
	weft_arithmetic_ops,
	weft_attention_ops,
	weft_control_ops,
	weft_conv_ops,
	weft_einsum_ops,
	weft_grouped_attention_ops,
	weft_index_ops,
	weft_loss_ops,
	weft_matmul_ops,
	weft_multi_head_ops,
	weft_norm_ops,
	weft_pool_ops,
	weft_quant_block_ops,
	weft_quant_ops,
	weft_quant_product_ops,
	weft_recurrent_ops,
	weft_reduce_ops,
	weft_region_ops,
	weft_resize_ops,
	weft_rotary_ops,
	weft_sample_ops,
	weft_select_ops,
	weft_shape_ops,
	weft_signal_ops,
	weft_slice_ops,
};
/* clang-format on */

/* Static, so that building it cannot fail. A test compares it with ONNX's own list. */
static struct entry {
	const char *name;
	const struct weft_op *op;
	struct weft_signature signature;
} entries[256];
static struct weft_operand cells[2048];
static size_t nr_entries;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static void build_index(void)
{
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct weft_op *op = tables[i];
		     op->name && nr_entries < ARRAY_SIZE(entries); op++) {
			struct entry *entry = &entries[nr_entries++];

			entry->name = op->name;
			entry->op = op;
			used += weft_signature_parse(op->signature, cells + used,
						     ARRAY_SIZE(cells) - used, &entry->signature);
		}
	}
	qsort(entries, nr_entries, sizeof(*entries), compare_names);
}

static const struct entry *find(const char *name)
{
	pthread_once(&once, build_index);
	return bsearch(&(struct entry){ name }, entries, nr_entries, sizeof(*entries),
		       compare_names);
}

const struct weft_op *weft_op_find(const char *name)
{
	const struct entry *entry = find(name);

	return entry ? entry->op : NULL;
}

const struct weft_signature *weft_op_signature(const struct weft_op *op)
{
	return &find(op->name)->signature;
}

const char *weft_op_why_missing(const char *name)
{
	static const struct {
		const char *part, *why;
	} families[] = {
		{ "Sequence", ", since sequences are not" },
		{ "Optional", ", since values of optional type are not" },
		{ "String", ", since strings are not" },
		{ "Regex", ", since strings are not" },
		{ "Random", ", since random numbers are not" },
		{ "Bernoulli", ", since random numbers are not" },
		{ "Multinomial", ", since random numbers are not" },
		{ ".training::", ", since training is not" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (strstr(name, families[i].part))
			return families[i].why;
	return "";
}

int weft_operator_get_info(size_t index, struct weft_operator_info *info)
{
	struct weft_operator_info found = { sizeof(found) };

	pthread_once(&once, build_index);
	if (index >= nr_entries)
		return weft_fail(-ERANGE, "there are only %zu operators", nr_entries);
	found.name = entries[index].name;
	found.first_opset = entries[index].op->first_opset;
	found.last_opset = weft_op_last_opset(entries[index].op);
	found.signature = entries[index].signature;
	return weft_struct_write(info, &found, sizeof(found), "weft_operator_info");
}
