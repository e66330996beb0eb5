// SPDX-License-Identifier: MIT
/* Reads and parses protobuf files, and says what is wrong with one that is not ONNX. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file.h"

#define MAX_MESSAGE_SIZE ((size_t)INT32_MAX)
#define MAX_STRUCTURE_SIZE ((size_t)1 << 30)
#define ALLOCATION_COST 16

int weft_onnx_system_error(void)
{
	int code = errno;
	char text[128];

	return fail(code > 0 ? -code : -EIO, "%s", strerror_r(code, text, sizeof(text)));
}

static int too_large(void)
{
	return fail(-E2BIG, "is over 2 GiB, which no ONNX file can be; a larger model keeps its "
			    "weights as external data");
}

int weft_onnx_file_map(struct weft_onnx_file *file, int fd, size_t size)
{
	void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;

	if (data == MAP_FAILED)
		return weft_onnx_system_error();
	*file = (struct weft_onnx_file){ .data = data, .size = size, .mapped = size != 0 };
	return 0;
}

static int read_stream(struct weft_onnx_file *file, int fd)
{
	size_t capacity = 0;

	while (file->size <= MAX_MESSAGE_SIZE) {
		ssize_t got;

		if (file->size == capacity) {
			void *grown;

			capacity = capacity ? 2 * capacity : 1 << 16;
			grown = realloc(file->data, capacity);
			if (!grown)
				return no_memory();
			file->data = grown;
		}
		got = TEMP_FAILURE_RETRY(
			read(fd, (char *)file->data + file->size, capacity - file->size));
		if (got <= 0)
			return got ? weft_onnx_system_error() : 0;
		file->size += got;
	}
	return too_large();
}

int weft_onnx_file_open(struct weft_onnx_file *file, const char *path)
{
	struct stat status;
	int fd, err;

	*file = (struct weft_onnx_file){ 0 };
	fd = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	if (fd < 0)
		return weft_onnx_system_error();
	if (fstat(fd, &status))
		err = weft_onnx_system_error();
	else if (S_ISDIR(status.st_mode))
		err = fail(-EISDIR, "is a directory; name the ONNX file in it");
	else if (!S_ISREG(status.st_mode))
		err = read_stream(file, fd);
	else if ((uint64_t)status.st_size > MAX_MESSAGE_SIZE)
		err = too_large();
	else
		err = weft_onnx_file_map(file, fd, status.st_size);
	close(fd);
	if (err)
		weft_onnx_file_close(file);
	return err;
}

void weft_onnx_file_close(struct weft_onnx_file *file)
{
	if (file->mapped)
		munmap(file->data, file->size);
	else
		free(file->data);
	*file = (struct weft_onnx_file){ 0 };
}

static bool has_magic(const void *data, size_t size, size_t offset, const char *magic)
{
	return size >= offset + strlen(magic) &&
	       !memcmp((const char *)data + offset, magic, strlen(magic));
}

bool weft_onnx_is_lfs_pointer(const void *data, size_t size)
{
	return has_magic(data, size, 0, "version https://git-lfs");
}

/* Explains why @data is not an ONNX @what, given the parser's @symptom. */
static int diagnose(const void *data, size_t size, const char *what, const char *symptom)
{
	static const struct {
		size_t offset;
		const char *magic, *kind;
	} mistakes[] = {
		{ 8, "{\"", "a safetensors file" },
		{ 0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint" },
		{ 0, "\x93NUMPY", "a .npy file" },
	};

	if (!size)
		return fail(-EINVAL, "is empty");
	if (weft_onnx_is_lfs_pointer(data, size))
		return fail(-EINVAL, "is a Git LFS pointer; fetch the %s with 'git lfs pull'",
			    what);
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		if (has_magic(data, size, mistakes[i].offset, mistakes[i].magic))
			return fail(-EINVAL, "is %s, not an ONNX %s", mistakes[i].kind, what);
	return fail(-EINVAL, "is truncated or not an ONNX %s: %s", what, symptom);
}

/* protobuf-c returns the same for bad bytes and for a failed allocation. */
struct budget {
	size_t left;
	int err;
};

static void *budget_alloc(void *context, size_t size)
{
	struct budget *budget = context;
	void *memory;

	if (size + ALLOCATION_COST > budget->left) {
		budget->err = -E2BIG;
		return NULL;
	}
	budget->left -= size + ALLOCATION_COST;
	memory = malloc(size ? size : 1);
	if (!memory)
		budget->err = -ENOMEM;
	return memory;
}

static void budget_free(void *context, void *memory)
{
	free(memory);
}

/* Two bytes of a file can ask for hundreds. Data takes at most 8 for each of its own. */
static size_t room_for(size_t size)
{
	return 8 * size + MAX_STRUCTURE_SIZE;
}

static int parse(const ProtobufCMessageDescriptor *schema, const void *data, size_t size,
		 const char *what, size_t *room, ProtobufCMessage **message)
{
	struct budget budget = { .left = *room };
	ProtobufCAllocator allocator = { budget_alloc, budget_free, &budget };

	if (size > MAX_MESSAGE_SIZE)
		return too_large();
	*message = protobuf_c_message_unpack(schema, &allocator, size, data);
	*room = budget.left;
	if (*message)
		return 0;
	if (budget.err == -E2BIG)
		return fail(-E2BIG, "has too many nodes or other parts: parsing it is past the "
				    "limit of 1 GiB of memory");
	return budget.err ? no_memory() : diagnose(data, size, what, "it does not parse");
}

int weft_onnx_parse_model(const void *data, size_t size, size_t *room, Onnx__Model **model)
{
	ProtobufCMessage *message;
	Onnx__Model *parsed;
	int err;

	*room = room_for(size);
	err = parse(&onnx__model__descriptor, data, size, "model", room, &message);

	if (err)
		return err;

	/* A file that is cut between two fields parses. Opsets came with IR version 3. */
	parsed = (Onnx__Model *)message;
	if (!parsed->graph)
		err = diagnose(data, size, "model", "it has no graph");
	else if (!parsed->n_opset_import && parsed->ir_version != 1 && parsed->ir_version != 2)
		err = diagnose(data, size, "model", "it names no opset");
	if (err)
		onnx__model__free_unpacked(parsed, NULL);
	else
		*model = parsed;
	return err;
}

int weft_onnx_parse_graph(const void *data, size_t size, size_t *room, Onnx__Graph **graph)
{
	ProtobufCMessage *message;
	int err = parse(&onnx__graph__descriptor, data, size, "graph", room, &message);

	if (!err)
		*graph = (Onnx__Graph *)message;
	return err;
}

int weft_onnx_parse_tensor(const void *data, size_t size, Onnx__Tensor **tensor)
{
	ProtobufCMessage *message;
	Onnx__Tensor *parsed;
	size_t room = room_for(size);
	int err = parse(&onnx__tensor__descriptor, data, size, "tensor", &room, &message);

	if (err)
		return err;
	parsed = (Onnx__Tensor *)message;
	if (!parsed->data_type)
		err = diagnose(data, size, "tensor", "it has no element type");
	if (err)
		onnx__tensor__free_unpacked(parsed, NULL);
	else
		*tensor = parsed;
	return err;
}
