// SPDX-License-Identifier: MIT
/* Finds the version of a node's domain, and whether the model defines the operator itself. */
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

static int compare_functions(const void *left, const void *right)
{
	const Onnx__Function *const *a = left, *const *b = right;
	int order = strcmp(weft_onnx_domain((*a)->domain), weft_onnx_domain((*b)->domain));

	return order ? order : strcmp((*a)->name, (*b)->name);
}

int weft_onnx_sort_domains(Onnx__Model *model)
{
	Onnx__Opset **opsets = model->opset_import;

	if (model->n_functions)
		qsort(model->functions, model->n_functions, sizeof(Onnx__Function *),
		      compare_functions);
	if (model->n_opset_import)
		qsort(opsets, model->n_opset_import, sizeof(Onnx__Opset *), compare_opsets);

	for (size_t i = 0; i < model->n_opset_import; i++) {
		/* Of several imports of one domain, the highest counts. */
		if (i && !compare_domains(&opsets[i - 1], &opsets[i]))
			opsets[i]->version = opsets[i - 1]->version;
		if (opsets[i]->version < 1 || opsets[i]->version > INT32_MAX)
			return fail(-EINVAL, "domain \"%s\" has the invalid opset %" PRId64,
				    opsets[i]->domain, opsets[i]->version);
	}
	return 0;
}

uint32_t weft_onnx_opset(const Onnx__Model *model, const char *domain)
{
	const Onnx__Opset wanted = { .domain = (char *)domain }, *key = &wanted;
	Onnx__Opset **found;

	/* The model is older than opsets. */
	if (!model->n_opset_import)
		return 1;
	found = bsearch(&key, model->opset_import, model->n_opset_import, sizeof(Onnx__Opset *),
			compare_domains);
	return found ? (*found)->version : 0;
}

bool weft_onnx_is_function(const Onnx__Model *model, const Onnx__Node *node)
{
	const Onnx__Function wanted = { .domain = node->domain, .name = node->op_type };
	const Onnx__Function *key = &wanted;

	return model->n_functions && bsearch(&key, model->functions, model->n_functions,
					     sizeof(Onnx__Function *), compare_functions);
}
