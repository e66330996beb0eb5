// SPDX-License-Identifier: MIT
/* Writes the table of kernel cases as inputs of validator_fuzz, so that it reaches every kernel. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "support/kernel_case.h"
#include "validator.h"

static void write_seed(size_t index, const struct setting *setting, const struct kernel_case *kc)
{
	struct encoder encoder;
	char name[32];
	FILE *file;

	snprintf(name, sizeof(name), "case-%zu", index);
	kernel_case_encode(kc, &encoder);
	file = fopen(name, "wb");
	if (!file || !fwrite(setting, sizeof(*setting), 1, file) ||
	    !fwrite(encoder.code, encoder.size, 1, file) || fclose(file))
		err(EXIT_FAILURE, "%s", name);
	encoder_free(&encoder);
}

int main(int argc, char **argv)
{
	const struct cpu_variant *variants[ARCH_MAX_VARIANTS];
	unsigned int nr_variants = arch_variants(variants);
	bool seeded[WEFT_NR_KERNELS] = { false };

	if (argc != 2)
		errx(2, "usage: %s FOLDER", argv[0]);
	if (chdir(argv[1]))
		err(EXIT_FAILURE, "%s", argv[1]);
	for (unsigned int variant = 0; variant < nr_variants; variant++) {
		struct weft_engine *engine = engine_create(variants[variant], false);

		for (size_t i = variant; i < kernel_case_count(); i += nr_variants) {
			struct kernel_case kc;

			if (!kernel_case_build(&kc, i, &engine->desc))
				continue;
			write_seed(i, &(struct setting){ variant, .fill = i / nr_variants }, &kc);
			seeded[kc.kernel] = true;
			kernel_case_free(&kc);
		}
		engine->ops->destroy(engine);
	}
	for (unsigned int kernel = 0; kernel < WEFT_NR_KERNELS; kernel++)
		if (!seeded[kernel])
			errx(EXIT_FAILURE, "kernel %u has no case, and so no seed", kernel);
	return 0;
}
