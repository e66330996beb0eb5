/* SPDX-License-Identifier: MIT */
/* The state of one import, and the steps that work on it. */
#ifndef WEFT_ONNX_IMPORT_H
#define WEFT_ONNX_IMPORT_H

#include <string.h>

#include <weft/onnx.h>

#include "file.h"

#define NO_NODE SIZE_MAX

/* A name that an input, an initialiser or a node's output defines. */
struct symbol {
	const char *name;
	size_t node; /* that writes it, or NO_NODE */
	Onnx__Tensor *initializer;
	bool sparse;
	bool read; /* by a node, or as an output of the graph */
	struct weft_value *value; /* once imported; an initialiser is, when first read */
};

struct refusal;

struct import {
	struct weft_onnx_options options;
	const char *path; /* NULL for a model in memory */
	Onnx__Model *model;
	struct weft_graph *graph;

	struct symbol *symbols; /* sorted by name */
	size_t nr_symbols;
	size_t *order; /* of the nodes, each after those that it reads */

	struct {
		char *folder; /* with symlinks resolved, as is the next */
		char *model_folder; /* of the file that @path leads to */
		void *files; /* a tsearch() tree */
	} external;

	struct refusal *refusals;
	size_t nr_refusals;
	size_t max_refusals;
	struct weft_value *stand_in; /* for whatever was refused, so that the rest can be checked */
};

/* ONNX's default domain has two names. */
static inline const char *weft_onnx_domain(const char *domain)
{
	return strcmp(domain, "ai.onnx") ? domain : "";
}

/* symbols.c: fills in the symbols and the order. Every name that is read then has a symbol. */
int weft_onnx_resolve(struct import *import);
struct symbol *weft_onnx_symbol(const struct import *import, const char *name);

/* A node's name, which may be written to @text. */
#define NODE_NAME_SIZE 96
const char *weft_onnx_node_name(const struct import *import, size_t index,
				char text[NODE_NAME_SIZE]);

/* opset.c: the lookups need the sort. A version of 0 means that the domain is not imported. */
int weft_onnx_sort_domains(Onnx__Model *model);
uint32_t weft_onnx_opset(const Onnx__Model *model, const char *domain);
bool weft_onnx_is_function(const Onnx__Model *model, const Onnx__Node *node);

/* node.c */
int weft_onnx_add_node(struct import *import, size_t index);

/* tensor.c: adding a tensor moves its data into the graph. */
int weft_onnx_declared_type(const Onnx__ValueInfo *info, struct weft_type *type);
int weft_onnx_add_tensor(struct import *import, Onnx__Tensor *tensor, struct weft_value **value);
int weft_onnx_value(struct import *import, const char *name, struct weft_value **value);

/* external.c: @data lives as long as the graph. */
int weft_onnx_external_data(struct import *import, const Onnx__Tensor *tensor, uint64_t bytes,
			    const void **data);
void weft_onnx_external_fini(struct import *import);

/*
 * report.c: takes the @status of importing @item. -ENOTSUP is noted and becomes 0, so that the
 * import goes on; at its end the verdict lists all that was noted.
 */
int weft_onnx_report(struct import *import, struct weft_onnx_item *item, int status);
int weft_onnx_verdict(struct import *import);
void weft_onnx_report_fini(struct import *import);

#endif
