/* SPDX-License-Identifier: MIT */
/* A graph as its author built it: operators, attributes and constants, with no shapes yet. */
#ifndef WEFT_GRAPH_GRAPH_H
#define WEFT_GRAPH_GRAPH_H

#include <stdatomic.h>

#include <weft/graph.h>

#include "base/set.h"

/* Inputs and outputs together. Each takes a slot of a program, and weights need a few too. */
#define WEFT_MAX_PORTS 1000

/* Longer names are cut in messages, to leave room for the cause. */
#define WEFT_LABEL_NAME "%.300s"
#define WEFT_LABEL_SIZE 400

struct weft_value {
	const struct weft_graph *graph;
	uint32_t id;
	bool constant;
	struct weft_type type; /* of inputs and constants */
	const void *data;
	const struct weft_node *producer;
	uint32_t input; /* 1 + its position, if it is an input */
	uint32_t needed_until; /* 1 + the index of its last reader; UINT32_MAX for an output */
	bool mapped; /* see WEFT_CONSTANT_MAPPED */
};

struct weft_node {
	const struct weft_graph *graph;
	const struct weft_op *op;
	const char *name; /* never empty */
	const char *label; /* how messages speak of it */
	uint32_t index, opset;
	uint32_t nr_inputs, nr_outputs, nr_attributes, nr_bodies;
	struct weft_value **inputs;
	struct weft_value *outputs;
	struct weft_attribute *attributes; /* sorted by name */
	struct weft_body {
		const char *name;
		struct weft_graph *graph;
	} bodies[2]; /* its attributes that are graphs, or what a user's operator lowered to */
};

/* An input or output of the graph. */
struct weft_port {
	const char *name;
	const char *label;
	struct weft_value *value;
	const char *axis_names[WEFT_MAX_RANK];
	struct weft_type hint; /* of an output; WEFT_ANY_DTYPE for none */
};

struct weft_ports {
	struct weft_port *items;
	uint32_t count;
};

/* A value of the parent that a nested graph reads, and the one that stands for it there. */
struct weft_import {
	struct weft_value *outer, *inner;
};

struct weft_graph {
	/* Nested graphs borrow their ancestors' constants, so the outermost counts for them all. */
	struct weft_graph *root, *parent;
	atomic_uint references;
	atomic_bool frozen;
	uint64_t id;
	struct weft_hub *hub;
	struct weft_scope scope;
	struct weft_node **nodes;
	uint32_t nr_nodes, nr_values;
	struct weft_set node_set, import_set;
	struct weft_ports inputs, outputs;
	struct weft_import *imports; /* but for constants */
	uint32_t nr_imports;
	uint32_t depth, height; /* levels of graphs around it, and within it */
	uint64_t weight; /* nodes, with those of nested graphs */
	struct weft_keeper *keepers;
};

/* graph.c */

/* Takes a reference, after which the graph cannot change. -EINVAL if it is nested. */
int weft_graph_freeze(struct weft_graph *graph);

/* Runs @work in the scope of @graph, if that may still change. */
int weft_graph_change(struct weft_graph *graph, void (*work)(void *context), void *context);

/* Makes *@value, which may be an ancestor's, a value of @graph. Leaves a stranger's alone. */
int weft_graph_reach(struct weft_graph *graph, struct weft_value **value);

/* Checks concrete input types against those that the graph declares. */
int weft_graph_check_inputs(const struct weft_graph *graph, const struct weft_type *inputs,
			    size_t nr_inputs);

/* node.c */

const struct weft_attribute *weft_node_attribute(const struct weft_node *node, const char *name);

#endif
