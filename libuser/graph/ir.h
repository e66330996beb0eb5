/* SPDX-License-Identifier: MIT */
/*
 * The graph of primitives that operators lower to and passes rewrite.
 *
 * A primitive is one tensor with a symbolic shape: a source, a view, or a kernel's result. It says
 * nothing of layout, which each set-up chooses. Builders check their operands and fail the scope,
 * fold what they can, and return an existing primitive where there is an equal one.
 */
#ifndef WEFT_GRAPH_IR_H
#define WEFT_GRAPH_IR_H

#include "graph/graph.h"
#include "graph/sym.h"
#include "weft_cmd.h"

#define WEFT_TYPE_BIT(dtype) (1u << (dtype))
#define WEFT_HALVES (WEFT_TYPE_BIT(WEFT_FLOAT16) | WEFT_TYPE_BIT(WEFT_BFLOAT16))
#define WEFT_FLOATS (WEFT_HALVES | WEFT_TYPE_BIT(WEFT_FLOAT32) | WEFT_TYPE_BIT(WEFT_FLOAT64))
#define WEFT_INDICES (WEFT_TYPE_BIT(WEFT_INT32) | WEFT_TYPE_BIT(WEFT_INT64))
#define WEFT_SIGNED (WEFT_INDICES | WEFT_TYPE_BIT(WEFT_INT8) | WEFT_TYPE_BIT(WEFT_INT16))
#define WEFT_UNSIGNED                                                                          \
	(WEFT_TYPE_BIT(WEFT_UINT8) | WEFT_TYPE_BIT(WEFT_UINT16) | WEFT_TYPE_BIT(WEFT_UINT32) | \
	 WEFT_TYPE_BIT(WEFT_UINT64))
#define WEFT_BYTES (WEFT_TYPE_BIT(WEFT_INT8) | WEFT_TYPE_BIT(WEFT_UINT8))
#define WEFT_NIBBLES (WEFT_TYPE_BIT(WEFT_INT4) | WEFT_TYPE_BIT(WEFT_UINT4))
#define WEFT_NUMBERS (WEFT_FLOATS | WEFT_SIGNED | WEFT_UNSIGNED)
#define WEFT_BOOLS WEFT_TYPE_BIT(WEFT_BOOL)
#define WEFT_ANY_TYPE (WEFT_NUMBERS | WEFT_BOOLS)

/* The largest integer tensor whose elements are followed symbolically. */
#define WEFT_MAX_KNOWN 256

enum weft_prim_kind {
	WEFT_PRIM_INPUT, /* p.input, its cell */
	WEFT_PRIM_DATA, /* a constant of the graph, told from others by p.data */
	WEFT_PRIM_KNOWN, /* a small integer or bool tensor whose elements are syms */
	WEFT_PRIM_NIBBLES, /* a 4-bit tensor, whose operand is its bytes; never computed itself */

	WEFT_PRIM_RESHAPE,
	WEFT_PRIM_TRANSPOSE, /* p.perm */
	WEFT_PRIM_SLICE, /* p.slice, starting at syms[0] */
	WEFT_PRIM_EXPAND, /* keeps the rank */

	WEFT_PRIM_COPY, /* into row-major order */
	WEFT_PRIM_CONCAT, /* p.axis */
	WEFT_PRIM_EXPR, /* steps */
	WEFT_PRIM_REDUCE, /* p.reduce, over trailing axes */
	WEFT_PRIM_GATHER, /* data, indices; p.gather */
	WEFT_PRIM_PACK,
	WEFT_PRIM_MATMUL, /* a, b, bias, addend; p.product. A b of rank 2 serves the whole batch. */
	WEFT_PRIM_CONV, /* x[N, C, ...], weights, bias, addend; p.product; syms are the pads */
	WEFT_PRIM_POOL, /* x[N, C, ...]; p.pool; syms are the pads */
	WEFT_PRIM_SOFTMAX, /* p.softmax, along the last axis */
	WEFT_PRIM_NORM, /* x, scale, bias; p.norm */
	WEFT_PRIM_ATTENTION, /* q, k, v, mask, first, end; p.attention */
	WEFT_PRIM_SCATTER, /* data, updates, indices; p.scatter */
	WEFT_PRIM_SCAN, /* p.scan */
	WEFT_PRIM_SORT, /* p.sort, along the last axis */
	WEFT_PRIM_SUPPRESS, /* candidates, boxes, threshold, limit */
	WEFT_PRIM_QMATMUL, /* as MATMUL and CONV, then the zero points and the scale */
	WEFT_PRIM_QCONV,
	WEFT_PRIM_MIXED_MATMUL, /* as MATMUL, then the scales and the zeros; p.mixed */
};

/* Operands of MATMUL and CONV. */
enum {
	WEFT_WEIGHTS = 1,
	WEFT_BIAS,
	WEFT_ADDEND,
	WEFT_PRODUCT_INPUTS
};

/* The further operands of QMATMUL, whose zero points broadcast, and of QCONV. */
enum {
	WEFT_INPUT_ZERO = WEFT_PRODUCT_INPUTS,
	WEFT_WEIGHTS_ZERO,
	WEFT_SCALE,
	WEFT_QUANTISED_INPUTS
};

/* The further operands of MIXED_MATMUL. */
enum {
	WEFT_BLOCK_SCALES = WEFT_PRODUCT_INPUTS,
	WEFT_BLOCK_ZEROS,
	WEFT_MIXED_INPUTS
};

/* Operands of ATTENTION. Those after the mask may be left off. */
enum {
	WEFT_KEYS = 1,
	WEFT_VALUES,
	WEFT_MASK,
	WEFT_FIRST_KEY,
	WEFT_END_KEY,
	WEFT_ATTENTION_INPUTS
};

/* How the weights of MATMUL or CONV are arranged. */
enum weft_weights {
	WEFT_WEIGHTS_PLAIN,
	WEFT_WEIGHTS_PACKED,
	WEFT_WEIGHTS_DEPTHWISE,
	WEFT_WEIGHTS_WINOGRAD_2, /* transformed for patches of that side, and packed */
	WEFT_WEIGHTS_WINOGRAD_4,
};

/* Windows always have three axes, the leading ones trivial; pads are 3 before, then 3 after. */
#define WEFT_WINDOW_AXES 3

/* Compared as bytes, so it has no padding and no pointers. */
union weft_params {
	uint32_t words[20];
	uint32_t input;
	struct {
		uint64_t address;
		uint64_t mapped; /* see WEFT_CONSTANT_MAPPED */
	} data;
	struct {
		uint32_t input;
		uint32_t is_store; /* all the room that a cache has for that input */
	} cell;
	uint32_t axis;
	struct {
		uint32_t axis;
		uint32_t only_lengthens; /* in a cache, later parts may hold anything */
	} join;
	uint32_t perm[WEFT_MAX_RANK];
	struct {
		int64_t step;
		uint64_t axis;
	} slice;
	struct {
		uint32_t axis;
		uint32_t by_element; /* indices have the output's shape, as in GatherElements */
	} gather;
	struct {
		struct weft_cmd_conv command;
		uint32_t groups;
		uint32_t weights;
	} product;
	struct {
		struct weft_cmd_scatter command;
		uint32_t axis;
		uint32_t in_place; /* of a store; a fourth operand only has to be computed first */
	} scatter;
	struct {
		struct weft_cmd_scan command;
		uint32_t axis;
		uint32_t reverse;
	} scan;
	struct {
		uint32_t flags;
	} sort;
	struct weft_cmd_mixed mixed; /* shares the product's epilogue, and leaves its .weights */
	struct weft_cmd_reduce reduce;
	struct weft_cmd_pool pool;
	struct weft_cmd_softmax softmax;
	struct weft_cmd_norm norm;
	struct weft_cmd_attention attention;
};

struct weft_shape {
	int rank;
	struct weft_sym *dims[WEFT_MAX_RANK];
};

/* A dense tensor outside the arena. */
struct weft_home {
	uint64_t offset;
	uint32_t slot; /* never the arena's, so 0 means no home */
	bool shared; /* in memory that the host maps, rather than the engine's own */
	bool donated; /* an input that may be overwritten once it has been read */
};

/* A node as it was lowered. One in a nested graph has an origin for each use of that graph. */
struct weft_origin {
	const struct weft_node *node;
	const char *id; /* its path from the graph that is being lowered */
	const char *label;
	uint32_t index;
	struct weft_prim **in, **out; /* before the passes */
	const struct weft_body *inlined; /* if it was lowered by lowering that */
};

/* How far a graph's run has come with a node whose lowering needs the results of earlier ones. */
enum weft_progress {
	WEFT_NOT_BEGUN,
	WEFT_INPUTS_READ, /* its inputs have been computed, and the host can read them */
	WEFT_MEASURED, /* so has what weft_call_measure() asks for */
};

/* Where a segment of a graph begins. */
struct weft_position {
	uint32_t node;
	uint32_t progress;
};

struct weft_prim {
	/* What it computes. */
	uint32_t kind;
	uint32_t dtype;
	struct weft_shape shape;
	uint32_t nr_inputs, nr_syms, nr_steps;
	struct weft_prim **inputs; /* NULL for an absent operand */
	struct weft_sym **syms;
	struct weft_expr_step *steps;
	union weft_params p;
	const void *data;

	/* What follows from that. */
	struct weft_ir *ir;
	const struct weft_origin *origin; /* NULL for inputs and constants */
	bool constant; /* the same in every run, whatever the shapes */

	/* Set by weft_ir_sort(). */
	uint32_t index, nr_users, epoch;

	/* Set by the compiler. */
	struct weft_prim *replacement;
	struct weft_home home;
};

/* An entry of a cache, once it has been moved into its store. */
struct weft_store_port {
	struct weft_prim *store; /* before the step */
	struct weft_prim *present; /* the output as it was lowered, for its type */
	bool in_place;
};

struct weft_ir {
	struct weft_scope scope;
	struct weft_sym_pool syms;
	struct weft_set set;
	const struct weft_graph *graph;
	const struct weft_origin *origin; /* given to new primitives */
	struct weft_origin **origins;
	uint32_t nr_origins;
	bool may_narrow; /* see WEFT_MODEL_ALLOW_NARROWING */
	bool no_winograd; /* and WEFT_MODEL_NO_WINOGRAD */

	/* The segment, and its ports, each of which has a cell: see graph/lower.h. */
	struct weft_position start, end;
	const struct weft_node *host; /* runs on the host after the segment, and before its end */
	bool last; /* its outputs are the graph's */
	struct weft_prim **inputs, **outputs;
	uint32_t nr_inputs, nr_outputs;
	uint32_t *output_cells;
	uint32_t by_value[WEFT_MAX_PORTS], nr_by_value; /* cells whose elements decide shapes */
	struct weft_caching caching; /* the feed's, with its capacity as a hint; or zero */
	struct weft_store_port *stores; /* per entry, if the segment is the whole graph */
	struct weft_lowering *lowering; /* while it is under way */

	struct weft_prim **order; /* from the latest weft_ir_sort() */
	uint32_t nr_ordered, nr_prims, epoch;
	struct weft_visit *stack;
	uint32_t capacity; /* of order and stack */
};

#define weft_ir_fail(ir, ...) weft_scope_fail(&(ir)->scope, __VA_ARGS__)

/* ir.c */

/* Returns the primitive that @key describes, copying its arrays. */
struct weft_prim *weft_prim_make(struct weft_ir *ir, const struct weft_prim *key);

/*
 * Lists in ir->order what @roots need, operands first, and counts users. It applies replacements,
 * to @roots too, and does not look behind a primitive that has a home.
 */
void weft_ir_sort(struct weft_ir *ir, struct weft_prim **roots, size_t nr_roots);

struct weft_prim *weft_prim_resolve(struct weft_prim *prim);

/* Makes new primitives and failures belong to @origin, which may be NULL. */
void weft_ir_blame(struct weft_ir *ir, const struct weft_origin *origin);

/* The type for @values of the syms, or for their hints if that is NULL. */
struct weft_type weft_prim_type(const struct weft_prim *prim, const int64_t *values);

/* That type as text, for a message. */
const char *weft_prim_text(const struct weft_prim *prim);

void weft_prim_require_type(const struct weft_prim *prim, uint32_t types);
void weft_prim_require_same_type(const struct weft_prim *a, const struct weft_prim *b);

static inline struct weft_sym *weft_ir_int(struct weft_ir *ir, int64_t value)
{
	return weft_sym_const(&ir->syms, value);
}

static inline bool weft_prim_is_view(const struct weft_prim *prim)
{
	return prim->kind >= WEFT_PRIM_RESHAPE && prim->kind <= WEFT_PRIM_EXPAND;
}

static inline bool weft_prim_has_type(const struct weft_prim *prim, uint32_t types)
{
	return types & WEFT_TYPE_BIT(prim->dtype);
}

/* The length of an axis; -1 is the last. */
static inline struct weft_sym *weft_prim_dim(const struct weft_prim *prim, int axis)
{
	return prim->shape.dims[axis < 0 ? axis + prim->shape.rank : axis];
}

/* shape.c */

void weft_shape_append(struct weft_shape *shape, struct weft_sym *dim);
struct weft_shape weft_shape_of(struct weft_ir *ir, const int64_t *dims, int rank);
struct weft_sym *weft_shape_product(struct weft_ir *ir, const struct weft_shape *shape, int from,
				    int to);
bool weft_shape_same(const struct weft_shape *a, const struct weft_shape *b);

/* Widens @shape by numpy's rules to cover @other, or returns false if the two do not fit. */
bool weft_shape_broadcast(struct weft_shape *shape, const struct weft_shape *other);

/* known.c */

/* The number of elements if a tensor of this type can be known, or else -1. */
int weft_known_count(uint32_t dtype, const struct weft_shape *shape);
struct weft_prim *weft_prim_known(struct weft_ir *ir, uint32_t dtype,
				  const struct weft_shape *shape, struct weft_sym **elements);

/* Computes @key here and now if its operands are known, or returns NULL. */
struct weft_prim *weft_known_fold(struct weft_ir *ir, const struct weft_prim *key);

/* If @prim only moves elements, the operand that element *@index is from, and where; or NULL. */
const struct weft_prim *weft_known_source(struct weft_ir *ir, const struct weft_prim *prim,
					  int64_t *index);

/* real.c */

/* An element of a small tensor as a real sym, or NULL if it cannot be worked out. */
struct weft_sym *weft_known_real(const struct weft_prim *prim, int64_t index);

/* A real sym as a scalar. */
struct weft_prim *weft_prim_real(struct weft_ir *ir, struct weft_sym *real, uint32_t dtype);

/* nibbles.c: a byte holds two elements, the first in its low half. */

/* Along the last axis: uint8 as @length int8 or uint8, and those as uint8 again, padded with 0. */
struct weft_prim *weft_prim_split_bytes(struct weft_prim *bytes, struct weft_sym *length,
					bool is_signed);
struct weft_prim *weft_prim_join_nibbles(struct weft_prim *x);

/* The 4-bit tensor whose bytes are the vector @bytes, or whose elements are those of @x. */
struct weft_prim *weft_prim_nibbles(struct weft_prim *bytes, uint32_t dtype,
				    const struct weft_shape *shape);
struct weft_prim *weft_prim_pack_nibbles(struct weft_prim *x, uint32_t dtype);

/* A 4-bit @x as int8 or uint8. Any other, or NULL, as it is. */
struct weft_prim *weft_prim_unpack_nibbles(struct weft_prim *x);

/* view.c */

struct weft_prim *weft_prim_reshape(struct weft_prim *x, const struct weft_shape *shape);
struct weft_prim *weft_prim_transpose(struct weft_prim *x, const uint32_t *perm);
struct weft_prim *weft_prim_move_axis(struct weft_prim *x, int from, int to);
/* The caller has checked that the elements exist. */
struct weft_prim *weft_prim_slice(struct weft_prim *x, int axis, struct weft_sym *start,
				  struct weft_sym *length, int64_t step);
/* Broadcasts @x to exactly @shape. */
struct weft_prim *weft_prim_expand(struct weft_prim *x, const struct weft_shape *shape);
/* Makes a vector broadcast along @axis of a tensor of @rank. */
struct weft_prim *weft_prim_along(struct weft_prim *vector, int axis, int rank);

/* expr.c */

/* One element-wise step, with broadcasting. Operands past the op's arity are NULL. */
struct weft_prim *weft_prim_ternary(uint32_t op, struct weft_prim *a, struct weft_prim *b,
				    struct weft_prim *c);
struct weft_prim *weft_prim_binary(uint32_t op, struct weft_prim *a, struct weft_prim *b);
struct weft_prim *weft_prim_unary(uint32_t op, struct weft_prim *a);
struct weft_prim *weft_prim_cast(struct weft_prim *x, uint32_t dtype);

/* A tensor whose elements all have the bits @element, and one that counts along @axis. */
struct weft_prim *weft_prim_fill(struct weft_ir *ir, uint32_t dtype, const struct weft_shape *shape,
				 uint64_t element);
struct weft_prim *weft_prim_index(struct weft_ir *ir, const struct weft_shape *shape, int axis);

/* A scalar of the type of @like, and @op of @x and such a scalar. */
struct weft_prim *weft_prim_number(const struct weft_prim *like, double value);
struct weft_prim *weft_prim_with(uint32_t op, struct weft_prim *x, double value);

/* Whether all elements are one constant: as bits, or as a number if float32, 64 or an index. */
bool weft_prim_is_fill(const struct weft_prim *prim, uint64_t *element);
bool weft_prim_is_number(const struct weft_prim *prim, double *value);

uint32_t weft_float_bits(float value);

/* kernel.c */

/* A kernel's result, of the first operand's type. */
struct weft_prim *weft_prim_kernel(uint32_t kind, const struct weft_shape *shape,
				   struct weft_prim **inputs, uint32_t nr_inputs,
				   const union weft_params *params);

/* Like @prim, with other operands and parameters. */
struct weft_prim *weft_prim_vary(const struct weft_prim *prim, struct weft_prim **inputs,
				 const union weft_params *params);

/* The QMATMUL or QCONV that has the shape and parameters of the MATMUL or CONV @like. */
struct weft_prim *weft_prim_quantised(const struct weft_prim *like, struct weft_prim **inputs);

struct weft_prim *weft_prim_concat(struct weft_prim **parts, uint32_t nr_parts, int axis);
struct weft_prim *weft_prim_gather(struct weft_prim *data, struct weft_prim *indices, int axis);

/* Reduces the axes whose bits are set in @axes, and leaves them with length 1 if @keep. */
struct weft_prim *weft_prim_reduce(uint32_t op, struct weft_prim *x, uint32_t axes, bool keep);

/* The bits of @x as another number of the same size. */
struct weft_prim *weft_prim_bitcast(struct weft_prim *x, uint32_t dtype);

/* The elements of @data at @indices along @axis, as in GatherElements. */
struct weft_prim *weft_prim_gather_elements(struct weft_prim *data, struct weft_prim *indices,
					    int axis);

/* A copy of @data with @updates applied by an enum weft_scatter_op, as in ScatterElements. */
struct weft_prim *weft_prim_scatter(uint32_t op, struct weft_prim *data, struct weft_prim *indices,
				    struct weft_prim *updates, int axis);

/* @op is WEFT_REDUCE_SUM or WEFT_REDUCE_PROD. */
struct weft_prim *weft_prim_scan(uint32_t op, struct weft_prim *x, int axis, bool exclusive,
				 bool reverse);

/* The first @count positions along @axis in stable sorted order, as int64. */
struct weft_prim *weft_prim_sort(struct weft_prim *x, int axis, struct weft_sym *count,
				 bool descending);

/*
 * Which of @candidates[..., n] survive, as struct weft_cmd_suppress describes. @boxes broadcasts to
 * [..., n, 4], and @threshold and @limit to [...].
 */
struct weft_prim *weft_prim_suppress(struct weft_prim *candidates, struct weft_prim *boxes,
				     struct weft_prim *threshold, struct weft_prim *limit);

/* language.c */

/* Whether @prim is an input that comes from a cache. */
bool weft_prim_is_cached(const struct weft_prim *prim);

/* @x and then @count positions along @axis: zeros, or anything where a cache grows in place. */
struct weft_prim *weft_prim_lengthen(struct weft_prim *x, int axis, struct weft_sym *count);

/* The operands of struct weft_cmd_attention. The last three may be NULL. */
struct weft_attention {
	struct weft_prim *q; /* [..., Lq, D] */
	struct weft_prim *k, *v; /* [..., Lk, D] and [..., Lk, Dv], broadcast over q's heads */
	struct weft_prim *mask; /* broadcasts to [..., Lq, Lk] */
	struct weft_prim *first, *end; /* indices within int32's range; broadcast to [..., Lq] */
	float scale;
	uint32_t flags;
};

struct weft_prim *weft_prim_attention(const struct weft_attention *attention);

/* The [K, N] matrix of struct weft_cmd_mixed, a column to a row. Rows may be longer than needed. */
struct weft_blocks {
	struct weft_prim *codes; /* uint8 [N, ceil(K * bits / 8)] */
	struct weft_prim *scales; /* floats [N, B] */
	struct weft_prim *zeros; /* NULL, uint8 [N, ceil(B * bits / 8)], or other numbers [N, B] */
	struct weft_prim *bias; /* NULL or [N] */
	uint32_t bits, block; /* see weft_mixed_takes() */
	uint32_t flags; /* WEFT_MIXED_* */
};

/* @a[..., K] times @b, computed in float32 and given @a's type. */
struct weft_prim *weft_prim_block_matmul(struct weft_prim *a, const struct weft_blocks *b);

#endif
