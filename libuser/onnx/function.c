// SPDX-License-Identifier: MIT
/* Finds what a node means: its domain's version, the function that it calls, and its attributes. */
#include <inttypes.h>
#include <stdlib.h>

#include "import.h"

static int compare_domains(const void *left, const void *right)
{
	const Onnx__Opset *const *a = left, *const *b = right;

	return strcmp(weft_onnx_domain((*a)->domain), weft_onnx_domain((*b)->domain));
}

static int compare_opsets(const void *left, const void *right)
{
	const Onnx__Opset *const *a = left, *const *b = right;
	int order = compare_domains(a, b);

	return order ? order : ((*a)->version < (*b)->version) - ((*a)->version > (*b)->version);
}

int weft_onnx_sort_opsets(struct opsets *opsets)
{
	Onnx__Opset **items = opsets->items;

	if (opsets->count)
		qsort(items, opsets->count, sizeof(Onnx__Opset *), compare_opsets);
	for (size_t i = 0; i < opsets->count; i++) {
		/* Of several imports of one domain, the highest counts. */
		if (i && !compare_domains(&items[i - 1], &items[i]))
			items[i]->version = items[i - 1]->version;
		if (items[i]->version < 1 || items[i]->version > INT32_MAX)
			return fail(-EINVAL, "domain \"%s\" has the invalid opset %" PRId64,
				    items[i]->domain, items[i]->version);
	}
	return 0;
}

static uint32_t find_opset(const struct opsets *opsets, const char *domain)
{
	const Onnx__Opset wanted = { .domain = (char *)domain }, *key = &wanted;
	Onnx__Opset **found;

	if (!opsets->count)
		return 0;
	found = bsearch(&key, opsets->items, opsets->count, sizeof(Onnx__Opset *), compare_domains);
	return found ? (*found)->version : 0;
}

uint32_t weft_onnx_opset(const struct import *import, const struct function *function,
			 const char *domain)
{
	uint32_t own = function ? find_opset(&function->opsets, domain) : 0;

	if (own)
		return own;
	/* A model with none is older than opsets. */
	return import->opsets.count ? find_opset(&import->opsets, domain) : 1;
}

static int compare_functions(const void *left, const void *right)
{
	const Onnx__Function *a = ((const struct function *)left)->proto;
	const Onnx__Function *b = ((const struct function *)right)->proto;
	int order = strcmp(a->name, b->name);

	if (!order)
		order = strcmp(weft_onnx_domain(a->domain), weft_onnx_domain(b->domain));
	return order ? order : strcmp(a->overload, b->overload);
}

int weft_onnx_sort_functions(struct import *import)
{
	size_t count = import->model->n_functions;
	struct function *functions = weft_onnx_alloc(import, count, sizeof(*functions));

	if (!functions)
		return no_memory();
	for (size_t i = 0; i < count; i++)
		functions[i].proto = import->model->functions[i];
	qsort(functions, count, sizeof(*functions), compare_functions);
	for (size_t i = 1; i < count; i++)
		if (!compare_functions(&functions[i - 1], &functions[i]))
			return fail(-EINVAL, "function \"%s\" is defined twice",
				    functions[i].proto->name);
	import->functions = functions;
	return 0;
}

struct function *weft_onnx_find_function(const struct import *import, const Onnx__Node *node)
{
	Onnx__Function wanted = { .name = node->op_type,
				  .domain = node->domain,
				  .overload = node->overload };
	const struct function key = { &wanted };

	return bsearch(&key, import->functions, import->model->n_functions, sizeof(key),
		       compare_functions);
}

static int compare_name(const void *name, const void *attribute)
{
	return strcmp(name, ((const struct attribute *)attribute)->proto->name);
}

static struct attribute *find_attribute(const struct attributes *attributes, const char *name)
{
	return bsearch(name, attributes->items, attributes->count, sizeof(struct attribute),
		       compare_name);
}

struct attribute *weft_onnx_bind(struct attribute *attribute, const struct frame **frame)
{
	const char *name = attribute->proto->ref_attr_name;
	const struct frame *called = *frame;

	if (!*name)
		return attribute;
	/* Only nodes in functions have references, and each step out leaves a frame. */
	while (!called->call)
		called = called->outer;
	*frame = called->outer;
	attribute = find_attribute(&called->call->attributes, name);
	if (attribute)
		attribute = weft_onnx_bind(attribute, frame);
	if (attribute)
		return attribute;
	*frame = called;
	return find_attribute(&called->call->callee->defaults, name);
}
