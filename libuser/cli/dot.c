// SPDX-License-Identifier: MIT
/* Draws a set-up in Graphviz's language: a box per kernel, and a frame per stream. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Graphviz refuses very long strings, and nobody reads them. */
#define MAX_NAME 200

/* In a label, a backslash starts an escape and an ampersand an entity. */
static int print_name(const char *name)
{
	char part[MAX_NAME + 1], *text;

	snprintf(part, sizeof(part), "%s", name);
	text = printable_copy(part);
	if (!text)
		return no_memory();
	for (const char *c = text; *c; c++)
		printf(*c == '&' ? "%camp;" : strchr("\"\\", *c) ? "\\%c" : "%c", *c);
	fputs(strlen(name) > MAX_NAME ? "..." : "", stdout);
	free(text);
	return 0;
}

static int draw_box(const struct weft_kernel_info *kernel)
{
	char text[WEFT_TYPE_TEXT_SIZE];
	int err;

	printf("\t\tk%u [label=\"%u  %s\\n", kernel->index, kernel->index, kernel->kernel);
	err = print_name(kernel->node);
	printf("\\n%s\"];\n", weft_type_format(&kernel->output, text));
	return err;
}

/* Solid for data, and dashed for a wait. */
static void draw_edges(const struct weft_kernel_info *kernel)
{
	for (size_t i = 0; i < kernel->nr_operands; i++) {
		size_t first = 0;

		while (kernel->sources[first] != kernel->sources[i])
			first++;
		if (first == i && kernel->sources[i] != WEFT_NO_INDEX)
			printf("\tk%u -> k%u;\n", kernel->sources[i], kernel->index);
	}
	for (uint32_t i = 0; i < kernel->nr_waits; i++)
		printf("\tk%u -> k%u [style=dashed, color=red, label=wait];\n", kernel->waits[i],
		       kernel->index);
}

int dot_print(const struct weft_operation *operation)
{
	struct weft_operation_info info = { .size = sizeof(info) };
	struct weft_kernel_info kernel = { .size = sizeof(kernel) };
	int err = weft_operation_get_info(operation, &info);

	if (err)
		return err;
	printf("digraph weft {\n\tnode [shape=box, style=filled, fillcolor=white];\n");
	if (info.flags & WEFT_OPERATION_HOST_STAGES)
		printf("\tlabel=\"Up to the first point where data decides what follows\";\n");
	for (uint32_t stream = 0; !err && stream < info.nr_streams; stream++) {
		printf("\tsubgraph cluster_%u {\n\t\tlabel=\"stream %u\";\n", stream, stream);
		printf("\t\tstyle=filled;\n\t\tfillcolor=\"/pastel28/%u\";\n", stream + 1);
		for (size_t i = 0; !err && i < info.nr_kernels; i++) {
			err = weft_operation_get_kernel(operation, i, &kernel);
			if (!err && kernel.stream == stream)
				err = draw_box(&kernel);
		}
		printf("\t}\n");
	}
	for (size_t i = 0; !err && i < info.nr_kernels; i++) {
		err = weft_operation_get_kernel(operation, i, &kernel);
		if (!err)
			draw_edges(&kernel);
	}
	printf("}\n");
	return err;
}
