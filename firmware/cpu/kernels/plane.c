// SPDX-License-Identifier: MIT
/* Copies rectangles of elements between any two strided layouts. */
#include "cpu/kernels/plane.h"

/* From this many bytes on, the C library's copy is worth its call. */
#define LONG_ROW 256
/* A shorter loop than this should not be the inner one. */
#define SHORT_LOOP 8

typedef uint32_t quad __attribute__((vector_size(16), aligned(1)));

static struct plane flip(const struct plane *plane)
{
	return (struct plane){ plane->data, plane->col_stride, plane->row_stride };
}

static inline char *element(const struct plane *plane, size_t row, size_t col, size_t size)
{
	int64_t offset = (int64_t)row * plane->row_stride + (int64_t)col * plane->col_stride;

	return (char *)plane->data + offset * (int64_t)size;
}

/* The last quad of a row may overlap the one before it. */
static void copy_rows(struct plane to, struct plane from, size_t rows, size_t cols, size_t size)
{
	size_t bytes = cols * size, last = bytes - sizeof(quad);

	for (size_t row = 0; row < rows; row++) {
		const char *in = element(&from, row, 0, size);
		char *out = element(&to, row, 0, size);

		if (bytes >= LONG_ROW) {
			memmove(out, in, bytes);
			continue;
		}
		for (size_t at = 0; at < last; at += sizeof(quad))
			*(quad *)(out + at) = *(const quad *)(in + at);
		*(quad *)(out + last) = *(const quad *)(in + last);
	}
}

static inline void transpose_quads(uint32_t *out, int64_t out_stride, const uint32_t *in,
				   int64_t in_stride)
{
	quad a = *(const quad *)in, b = *(const quad *)(in + in_stride);
	quad c = *(const quad *)(in + 2 * in_stride), d = *(const quad *)(in + 3 * in_stride);
	quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
	quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
	quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
	quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);

	*(quad *)out = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
	*(quad *)(out + out_stride) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
	*(quad *)(out + 2 * out_stride) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
	*(quad *)(out + 3 * out_stride) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

/*
 * For 4-byte elements, in bands a cache line wide so that each line is used up while it is at
 * hand. The last block of a row or column may overlap the one before it.
 */
static void transpose(struct plane to, struct plane from, size_t rows, size_t cols)
{
	const size_t size = sizeof(uint32_t), band = CACHE_LINE / size;

	for (size_t top = 0; top < rows; top += band) {
		for (size_t left = 0; left < cols; left += 4) {
			for (size_t next = top; next < min_u64(top + band, rows); next += 4) {
				size_t row = min_u64(next, rows - 4), col = min_u64(left, cols - 4);

				transpose_quads((uint32_t *)element(&to, row, col, size),
						to.row_stride,
						(uint32_t *)element(&from, row, col, size),
						from.col_stride);
			}
		}
	}
}

#define DEFINE_COPY(name, type)                                                              \
	static void name(struct plane to, struct plane from, size_t rows, size_t cols)       \
	{                                                                                    \
		for (size_t row = 0; row < rows; row++) {                                    \
			const type *in = (type *)element(&from, row, 0, sizeof(type));       \
			type *out = (type *)element(&to, row, 0, sizeof(type)), first = *in; \
                                                                                             \
			if (to.col_stride == 1 && !from.col_stride) {                        \
				for (size_t col = 0; col < cols; col++)                      \
					out[col] = first;                                    \
				continue;                                                    \
			}                                                                    \
			for (int64_t col = 0; col < (int64_t)cols; col++)                    \
				out[col * to.col_stride] = in[col * from.col_stride];        \
		}                                                                            \
	}

DEFINE_COPY(copy_8, uint8_t)
DEFINE_COPY(copy_16, uint16_t)
DEFINE_COPY(copy_32, uint32_t)
DEFINE_COPY(copy_64, uint64_t)

static void copy_elements(struct plane to, struct plane from, size_t rows, size_t cols, size_t size)
{
	if (size == 1)
		copy_8(to, from, rows, cols);
	else if (size == 2)
		copy_16(to, from, rows, cols);
	else if (size == 4)
		copy_32(to, from, rows, cols);
	else
		copy_64(to, from, rows, cols);
}

void weft_cpu_plane_copy(const struct plane *to, const struct plane *from, size_t rows, size_t cols,
			 size_t size)
{
	if (!rows || !cols)
		return;
	if (to->col_stride == 1 && from->col_stride == 1 && cols * size >= sizeof(quad))
		copy_rows(*to, *from, rows, cols, size);
	else if (to->col_stride == 1 && from->row_stride == 1 && from->col_stride && size == 4 &&
		 rows >= 4 && cols >= 4)
		transpose(*to, *from, rows, cols);
	else if (cols < SHORT_LOOP && rows > cols)
		copy_elements(flip(to), flip(from), cols, rows, size);
	else
		copy_elements(*to, *from, rows, cols, size);
}

void weft_cpu_plane_pack(float *panel, size_t width, const struct plane *from, size_t rows,
			 size_t cols)
{
	const struct plane to = plane_dense(panel, width);

	if (cols < width)
		memset(panel, 0, rows * width * sizeof(float));
	weft_cpu_plane_copy(&to, from, rows, cols, sizeof(float));
}
