// SPDX-License-Identifier: MIT
/* Reads a .npy file, front to back so that a pipe works too, into a row-major native array. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "npy.h"

#define MAX_HEADER_SIZE (1 << 20)

/* numpy's code for each element type that it has. */
static const char *const npy_codes[] = {
	[WEFT_BOOL] = "b1",   [WEFT_INT8] = "i1",    [WEFT_INT16] = "i2",   [WEFT_INT32] = "i4",
	[WEFT_INT64] = "i8",  [WEFT_UINT8] = "u1",   [WEFT_UINT16] = "u2",  [WEFT_UINT32] = "u4",
	[WEFT_UINT64] = "u8", [WEFT_FLOAT16] = "f2", [WEFT_FLOAT32] = "f4", [WEFT_FLOAT64] = "f8",
};

struct header {
	struct weft_type type;
	bool big_endian;
	bool fortran_order;
};

static int malformed(void)
{
	return fail(-EINVAL, "its .npy header is malformed");
}

/* The header is a Python literal. Each of these skips blanks, and moves @at past what it read. */
static bool accept(char **at, const char *token)
{
	*at += strspn(*at, " \t\r\n");
	if (strncmp(*at, token, strlen(token)) != 0)
		return false;
	*at += strlen(token);
	return true;
}

static const char *parse_string(char **at)
{
	char *start, *end;

	if (!accept(at, "'") && !accept(at, "\""))
		return NULL;
	start = *at;
	end = strchr(start, start[-1]);
	if (!end)
		return NULL;
	*end = '\0';
	*at = end + 1;
	return start;
}

static const char *name_kind(char letter)
{
	switch (letter) {
	case 'O':
		return "pickled Python objects";
	case 'S':
	case 'U':
		return "strings";
	case 'c':
		return "complex numbers";
	default:
		return "a type";
	}
}

static int parse_descr(char **at, struct header *header)
{
	const char *descr, *code;

	if (accept(at, "["))
		return fail(-ENOTSUP, "holds a structured array; save one field of it");
	descr = parse_string(at);
	if (!descr)
		return malformed();
	header->big_endian = *descr == '>';
	code = descr + (*descr && strchr("<>|=", *descr));
	for (uint32_t dtype = 0; dtype < ARRAY_SIZE(npy_codes); dtype++) {
		if (npy_codes[dtype] && !strcmp(code, npy_codes[dtype])) {
			header->type.dtype = dtype;
			return 0;
		}
	}
	return fail(-ENOTSUP, "holds %s (\"%s\"), which Weft cannot take", name_kind(*code), descr);
}

static int parse_order(char **at, struct header *header)
{
	header->fortran_order = accept(at, "True");
	return header->fortran_order || accept(at, "False") ? 0 : malformed();
}

static int parse_shape(char **at, struct header *header)
{
	struct weft_type *type = &header->type;

	if (!accept(at, "("))
		return malformed();
	for (type->rank = 0; !accept(at, ")"); type->rank++) {
		if (**at < '0' || **at > '9')
			return malformed();
		if (type->rank == WEFT_MAX_RANK)
			return fail(-E2BIG, "has more axes than the limit of %d", WEFT_MAX_RANK);
		/* A number that overflows saturates, and is then past the limit. */
		type->dims[type->rank] = strtoll(*at, at, 10);
		accept(at, "L"); /* Python 2 */
		if (!accept(at, ",") && **at != ')')
			return malformed();
	}
	return 0;
}

static int parse_header(char *at, struct header *header)
{
	static const struct {
		const char *key;
		int (*parse)(char **at, struct header *header);
	} fields[] = {
		{ "descr", parse_descr },
		{ "fortran_order", parse_order },
		{ "shape", parse_shape },
	};
	unsigned int missing = (1u << ARRAY_SIZE(fields)) - 1;

	if (!accept(&at, "{"))
		return malformed();
	while (!accept(&at, "}")) {
		const char *key = parse_string(&at);
		size_t i = 0;
		int err;

		if (!key || !accept(&at, ":"))
			return malformed();
		while (strcmp(key, fields[i].key) != 0)
			if (++i == ARRAY_SIZE(fields))
				return malformed();
		err = fields[i].parse(&at, header);
		if (err)
			return err;
		if (!accept(&at, ",") && *at != '}')
			return malformed();
		missing &= ~(1u << i);
	}
	return missing ? malformed() : 0;
}

static int read_error(void)
{
	return fail(-EIO, "%s", strerror(errno));
}

/* The buffer grows with what arrives, so a size that the file only claims costs nothing. */
static int read_part(FILE *file, const char *part, uint64_t size, char **data)
{
	uint64_t have = 0;

	do {
		uint64_t next = 2 * have + (1 << 20) < size ? 2 * have + (1 << 20) : size;
		char *grown = realloc(*data, next + 1);

		if (!grown)
			return no_memory();
		*data = grown;
		have += fread(grown + have, 1, next - have, file);
		if (ferror(file))
			return read_error();
		if (have < next)
			return fail(-EINVAL,
				    "is truncated: its %s has %" PRIu64 " of %" PRIu64 " bytes",
				    part, have, size);
	} while (have < size);
	(*data)[size] = '\0';
	return 0;
}

static int read_preamble(FILE *file, uint32_t *header_size)
{
	unsigned char start[NPY_MAGIC_SIZE + 2];
	size_t got = fread(start, 1, sizeof(start), file);
	unsigned int version;

	if (ferror(file))
		return read_error();
	if (!got)
		return fail(-EINVAL, "is empty");
	if (got >= 2 && !memcmp(start, "PK", 2))
		return fail(-EINVAL,
			    "is a zip archive, such as .npz; save each array with numpy.save");
	if (memcmp(start, NPY_MAGIC, got < NPY_MAGIC_SIZE ? got : NPY_MAGIC_SIZE) != 0)
		return fail(-EINVAL, "is not a .npy file (an ONNX tensor's name must end in .pb)");
	if (got < sizeof(start))
		return fail(-EINVAL, "is truncated before its header");

	version = start[NPY_MAGIC_SIZE];
	if (version < 1 || version > 3 || start[NPY_MAGIC_SIZE + 1])
		return fail(-ENOTSUP, ".npy version %u.%u is not supported", version,
			    start[NPY_MAGIC_SIZE + 1]);
	*header_size = 0;
	if (!fread(header_size, version == 1 ? 2 : 4, 1, file))
		return fail(-EINVAL, "is truncated before its header");
	if (*header_size > MAX_HEADER_SIZE)
		return fail(-E2BIG, "its header is past the limit of 1 MiB");
	return 0;
}

static int read_header(FILE *file, struct header *header)
{
	char *text = NULL;
	uint32_t size;
	int err = read_preamble(file, &size);

	if (!err)
		err = read_part(file, "header", size, &text);
	if (!err)
		err = parse_header(text, header);
	free(text);
	return err;
}

static void swap_bytes(char *data, uint64_t bytes, size_t size)
{
	for (uint64_t at = 0; at + size <= bytes; at += size) {
		char *element = data + at;

		for (size_t i = 0; i < size / 2; i++) {
			char byte = element[i];

			element[i] = element[size - 1 - i];
			element[size - 1 - i] = byte;
		}
	}
}

static int make_row_major(const struct weft_type *type, uint64_t bytes, char **data)
{
	size_t size = weft_dtype_size(type->dtype);
	uint64_t strides[WEFT_MAX_RANK] = { 0 }, from = 0;
	int64_t index[WEFT_MAX_RANK] = { 0 };
	char *rows = malloc(bytes + 1);

	if (!rows)
		return no_memory();
	for (int i = 0; i < type->rank; i++)
		strides[i] = i ? strides[i - 1] * type->dims[i - 1] : size;
	for (uint64_t to = 0; to < bytes; to += size) {
		memcpy(rows + to, *data + from, size);
		for (int i = type->rank - 1; i >= 0; i--) {
			from += strides[i];
			if (++index[i] < type->dims[i])
				break;
			from -= strides[i] * index[i];
			index[i] = 0;
		}
	}
	free(*data);
	*data = rows;
	return 0;
}

/* The caller frees @data, even on failure. */
static int read_array(FILE *file, struct header *header, char **data)
{
	uint64_t bytes;
	int err = read_header(file, header);

	if (!err)
		err = weft_type_bytes(&header->type, &bytes);
	if (!err)
		err = read_part(file, "data", bytes, data);
	if (err)
		return err;
	if (fgetc(file) != EOF)
		return fail(-EINVAL, "has more after its array; save one array to a file");

	if (header->big_endian)
		swap_bytes(*data, bytes, weft_dtype_size(header->type.dtype));
	/* numpy takes any byte but 0 for true. */
	for (uint64_t i = 0; header->type.dtype == WEFT_BOOL && i < bytes; i++)
		(*data)[i] = (char)((*data)[i] != 0);
	return header->fortran_order ? make_row_major(&header->type, bytes, data) : 0;
}

int npy_read_stream(FILE *file, struct array *array)
{
	struct header header = { 0 };
	char *data = NULL;
	int err = read_array(file, &header, &data);

	if (err)
		free(data);
	else
		*array = (struct array){ header.type, data };
	return err;
}

int npy_read(const char *path, struct array *array)
{
	FILE *file = fopen(path, "rbe");
	int err = file ? npy_read_stream(file, array) : read_error();

	if (file)
		fclose(file);
	return err ? fail(err, "%s: %s", path, weft_last_error()) : 0;
}
