// SPDX-License-Identifier: MIT
/* Pooling over regions of interest. */
#include "ops/maths.h"
#include "ops/sample.h"

/* Regions are cut into bins, and a point is one bin of one region. */
struct regions {
	struct weft_shape points; /* [regions, rows, columns] */
	/* Along the height, then the width; all [regions, 1, 1]. */
	struct weft_prim *start[2], *bin[2];
};

/* A value per point, as [1, P]. */
static struct weft_prim *by_point(const struct regions *regions, struct weft_prim *x)
{
	return weft_insert_axis(weft_merge_axes(weft_prim_expand(x, &regions->points), 0, 3), 0);
}

static struct weft_prim *bin_number(const struct regions *regions, int axis)
{
	struct weft_prim *bin = regions->bin[axis];

	return weft_prim_cast(weft_ramp(bin->ir, regions->points.dims[1 + axis], 1 + axis, 3),
			      bin->dtype);
}

static struct weft_prim *column(struct weft_prim *table, int index)
{
	return weft_prim_along(weft_take(table, 1, index), 0, 3);
}

/* The largest of two tensors' elements as a length, which is at least 1. */
static struct weft_sym *measure_largest(struct weft_call *call, struct weft_prim **counts)
{
	struct weft_prim *all = maximum(as_int64(counts[0]), as_int64(counts[1]));

	all = weft_prim_reduce(WEFT_REDUCE_MAX, all, (1u << all->shape.rank) - 1, false);
	return weft_call_measure(call, weft_prim_with(WEFT_EXPR_MAX, all, 1), NULL);
}

static void finish(struct weft_call *call, const struct regions *regions, struct weft_prim *y)
{
	weft_call_finish(call, weft_prim_move_axis(weft_split_axis(y, 0, &regions->points), 3, 1));
}

/* The taps of @count samples per bin, of which a region uses its first @used. */
static struct weft_taps align_taps(const struct regions *regions, int axis, struct weft_sym *length,
				   struct weft_sym *count, struct weft_prim *used, bool mean)
{
	struct weft_prim *bin = regions->bin[axis], *position, *inside;
	struct weft_prim *sample = weft_prim_cast(weft_ramp(bin->ir, count, 0, 2), bin->dtype);
	struct weft_prim *first =
		add(regions->start[axis], multiply(bin_number(regions, axis), bin));
	struct weft_shape shape;
	struct weft_taps taps;

	used = by_point(regions, used);
	/* A spare sample adds nothing to a mean, and repeats the last for a maximum. */
	inside = less(mean ? sample : weft_prim_number(used, 0), used);
	position = plus(minimum(sample, plus(used, -1)), 0.5);
	position = divide(multiply(position, by_point(regions, bin)), used);
	position = add(by_point(regions, first), position);
	inside = both(inside, both(at_most(weft_prim_number(position, -1), position),
				   at_most(position, length_as(position, length))));

	shape = *WEFT_SHAPE(weft_sym_affine(count, 2, 0), position->shape.dims[1]);
	position = weft_merge_axes(move_inside(keep_if(inside, position, 0), length), 0, 2);
	taps = weft_taps_around(position, &(struct weft_filter){ 0 });
	taps.index = weft_prim_reshape(taps.index, &shape);
	taps.weight = weft_prim_reshape(taps.weight, &shape);
	taps.inside = weft_join(inside, inside, 0);
	if (mean)
		taps.weight = divide(taps.weight, weft_prim_with(WEFT_EXPR_MAX, used, 1));
	return taps;
}

static void lower_roi_align(struct weft_call *call)
{
	static const char *const modes[] = { "avg", "max", NULL };
	static const char *const mappings[] = { "half_pixel", "output_half_pixel", NULL };
	bool mean = !weft_attr_choice(call, "mode", modes);
	bool shifted = call->node->opset >= 16 &&
		       !weft_attr_choice(call, "coordinate_transformation_mode", mappings);
	int64_t ratio = weft_attr_int(call, "sampling_ratio", 0);
	struct weft_prim *x = call->in[0], *boxes = weft_widen(call->in[1]), *used[2];
	struct weft_taps taps = { 0 };
	struct regions regions;
	struct weft_sym *count;

	weft_call_require_rank(call, 0, 4, 4);
	weft_call_require_rank(call, 2, 1, 1);
	regions.points =
		*WEFT_SHAPE(call->in[2]->shape.dims[0], weft_attr_length(call, "output_height", 1),
			    weft_attr_length(call, "output_width", 1));
	weft_call_require_shape(call, 1,
				WEFT_SHAPE(regions.points.dims[0], weft_ir_int(call->ir, 4)));
	boxes = plus(times(boxes, weft_attr_float(call, "spatial_scale", 1)), shifted ? -0.5 : 0);
	for (int i = 0; i < 2; i++) {
		struct weft_prim *size = subtract(column(boxes, 3 - i), column(boxes, 1 - i));

		size = shifted ? size : weft_prim_with(WEFT_EXPR_MAX, size, 1);
		regions.start[i] = column(boxes, 1 - i);
		regions.bin[i] = over(size, (double)regions.points.dims[1 + i]->hint);
		used[i] = ratio > 0 ? weft_prim_number(size, (double)ratio) :
				      round_up(regions.bin[i]);
	}
	count = ratio > 0 ? weft_attr_length(call, "sampling_ratio", 1) :
			    measure_largest(call, used);

	taps.index = weft_checked_index(call->in[2], x->shape.dims[0]);
	taps.index = by_point(&regions, weft_prim_along(taps.index, 0, 3));
	for (int i = 0; i < 2; i++) {
		struct weft_sym *length = x->shape.dims[2 + i];

		taps = weft_taps_nest(taps, align_taps(&regions, i, length, count, used[i], mean),
				      length);
	}
	finish(call, &regions,
	       weft_taps_apply(taps, weft_pixel_rows(x), 0,
			       mean ? WEFT_REDUCE_SUM : WEFT_REDUCE_MAX));
}

/* Where each bin starts, or ends, within the image. */
static struct weft_prim *bin_edge(const struct regions *regions, int axis, struct weft_sym *length,
				  bool end)
{
	struct weft_prim *edge = multiply(plus(bin_number(regions, axis), end), regions->bin[axis]);

	edge = add(regions->start[axis], end ? round_up(edge) : round_down(edge));
	return by_point(regions, move_inside(as_int64(edge), weft_sym_affine(length, 1, 1)));
}

static void lower_max_roi_pool(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *table = weft_widen(call->in[1]), *boxes;
	struct weft_list bins = weft_attr_list(call, "pooled_shape");
	struct weft_prim *first[2], *sizes[2], *filled;
	struct weft_taps taps = { 0 };
	struct regions regions;
	struct weft_sym *count;

	weft_call_require_rank(call, 0, 4, 4);
	weft_call_require_rank(call, 1, 2, 2);
	weft_call_require_shape(call, 1,
				WEFT_SHAPE(table->shape.dims[0], weft_ir_int(call->ir, 5)));
	if (bins.count != 2)
		weft_call_fail(call, "attribute \"pooled_shape\" should have 2 values");
	regions.points = *WEFT_SHAPE(table->shape.dims[0], bins.items[0], bins.items[1]);
	/* Halves round away from zero. */
	boxes = times(table, weft_attr_float(call, "spatial_scale", 1));
	boxes = multiply(weft_prim_unary(WEFT_EXPR_SIGN, boxes),
			 round_down(plus(magnitude(boxes), 0.5)));
	for (int i = 0; i < 2; i++) {
		struct weft_prim *size =
			plus(subtract(column(boxes, 4 - i), column(boxes, 2 - i)), 1);

		regions.start[i] = column(boxes, 2 - i);
		regions.bin[i] =
			over(weft_prim_with(WEFT_EXPR_MAX, size, 1), (double)bins.items[i]->hint);
		first[i] = bin_edge(&regions, i, x->shape.dims[2 + i], false);
		sizes[i] = subtract(bin_edge(&regions, i, x->shape.dims[2 + i], true), first[i]);
	}
	count = measure_largest(call, sizes);

	taps.index = by_point(&regions,
			      weft_checked_index(as_int64(column(table, 0)), x->shape.dims[0]));
	for (int i = 0; i < 2; i++) {
		struct weft_prim *step =
			minimum(weft_ramp(call->ir, count, 0, 2), plus(sizes[i], -1));

		taps = weft_taps_nest(taps, (struct weft_taps){ add(first[i], step) },
				      x->shape.dims[2 + i]);
	}
	filled = less(weft_prim_number(sizes[0], 0), minimum(sizes[0], sizes[1]));
	finish(call, &regions,
	       keep_if(weft_prim_move_axis(filled, 0, 1),
		       weft_taps_apply(taps, weft_pixel_rows(x), 0, WEFT_REDUCE_MAX), 0));
}

const struct weft_op weft_region_ops[] = {
	{ "RoiAlign", 10, lower_roi_align, "float@channels float index -> float@channels",
	  "coordinate_transformation_mode mode output_height output_width sampling_ratio "
	  "spatial_scale" },
	{ "MaxRoiPool", 1, lower_max_roi_pool, "float@channels float -> float@channels",
	  "pooled_shape spatial_scale" },
	{ 0 },
};
