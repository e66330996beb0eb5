// SPDX-License-Identifier: MIT
/* Numbers the kernel cases, builds them, and judges their results. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "case_build.h"

/* After a family's own cases, one in this many is repeated with its operands overlapping. */
#define OVERLAP_EVERY 8

#define complain(kc, format, ...)                                                      \
	(snprintf((kc)->complaint, sizeof((kc)->complaint), "%s: " format, (kc)->name, \
		  __VA_ARGS__),                                                        \
	 false)

static const struct case_family *const lists[] = { typed_families, product_families, row_families,
						   mixed_families, ordered_families };

/* Reduces @index to a number within the family that it returns. */
static const struct case_family *find_family(size_t *index)
{
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		for (const struct case_family *family = lists[i]; family->name; family++) {
			size_t count = family->count + family->count / OVERLAP_EVERY;

			if (*index < count)
				return family;
			*index -= count;
		}
	}
	return NULL;
}

size_t kernel_case_count(void)
{
	size_t left = SIZE_MAX;

	find_family(&left);
	return SIZE_MAX - left;
}

/* Lays every input over the output, which may also fold onto itself. */
static void overlap_operands(struct kernel_case *kc)
{
	struct weft_cmd_view *out = &kc->views[0];
	struct case_memory *memory = &kc->slots[0];

	for (uint32_t i = 1; i < kc->nr_views; i++) {
		size_t start = (out->offset & ~7ull) - 8 * case_between(kc, 0, 2);
		size_t end = start + kc->slots[i].size;

		if (!kc->views[i].slot)
			continue;
		if (end > memory->size) {
			uint8_t *data = memcpy(case_alloc(end), memory->data, memory->size);

			free(memory->data);
			*memory = (struct case_memory){ data, end };
		}
		memcpy(memory->data + start, kc->slots[i].data, kc->slots[i].size);
		kc->views[i].slot = 0;
		kc->views[i].offset += start;
	}
	if (out->rank > 1 && kc->kernel != WEFT_KERNEL_PACK && case_one_in(kc, 2))
		out->strides[0] = 0;
	kc->unspecified = true;
}

static bool is_supported(const struct kernel_case *kc)
{
	/* The operands whose types the engine lists, where that is not all of them. */
	static const uint8_t listed[WEFT_NR_KERNELS] = {
		[WEFT_KERNEL_REDUCE] = 2,	[WEFT_KERNEL_GATHER] = 2,
		[WEFT_KERNEL_SCATTER] = 2,	[WEFT_KERNEL_SORT] = 2,
		[WEFT_KERNEL_SUPPRESS] = 2,	[WEFT_KERNEL_QMATMUL] = 6,
		[WEFT_KERNEL_QCONV] = 6,	[WEFT_KERNEL_ATTENTION] = 1,
		[WEFT_KERNEL_MIXED_MATMUL] = 4,
	};
	uint32_t types = 0;

	if (kc->kernel == WEFT_KERNEL_SORT && kc->views[2].type == WEFT_CMD_ABSENT &&
	    kc->params.sort.span > WEFT_SORT_MAX_SPAN &&
	    kc->params.sort.span > kc->desc->select_span)
		return false;
	for (uint32_t i = 0; i < kc->nr_views; i++) {
		bool exempt = listed[kc->kernel] && !(listed[kc->kernel] & 1u << i);

		if (kc->views[i].type != WEFT_CMD_ABSENT && !exempt)
			types |= 1u << kc->views[i].type;
		if (kc->kernel == WEFT_KERNEL_ATTENTION && i < 2 &&
		    kc->views[i].shape[kc->views[i].rank - 1] > kc->desc->max_head_size)
			return false;
	}
	for (uint32_t i = 0; kc->kernel == WEFT_KERNEL_EXPR && i < kc->params.expr.nr_steps; i++)
		types |= 1u << kc->params.expr.steps[i].type;
	return !(types & ~kc->desc->types[kc->kernel]);
}

bool kernel_case_build(struct kernel_case *kc, size_t index, const struct weft_engine_desc *desc)
{
	const struct case_family *family = find_family(&index);
	bool overlap = index >= family->count;

	if (!desc->types[family->kernel])
		return false;
	/* The seed comes from the name, so that a new case changes no other. */
	*kc = (struct kernel_case){ .kernel = family->kernel,
				    .desc = desc,
				    .type = family->type ?: WEFT_CMD_F32 };
	snprintf(kc->name, sizeof(kc->name), "%s/%zu", family->name, index);
	for (const char *letter = kc->name; *letter; letter++)
		kc->random = case_random(kc) + *letter;

	family->build(kc, overlap ? case_between(kc, 0, family->count - 1) : index);
	if (!is_supported(kc)) {
		kernel_case_free(kc);
		return false;
	}
	if (overlap) {
		overlap_operands(kc);
		return true;
	}
	kc->expected = case_alloc(view_elements(&kc->views[0]) * sizeof(*kc->expected));
	if (kc->kernel <= WEFT_KERNEL_GATHER)
		reference_typed(kc);
	else if (kc->kernel >= WEFT_KERNEL_SCATTER && kc->kernel <= WEFT_KERNEL_SUPPRESS)
		reference_ordered(kc);
	else
		reference_float(kc);
	return true;
}

void kernel_case_free(struct kernel_case *kc)
{
	for (uint32_t i = 0; i < kc->nr_views; i++)
		free(kc->slots[i].data);
	free(kc->expected);
}

void kernel_case_encode(const struct kernel_case *kc, struct encoder *encoder)
{
	const struct encode_command command = {
		.kernel = kc->kernel,
		.nr_views = kc->nr_views,
		.views = kc->views,
		.params = &kc->params,
		.params_size = kc->params_size,
	};

	encoder_init(encoder, kc->nr_views);
	encode(encoder, &command);
}

static bool float_matches(double actual, const struct expected *expected)
{
	double wanted = expected->value.f;

	if (isnan(wanted))
		return isnan(actual);
	if (isinf(wanted) || !expected->tolerance)
		return actual == wanted && !signbit(actual) == !signbit(wanted);
	return fabs(actual - wanted) <= expected->tolerance;
}

static bool check_element(struct kernel_case *kc, uint64_t position, uint64_t bits)
{
	const struct expected *expected = &kc->expected[position];
	uint32_t type = kc->views[0].type;
	double actual;

	if (expected->tolerance == INFINITY)
		return true;
	/* The reference gives the very bits for the kernels that only move them. */
	if (!element_is_float(type) || kc->kernel == WEFT_KERNEL_COPY ||
	    kc->kernel == WEFT_KERNEL_GATHER || kc->kernel == WEFT_KERNEL_PACK) {
		uint64_t wanted = expected->value.u & element_mask(type);

		return bits == wanted ||
		       complain(kc, "element %" PRIu64 " is %#" PRIx64 ", not %#" PRIx64, position,
				bits, wanted);
	}
	actual = element_from_bits(type, bits).f;
	return float_matches(actual, expected) ||
	       complain(kc, "element %" PRIu64 " is %.9g, not %.9g within %.3g", position, actual,
			expected->value.f, expected->tolerance);
}

static bool check_fault(struct kernel_case *kc, const struct case_result *result)
{
	const struct weft_fault *fault = &result->fault;
	bool has_indices = kc->kernel == WEFT_KERNEL_GATHER || kc->kernel == WEFT_KERNEL_SCATTER;

	if (kc->unspecified && has_indices && fault->code == WEFT_FAULT_INDEX)
		return true;
	if (fault->code == kc->fault.code && !fault->command &&
	    (fault->value == kc->fault.value || !result->fault_has_value))
		return true;
	return complain(kc, "fault %u in command %u with value %lld, not %u with %lld", fault->code,
			fault->command, fault->value, kc->fault.code, kc->fault.value);
}

bool kernel_case_check(struct kernel_case *kc, const struct case_result *result)
{
	const struct case_memory *before = &kc->slots[0];
	const struct weft_cmd_view *out = &kc->views[0];
	uint8_t *rest = memcpy(case_alloc(before->size), result->output, before->size);
	uint64_t size = weft_cmd_type_size(out->type), count = view_elements(out);
	bool good = check_fault(kc, result);

	for (uint64_t i = 0; good && i < count; i++) {
		uint64_t offset = element_offset(out, i), bits = 0;

		memcpy(&bits, result->output + offset, size);
		memcpy(rest + offset, before->data + offset, size);
		good = kc->unspecified || kc->fault.code || check_element(kc, i, bits);
	}
	if (good && memcmp(rest, before->data, before->size) != 0)
		good = complain(kc, "%s", "bytes outside the output were written");
	free(rest);
	return good;
}
