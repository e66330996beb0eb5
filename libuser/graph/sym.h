/* SPDX-License-Identifier: MIT */
/*
 * Symbolic integers: expressions over the lengths of a graph's dynamic axes, and over the elements
 * of any inputs that decide shapes.
 *
 * Each carries a hint, its value for the shapes that the graph is being compiled with. Code that
 * needs a fact which simplification cannot prove takes it from the hints, and that records a guard.
 * The compiled graph then holds for all shapes that pass its guards.
 */
#ifndef WEFT_GRAPH_SYM_H
#define WEFT_GRAPH_SYM_H

#include "base/set.h"

/* Arithmetic wraps, division truncates, x / 0 is 0, and a comparison gives 0 or 1. */
enum weft_sym_op {
	WEFT_SYM_CONST,
	WEFT_SYM_AXIS,
	WEFT_SYM_ELEMENT,
	WEFT_SYM_CAPACITY,
	WEFT_SYM_ADD,
	WEFT_SYM_MUL,
	WEFT_SYM_DIV,
	WEFT_SYM_MIN,
	WEFT_SYM_MAX,
	WEFT_SYM_EQ,
	WEFT_SYM_LT,

	/* These take reals, which are syms that hold the bits of a float64, and mostly give one. */
	WEFT_SYM_TO_REAL, /* takes an integer */
	WEFT_SYM_TO_INT, /* gives an integer, as WEFT_EXPR_CAST does */
	WEFT_SYM_TO_FLOAT32, /* only rounds */
	WEFT_SYM_FLOOR,
	WEFT_SYM_CEIL,
	WEFT_SYM_ROUND,
	WEFT_SYM_SQRT,
	WEFT_SYM_REAL_ADD,
	WEFT_SYM_REAL_SUB,
	WEFT_SYM_REAL_MUL,
	WEFT_SYM_REAL_DIV,
	WEFT_SYM_REAL_MIN,
	WEFT_SYM_REAL_MAX,
	WEFT_SYM_REAL_LT, /* gives 0 or 1 */
};

/* Expressions are unique in their pool, so equal pointers mean equal values. */
struct weft_sym {
	struct weft_sym_pool *pool;
	uint32_t id;
	uint8_t op;
	bool guarded; /* it must equal its hint */
	struct weft_sym *a, *b;
	uint32_t input, index; /* of an axis or an element */
	int64_t hint;
	int64_t low, high; /* bounds on its value for any shapes */
	struct weft_sym *alias; /* an older or constant expression that a guard makes equal to it */
};

struct weft_sym_pool {
	struct weft_scope *scope;
	struct weft_set set;
	struct weft_sym **all; /* by id, so operands come first */
	uint32_t count;
};

/* A store's room, and the keys that attention is set up for, are multiples of this. */
#define WEFT_CACHE_GRAIN 256

struct weft_cached {
	uint32_t input, output, axis;
};

/* The entries of a cache, each an input and an output of the graph, and their room. */
struct weft_caching {
	struct weft_cached *entries;
	uint32_t count;
	int64_t capacity;
};

/* What a set-up knows of a graph's inputs. @values, and each entry of it, may be NULL. */
struct weft_feed {
	const struct weft_type *types;
	const void *const *values;
	const struct weft_caching *caching; /* NULL but for the step of a cache */
};

static inline const void *weft_feed_values(const struct weft_feed *feed, size_t input)
{
	return feed->values ? feed->values[input] : NULL;
}

/* The bits of an element: sign-extended if int32, and 0 or 1 if bool. */
uint64_t weft_element_bits(uint32_t dtype, const void *data, size_t index);

struct weft_sym *weft_sym_const(struct weft_sym_pool *pool, int64_t value);
struct weft_sym *weft_sym_axis(struct weft_sym_pool *pool, uint32_t input, uint32_t axis,
			       int64_t hint);
struct weft_sym *weft_sym_element(struct weft_sym_pool *pool, uint32_t input, uint32_t index,
				  int64_t hint);
struct weft_sym *weft_sym_capacity(struct weft_sym_pool *pool, int64_t hint);

struct weft_sym *weft_sym_add(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_sub(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_mul(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_div(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_min(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_max(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_eq(struct weft_sym *a, struct weft_sym *b);
struct weft_sym *weft_sym_lt(struct weft_sym *a, struct weft_sym *b);

/* a * factor + addend */
struct weft_sym *weft_sym_affine(struct weft_sym *a, int64_t factor, int64_t addend);

/* The quotient rounded up, for a >= 0 and a divisor > 0. */
struct weft_sym *weft_sym_div_up(struct weft_sym *a, int64_t divisor);

/* A constant real, one of the operations on reals (@b is NULL if it takes one), and a hint. */
struct weft_sym *weft_sym_number(struct weft_sym_pool *pool, double value);
struct weft_sym *weft_sym_real(uint8_t op, struct weft_sym *a, struct weft_sym *b);
double weft_sym_real_hint(const struct weft_sym *real);

/* What is proven. These record nothing, and "false" may mean "not known". */
static inline bool weft_sym_is_const(const struct weft_sym *sym)
{
	return sym->op == WEFT_SYM_CONST;
}

static inline bool weft_sym_is(const struct weft_sym *sym, int64_t value)
{
	return weft_sym_is_const(sym) && sym->hint == value;
}

/* The one that stands for all the syms that guards have made equal to @sym. */
struct weft_sym *weft_sym_root(struct weft_sym *sym);
bool weft_sym_same(struct weft_sym *a, struct weft_sym *b);

/* What is true of the hints. Each records a guard unless it is proven. */
int64_t weft_sym_fix(struct weft_sym *sym);
bool weft_sym_equal(struct weft_sym *a, struct weft_sym *b);
bool weft_sym_equals(struct weft_sym *a, int64_t value);
bool weft_sym_below(struct weft_sym *a, int64_t value);

/* Fills @values, by id. False if @feed breaks a guard, or lacks values that are needed. */
bool weft_sym_evaluate(const struct weft_sym_pool *pool, const struct weft_feed *feed,
		       int64_t *values);

#endif
