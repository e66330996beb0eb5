/* SPDX-License-Identifier: MIT */
/* A graph as its author built it: operators, attributes and constants, with no shapes yet. */
#ifndef WEFT_GRAPH_GRAPH_H
#define WEFT_GRAPH_GRAPH_H

#include <stdatomic.h>

#include <weft/graph.h>

#include "base/arena.h"

/* Inputs and outputs together. Each takes a slot of a program, and weights need a few too. */
#define WEFT_MAX_PORTS 1000

struct weft_value {
	const struct weft_graph *graph;
	uint32_t id;
	bool constant;
	struct weft_type type; /* of inputs and constants */
	const void *data;
};

struct weft_node {
	struct weft_node *next;
	const struct weft_op *op;
	const char *name; /* never empty */
	const char *label; /* how messages speak of it */
	uint32_t opset;
	uint32_t nr_inputs, nr_outputs, nr_attributes;
	struct weft_value **inputs;
	struct weft_value *outputs;
	struct weft_attribute *attributes;
};

/* An input or output of the graph. */
struct weft_port {
	const char *name;
	const char *label;
	struct weft_value *value;
};

struct weft_ports {
	struct weft_port *items;
	uint32_t count;
};

struct weft_graph {
	atomic_uint references;
	atomic_bool frozen;
	struct weft_scope scope;
	struct weft_node *nodes, **last_node;
	uint32_t nr_nodes, nr_values;
	struct weft_ports inputs, outputs;
	struct weft_keeper *keepers;
};

/* Takes a reference, after which the graph cannot change. */
struct weft_graph *weft_graph_freeze(struct weft_graph *graph);

/* Checks concrete input types against those that the graph declares. */
int weft_graph_check_inputs(const struct weft_graph *graph, const struct weft_type *inputs,
			    size_t nr_inputs);

#endif
