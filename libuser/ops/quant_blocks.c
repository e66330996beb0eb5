// SPDX-License-Identifier: MIT
/* Products and look-ups of quantised weights, which stay quantised in memory. */
#include "ops/maths.h"
#include "ops/quant.h"

#define MIN_BLOCK 16
#define MAX_BLOCK (1 << 30)

/* @x[..., n] of 4 or 8 bits as the bytes of each row, in which a 4-bit row ends with a byte. */
static struct weft_prim *bytes_of(struct weft_prim *x)
{
	struct weft_sym *length = weft_prim_dim(x, -1), *half = weft_sym_div_up(length, 2);
	struct weft_shape shape = x->shape;

	if (x->kind != WEFT_PRIM_NIBBLES)
		return x;
	if (!weft_sym_equal(weft_sym_affine(half, 2, 0), length))
		return weft_prim_join_nibbles(weft_prim_unpack_nibbles(x));
	shape.dims[shape.rank - 1] = half;
	return weft_prim_reshape(x->inputs[0], &shape);
}

/* As weft_prim_gather(), but a 4-bit @x is unpacked only afterwards. */
static struct weft_prim *pick(struct weft_prim *x, struct weft_prim *indices, int axis)
{
	struct weft_prim *pairs;
	int last = x->shape.rank - 1;

	if (x->kind != WEFT_PRIM_NIBBLES)
		return weft_prim_gather(x, indices, axis);
	if (axis < last)
		return weft_prim_split_bytes(weft_prim_gather(bytes_of(x), indices, axis),
					     x->shape.dims[last], x->dtype == WEFT_INT4);

	indices = weft_checked_index(indices, x->shape.dims[last]);
	pairs = weft_prim_gather(bytes_of(x), over(indices, 2), axis);
	last = pairs->shape.rank;
	pairs = weft_prim_split_bytes(weft_insert_axis(pairs, last), weft_ir_int(x->ir, 2),
				      x->dtype == WEFT_INT4);
	return choose(is_zero(weft_prim_with(WEFT_EXPR_AND, indices, 1)), weft_take(pairs, last, 0),
		      weft_take(pairs, last, 1));
}

/* The scales or zero points of the codes that a gather picks, which broadcast over those. */
static struct weft_prim *pick_factor(const struct weft_quantised *from, struct weft_prim *factor,
				     struct weft_prim *indices, int axis)
{
	struct weft_sym *length = from->codes->shape.dims[from->axis];
	int moved = from->axis + (from->axis > axis ? indices->shape.rank - 1 : 0);

	if (!factor || !factor->shape.rank)
		return factor;
	if (from->axis == axis)
		return pick(factor, over(weft_checked_index(indices, length), (double)from->block),
			    axis);
	if (weft_sym_is(factor->shape.dims[axis], 1))
		indices = weft_zeros(indices, &indices->shape);
	return weft_quant_unblock(pick(factor, indices, axis), moved, length, from->block);
}

struct weft_prim *weft_quant_gather(const struct weft_quantised *from, struct weft_prim *indices,
				    int axis)
{
	return weft_quant_restore(pick(from->codes, indices, axis),
				  pick_factor(from, from->scale, indices, axis),
				  pick_factor(from, from->zero, indices, axis));
}

/* The longest block that the kernel takes and that has one scale, for columns along @axis; or 0. */
static int64_t kernel_block(const struct weft_quantised *from, int axis)
{
	int64_t depth = from->codes->shape.dims[axis]->hint, block = MIN_BLOCK;
	const struct weft_prim *factor =
		from->scale->shape.rank || !from->zero ? from->scale : from->zero;

	if (factor->shape.rank && from->axis == axis && from->block < depth)
		return from->block % MIN_BLOCK ? 0 : from->block & -from->block;
	/* Blocks that lie across the columns leave a scale for every row. */
	if (factor->shape.rank && from->axis != axis && !weft_sym_is(factor->shape.dims[axis], 1))
		return 0;
	while (block < depth && block < MAX_BLOCK)
		block *= 2;
	return block;
}

/* A scale or a zero point in float32, as [columns, blocks of @block]. */
static struct weft_prim *by_block(const struct weft_quantised *from, struct weft_prim *factor,
				  int axis, int64_t block)
{
	struct weft_sym *const *dims = from->codes->shape.dims;
	struct weft_sym *count = weft_sym_div_up(dims[axis], block);

	factor = weft_prim_cast(factor, WEFT_FLOAT32);
	if (factor->shape.rank && from->axis != axis)
		factor = weft_quant_unblock(factor, !axis, dims[!axis], from->block);
	else if (factor->shape.rank && from->block < dims[axis]->hint)
		factor = weft_quant_unblock(factor, axis, count, from->block / block);
	if (factor->shape.rank)
		factor = weft_prim_move_axis(factor, axis, 1);
	return weft_prim_expand(factor, WEFT_SHAPE(dims[!axis], count));
}

struct weft_prim *weft_quant_product(struct weft_prim *a, struct weft_prim *b)
{
	bool transposed = b->kind == WEFT_PRIM_TRANSPOSE, is_signed;
	struct weft_blocks blocks = { 0 };
	struct weft_quantised from;
	int axis = transposed, middle;

	if (b->shape.rank != 2 || !weft_quant_source(transposed ? b->inputs[0] : b, &from))
		return NULL;
	blocks.bits = from.codes->kind == WEFT_PRIM_NIBBLES ? 4 : 8;
	blocks.block = (uint32_t)kernel_block(&from, axis);
	/* A pass multiplies bytes by bytes as integers. */
	if (!blocks.block || a->dtype == WEFT_FLOAT64 ||
	    (blocks.bits == 8 && (from.block == 1 || !from.scale->shape.rank) &&
	     weft_quant_is_restored(a)))
		return NULL;

	/* The kernel's codes have no sign, and by default its zero point is their middle. */
	is_signed = weft_prim_has_type(from.codes, WEFT_SIGNED | WEFT_TYPE_BIT(WEFT_INT4));
	middle = 1 << (blocks.bits - 1);
	blocks.codes =
		weft_prim_bitcast(bytes_of(weft_prim_move_axis(from.codes, axis, 1)), WEFT_UINT8);
	if (is_signed)
		blocks.codes =
			weft_prim_with(WEFT_EXPR_XOR, blocks.codes, blocks.bits == 4 ? 0x88 : 0x80);
	blocks.scales = by_block(&from, from.scale, axis, blocks.block);
	if (from.zero)
		blocks.zeros = plus(by_block(&from, from.zero, axis, blocks.block),
				    is_signed ? middle : 0);
	else if (!is_signed)
		blocks.zeros = weft_zeros(blocks.scales, &blocks.scales->shape);
	return weft_prim_block_matmul(a, &blocks);
}

static int64_t block_size(struct weft_call *call, int64_t fallback)
{
	int64_t block = weft_attr_length(call, "block_size", fallback)->hint;

	if (block < MIN_BLOCK || block & (block - 1))
		weft_call_refuse(call, "block_size = %lld is not supported, only 16, 32, 64...",
				 (long long)block);
	return block;
}

/* Input @index as [@rows, @length], which older files hold as a vector; or NULL. */
static struct weft_prim *as_rows(struct weft_call *call, int index, struct weft_sym *rows,
				 struct weft_sym *length)
{
	struct weft_prim *x = call->in[index];

	if (x && !weft_sym_equal(weft_flatten(x)->shape.dims[0], weft_sym_mul(rows, length)))
		weft_call_fail(call, "input %d is %s, but should have %lld rows of %lld", index,
			       weft_prim_text(x), (long long)rows->hint, (long long)length->hint);
	return x ? weft_prim_reshape(x, WEFT_SHAPE(rows, length)) : NULL;
}

static void lower_matmul_bits(struct weft_call *call)
{
	struct weft_sym *depth = weft_attr_length(call, "K", 0);
	struct weft_sym *columns = weft_attr_length(call, "N", 0), *count;
	struct weft_blocks blocks = { .bits = weft_attr_int(call, "bits", 4) == 4 ? 4 : 8 };
	struct weft_prim *a = call->in[0], *zeros = call->in[3];

	weft_call_require_rank(call, 0, 1, WEFT_MAX_RANK);
	if (!weft_sym_equal(weft_prim_dim(a, -1), depth))
		weft_call_fail(call, "input 0 is %s, but K is %lld", weft_prim_text(a),
			       (long long)depth->hint);
	weft_call_require_shape(call, 5, WEFT_SHAPE(columns));
	blocks.block = (uint32_t)block_size(call, 0);
	count = weft_sym_div_up(depth, blocks.block);
	blocks.codes = as_rows(call, 1, columns,
			       weft_sym_affine(count, blocks.block / 8 * blocks.bits, 0));
	blocks.scales = as_rows(call, 2, columns, count);
	if (zeros && zeros->dtype == WEFT_UINT8)
		count = weft_sym_div_up(count, 8 / blocks.bits);
	blocks.zeros = as_rows(call, 3, columns, count);
	blocks.bias = call->in[5];
	/* The levels between allow 16-bit floats, which float32 more than meets. */
	if (weft_attr_int(call, "accuracy_level", 0) == 4)
		blocks.flags = WEFT_MIXED_ROUND_INPUT;
	call->out[0] = weft_prim_block_matmul(a, &blocks);
}

/* uint8 whose bytes each hold two elements of the last axis, as uint4. */
static struct weft_prim *as_nibbles(struct weft_prim *x)
{
	struct weft_shape shape = x->shape;

	shape.dims[shape.rank - 1] = weft_sym_affine(shape.dims[shape.rank - 1], 2, 0);
	return weft_prim_nibbles(weft_flatten(x), WEFT_UINT4, &shape);
}

static void lower_gather_blocks(struct weft_call *call)
{
	struct weft_quantised from = { call->in[0], call->in[2], call->in[3] };
	int rank = from.codes->shape.rank, last = rank - 1;
	int axis = weft_call_axis(call, weft_attr_int(call, "gather_axis", 0), rank);
	int64_t bits = weft_attr_int(call, "bits", 4);
	bool packed = from.codes->dtype == WEFT_UINT8 && bits == 4;
	struct weft_shape shape;

	from.axis = weft_call_axis(call, weft_attr_int(call, "quantize_axis", 1), rank);
	from.block = block_size(call, 128);
	if (packed)
		from.codes = as_nibbles(from.codes);
	shape = from.codes->shape;
	shape.dims[from.axis] = weft_sym_div_up(shape.dims[from.axis], from.block);
	weft_call_require_shape(call, 2, &shape);
	if (packed)
		shape.dims[last] = weft_sym_div_up(shape.dims[last], 2);
	weft_call_require_shape(call, 3, &shape);

	if (packed && from.zero)
		from.zero = weft_prim_slice(as_nibbles(from.zero), last, weft_ir_int(call->ir, 0),
					    from.scale->shape.dims[last], 1);
	else if (!from.zero && call->in[0]->dtype == WEFT_UINT8)
		from.zero = weft_prim_number(call->in[0], packed ? 8 : 128);
	call->out[0] =
		weft_prim_cast(weft_quant_gather(&from, call->in[1], axis), from.scale->dtype);
}

const struct weft_op weft_quant_block_ops[] = {
	WEFT_MICROSOFT("GatherBlockQuantized", lower_gather_blocks,
		       "u8|nibble index float u8|nibble? -> float",
		       "bits=4|8 block_size gather_axis quantize_axis"),
	WEFT_MICROSOFT("MatMulNBits", lower_matmul_bits,
		       "float u8 float float|u8? i32? float? -> float",
		       "K N accuracy_level bits=4|8 block_size g_idx#4"),
	{ 0 },
};
