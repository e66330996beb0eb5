/* SPDX-License-Identifier: MIT */
/*
 * Errors, versions and tensor types, which every part of libweft shares.
 *
 * Conventions of the whole library:
 *  - A function that can fail returns 0 or a negative errno, and leaves a message for
 *    weft_last_error(). On failure its outputs are untouched. Nothing aborts, prints or exits.
 *  - A struct whose first member is "size" may grow. Zero it and set size to its sizeof, also for
 *    a call that fills it; zero is the default of every other member. A pointer to options may be
 *    NULL. Other structs keep their size, and a member called "reserved" must be zero.
 *  - A handle that comes back through a pointer argument is a reference, which the caller releases,
 *    unless its type has no release function. A handle or a string that is returned is borrowed
 *    from the argument, except by a retain function.
 *  - An object keeps alive what it was made from, so handles may be released in any order.
 *    Retaining or releasing NULL does nothing. Strings and arrays that a call is given are needed
 *    only during the call, unless it says otherwise.
 *  - Asking for an item past the end gives -ERANGE, or NULL from a function that returns a pointer.
 *  - Besides the errors that it names, a call may give -EINVAL for a wrong argument, -ENOMEM, and
 *    -E2BIG for a struct that sets a member which this library does not know. One that uses a
 *    device may give those at the top of <weft/device.h>.
 *  - Each header says which threads may use its objects.
 *  - Later versions only add to this interface. They may add values to an enum and bits to a set of
 *    flags, so ignore those that you do not know.
 */
#ifndef WEFT_BASE_H
#define WEFT_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_VERSION "0.1.0"

/* The version of the library that is loaded, which may be newer than WEFT_VERSION. */
const char *weft_version(void);

/* The calling thread's latest failure, in one line. Valid until the thread's next libweft call. */
const char *weft_last_error(void);

/*
 * For code built on libweft: sets the calling thread's message and returns @code. The arguments
 * may include weft_last_error(), to add context. Control characters become '?', so that names from
 * a model cannot drive a terminal.
 */
int weft_set_error(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Element types, numbered as in ONNX. */
enum weft_dtype {
	WEFT_ANY_DTYPE = 0, /* not a type: it stands where a set-up or a run will choose one */
	WEFT_FLOAT32 = 1,
	WEFT_UINT8 = 2,
	WEFT_INT8 = 3,
	WEFT_UINT16 = 4,
	WEFT_INT16 = 5,
	WEFT_INT32 = 6,
	WEFT_INT64 = 7,
	WEFT_BOOL = 9,
	WEFT_FLOAT16 = 10,
	WEFT_FLOAT64 = 11,
	WEFT_UINT32 = 12,
	WEFT_UINT64 = 13,
	WEFT_BFLOAT16 = 16,
	/* Only for a graph's constants, which hold two to a byte, the first in its low half. */
	WEFT_UINT4 = 21,
	WEFT_INT4 = 22,
};

/* Bytes in an element, or 0 if @dtype is not a type that a tensor can have. */
size_t weft_dtype_size(uint32_t dtype);

/* numpy's name for @dtype, such as "float32", or "unknown". */
const char *weft_dtype_name(uint32_t dtype);

#define WEFT_MAX_RANK 8
#define WEFT_DYNAMIC (-1) /* a graph input's axis, or its rank, that each set-up chooses */

/* An element type and a shape. Tensors are dense and row-major. Rank 0 is a scalar. */
struct weft_type {
	uint32_t dtype;
	int32_t rank;
	int64_t dims[WEFT_MAX_RANK];
};

/*
 * The bytes in a tensor of @type. -EINVAL if the type is dynamic or malformed; -E2BIG for an axis
 * longer than 2^31 - 1, or more than 2^40 bytes.
 */
int weft_type_bytes(const struct weft_type *type, uint64_t *bytes);

/* The same for a graph's constant, which may also have a 4-bit type. */
int weft_constant_bytes(const struct weft_type *type, uint64_t *bytes);

#define WEFT_TYPE_TEXT_SIZE 192

/* Writes @type as "float32[1,?,384]" and returns @text. */
const char *weft_type_format(const struct weft_type *type, char text[WEFT_TYPE_TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
