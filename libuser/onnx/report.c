// SPDX-License-Identifier: MIT
/* Collects all that is unsupported in a model, and words it as one message. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "import.h"

/* Leaves room for a path in the library's message. */
#define VERDICT_SIZE 1700
#define TAIL_SIZE 64

struct refusal {
	uint32_t kind;
	size_t order;
	char *op; /* empty unless it is a node */
	char *name;
	char *reason;
};

static int note(struct import *import, struct weft_onnx_item *item)
{
	static const struct weft_type any = { .dtype = WEFT_FLOAT32, .rank = WEFT_DYNAMIC };
	struct refusal *refusal;

	if (import->nr_refusals == import->max_refusals) {
		size_t max = 2 * import->max_refusals + 16;

		refusal = reallocarray(import->refusals, max, sizeof(*refusal));
		if (!refusal)
			return no_memory();
		import->refusals = refusal;
		import->max_refusals = max;
	}
	refusal = &import->refusals[import->nr_refusals++];
	*refusal = (struct refusal){
		.kind = item->kind,
		.order = import->nr_refusals,
		.op = strdup(item->op ? item->op : ""),
		.name = strdup(item->name),
		.reason = strdup(weft_last_error()),
	};
	if (!refusal->op || !refusal->name || !refusal->reason)
		return no_memory();
	item->unsupported = refusal->reason;
	if (import->stand_in)
		return 0;
	return weft_graph_add_input(import->graph, "(unsupported)", &any, &import->stand_in);
}

int weft_onnx_report(struct import *import, struct weft_onnx_item *item, int status)
{
	int err = status == -ENOTSUP ? note(import, item) : status;

	item->size = sizeof(*item);
	if (!err && import->options.visit)
		import->options.visit(item, import->options.context);
	return err;
}

/* A reason without the names that lead up to it. */
static const char *cause(const struct refusal *refusal)
{
	const char *colon = strrchr(refusal->reason, ':');

	return colon ? colon : refusal->reason;
}

static int compare_groups(const struct refusal *a, const struct refusal *b)
{
	int order = a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->op, b->op);

	return order ? order : strcmp(cause(a), cause(b));
}

static int compare_refusals(const void *left, const void *right)
{
	const struct refusal *a = left, *b = right;
	int order = compare_groups(a, b);

	return order ? order : (a->order > b->order) - (a->order < b->order);
}

struct verdict {
	char text[VERDICT_SIZE + TAIL_SIZE];
	size_t length; /* VERDICT_SIZE or more once something has not fitted */
};

static __attribute__((format(printf, 2, 3))) void append(struct verdict *verdict,
							 const char *format, ...)
{
	va_list args;

	if (verdict->length >= VERDICT_SIZE)
		return;
	va_start(args, format);
	verdict->length += vsnprintf(verdict->text + verdict->length,
				     VERDICT_SIZE - verdict->length, format, args);
	va_end(args);
}

enum detail {
	WITH_REASONS,
	WITH_NAMES,
	WITH_COUNTS
};

static void describe(struct verdict *verdict, const struct refusal *first, size_t count,
		     enum detail detail)
{
	const char *noun = first->kind == WEFT_ONNX_NODE  ? "node" :
			   first->kind == WEFT_ONNX_INPUT ? "input" :
							    "output";

	if (first->kind == WEFT_ONNX_OPSET) {
		append(verdict, "%s", first->reason);
		return;
	}
	if (*first->op)
		append(verdict, "%.100s (", first->op);
	append(verdict, "%zu %s%s", count, noun, count > 1 ? "s" : "");
	if (detail <= WITH_NAMES)
		append(verdict, ", %s\"%.200s\"", count > 1 ? "first " : "", first->name);
	if (detail <= WITH_REASONS)
		append(verdict, ": %s", first->reason);
	if (*first->op)
		append(verdict, ")");
}

/* Lists as many groups of refusals as fit, and returns whether that was all. */
static bool list(const struct import *import, struct verdict *verdict, enum detail detail)
{
	const struct refusal *refusals = import->refusals;

	verdict->length = 0;
	for (size_t i = 0, end; i < import->nr_refusals; i = end) {
		size_t start = verdict->length;

		for (end = i + 1; end < import->nr_refusals; end++)
			if (compare_groups(&refusals[i], &refusals[end]))
				break;
		append(verdict, "%s", i ? "; " : "");
		describe(verdict, &refusals[i], end - i, detail);
		if (verdict->length >= VERDICT_SIZE) {
			snprintf(verdict->text + start, TAIL_SIZE, "; and %zu more nodes or values",
				 import->nr_refusals - i);
			return false;
		}
	}
	return true;
}

int weft_onnx_verdict(struct import *import)
{
	struct verdict verdict;

	if (!import->nr_refusals)
		return 0;
	qsort(import->refusals, import->nr_refusals, sizeof(*import->refusals), compare_refusals);
	for (enum detail detail = WITH_REASONS; detail <= WITH_COUNTS; detail++)
		if (list(import, &verdict, detail))
			break;
	return fail(-ENOTSUP, "unsupported: %s", verdict.text);
}

void weft_onnx_report_fini(struct import *import)
{
	for (size_t i = 0; i < import->nr_refusals; i++) {
		free(import->refusals[i].op);
		free(import->refusals[i].name);
		free(import->refusals[i].reason);
	}
	free(import->refusals);
}
