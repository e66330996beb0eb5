// SPDX-License-Identifier: MIT
/* Changes one field of a model at a time, since a changed byte seldom gets past the parser. */
#include <stdlib.h>
#include <string.h>

#include <weft/operators.h>

#include "onnx/file.h"

#define MAX_FIELDS 2048
#define MAX_DEPTH 8

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);

/* One that is present. */
struct field {
	const ProtobufCFieldDescriptor *kind;
	char *message;
};

struct fields {
	struct field items[MAX_FIELDS];
	size_t count;
};

/* Nothing is freed until the next mutation, so fields may share what they point to. */
static uint64_t heap[1 << 19];
static size_t heap_used;
static unsigned int state;

static void *allocate(void *unused, size_t size)
{
	size_t words = size / sizeof(*heap) + 1;

	if (words > ARRAY_SIZE(heap) - heap_used)
		return NULL;
	heap_used += words;
	return &heap[heap_used - words];
}

static void forget(void *unused, void *memory)
{
}

static size_t below(size_t limit)
{
	return (size_t)rand_r(&state) % limit;
}

static int64_t awkward_number(void)
{
	static const int64_t large[] = { 63,	    64,	       65,	  1 << 16,   1 << 30,
					 INT32_MAX, INT32_MIN, 1LL << 32, INT64_MAX, INT64_MIN };

	if (!below(4))
		return large[below(ARRAY_SIZE(large))];
	return below(4) ? (int64_t)below(9) - 3 : (int64_t)below(28);
}

static size_t element_size(const struct field *field)
{
	switch (field->kind->type) {
	case PROTOBUF_C_TYPE_INT32:
	case PROTOBUF_C_TYPE_ENUM:
	case PROTOBUF_C_TYPE_FLOAT:
		return 4;
	case PROTOBUF_C_TYPE_BYTES:
		return sizeof(ProtobufCBinaryData);
	default:
		return 8;
	}
}

/* NULL unless the field is repeated. */
static size_t *count_of(const struct field *field)
{
	if (field->kind->label != PROTOBUF_C_LABEL_REPEATED)
		return NULL;
	return (size_t *)(field->message + field->kind->quantifier_offset);
}

static void *element(const struct field *field, size_t index)
{
	void *member = field->message + field->kind->offset;

	return count_of(field) ? *(char **)member + index * element_size(field) : member;
}

static void *any_element(const struct field *field)
{
	return element(field, count_of(field) ? below(*count_of(field)) : 0);
}

static size_t nr_elements(const struct field *field)
{
	const void *pointer;

	if (count_of(field))
		return *count_of(field);
	if (field->kind->quantifier_offset)
		return !!*(protobuf_c_boolean *)(field->message + field->kind->quantifier_offset);
	pointer = *(void **)element(field, 0);
	return pointer && pointer != field->kind->default_value;
}

static void collect(ProtobufCMessage *message, struct fields *fields)
{
	for (size_t i = 0; i < message->descriptor->n_fields; i++) {
		const struct field field = { &message->descriptor->fields[i], (char *)message };
		size_t count = nr_elements(&field);

		if (count && fields->count < MAX_FIELDS)
			fields->items[fields->count++] = field;
		for (size_t j = 0; field.kind->type == PROTOBUF_C_TYPE_MESSAGE && j < count; j++)
			collect(*(ProtobufCMessage **)element(&field, j), fields);
	}
}

/* Drops an element, or repeats one. */
static void resize(const struct field *field)
{
	size_t size = element_size(field), *count = count_of(field);
	char *longer = below(2) ? allocate(NULL, (*count + 1) * size) : NULL;

	if (!longer) {
		memmove(any_element(field), element(field, *count - 1), size);
		--*count;
		return;
	}
	memcpy(mempcpy(longer, element(field, 0), *count * size), any_element(field), size);
	*(char **)(field->message + field->kind->offset) = longer;
	++*count;
}

static char *other_string(const struct field *field, const struct fields *fields)
{
	struct weft_operator_info info = { sizeof(info) };
	const struct field *other = &fields->items[below(fields->count)];

	if (!strcmp(field->kind->name, "op_type") && !weft_operator_get_info(below(256), &info))
		return (char *)info.name;
	for (int tries = 4; tries && other->kind->type != PROTOBUF_C_TYPE_STRING; tries--)
		other = &fields->items[below(fields->count)];
	return other->kind->type == PROTOBUF_C_TYPE_STRING ? *(char **)any_element(other) : "";
}

static void mutate(const ProtobufCMessageDescriptor *schema, ProtobufCBinaryData *bytes, int depth);

static void change(const struct field *field, const struct fields *fields, int depth)
{
	ProtobufCBinaryData *bytes = any_element(field);
	int64_t number = awkward_number();
	float real = (float)number / (float)(1 + below(3));
	void *value = bytes;

	switch (field->kind->type) {
	case PROTOBUF_C_TYPE_STRING:
		*(char **)value = other_string(field, fields);
		break;
	case PROTOBUF_C_TYPE_BYTES:
		if (!strcmp(field->kind->name, "g"))
			mutate(&onnx__graph__descriptor, bytes, depth + 1);
		else if (bytes->len >= 8 && below(2))
			memcpy(bytes->data + 8 * below(bytes->len / 8), &number, 8);
		else if (bytes->len >= 4)
			memcpy(bytes->data + 4 * below(bytes->len / 4), &real, 4);
		break;
	case PROTOBUF_C_TYPE_FLOAT:
		*(float *)value = real;
		break;
	case PROTOBUF_C_TYPE_MESSAGE:
		break;
	default:
		memcpy(value, &number, element_size(field));
	}
}

/* Leaves @bytes alone if they do not parse. */
static void mutate(const ProtobufCMessageDescriptor *schema, ProtobufCBinaryData *bytes, int depth)
{
	ProtobufCAllocator allocator = { allocate, forget };
	ProtobufCMessage *message =
		protobuf_c_message_unpack(schema, &allocator, bytes->len, bytes->data);
	struct fields *fields = allocate(NULL, sizeof(*fields));
	const struct field *field;
	uint8_t *packed;

	if (!message || !fields || depth == MAX_DEPTH)
		return;
	fields->count = 0;
	collect(message, fields);
	if (!fields->count)
		return;
	/* Numbers and data are few among the names, and reach further. */
	field = &fields->items[below(fields->count)];
	for (int tries = 3; tries && (field->kind->type == PROTOBUF_C_TYPE_STRING ||
				      field->kind->type == PROTOBUF_C_TYPE_MESSAGE);
	     tries--)
		field = &fields->items[below(fields->count)];
	if (count_of(field) && (field->kind->type == PROTOBUF_C_TYPE_MESSAGE || !below(4)))
		resize(field);
	else
		change(field, fields, depth);

	packed = allocate(NULL, protobuf_c_message_get_packed_size(message));
	if (packed)
		*bytes = (ProtobufCBinaryData){ protobuf_c_message_pack(message, packed), packed };
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	ProtobufCBinaryData bytes = { size, data };

	state = seed;
	heap_used = 0;
	if (below(8))
		mutate(&onnx__model__descriptor, &bytes, 0);
	if (bytes.data == data || bytes.len > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(data, bytes.data, bytes.len);
	return bytes.len;
}
