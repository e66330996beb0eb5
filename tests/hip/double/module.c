// SPDX-License-Identifier: MIT
/* The double's modules, which are shared libraries, and the running of a grid. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "double.h"

struct ihipModule_t {
	void *library;
	uint32_t warp_size;
	uintptr_t base;
	uintptr_t shared_start, shared_end; /* its zeroed data, which is all GPU_SHARED */
	hipFunction_t functions;
};

static int find_shared(struct dl_phdr_info *info, size_t size, void *context)
{
	hipModule_t module = context;

	for (int i = 0; info->dlpi_addr == module->base && i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || segment->p_memsz == segment->p_filesz)
			continue;
		module->shared_start = module->base + segment->p_vaddr + segment->p_filesz;
		module->shared_end = module->base + segment->p_vaddr + segment->p_memsz;
	}
	return 0;
}

hipError_t hipModuleLoadData(hipModule_t *out, const void *image)
{
	char *colon;
	uint32_t warp_size = (uint32_t)strtoul(image, &colon, 10);
	struct link_map *map;
	char path[PATH_MAX];
	hipModule_t module;
	Dl_info self;

	DOUBLE_CALL(DOUBLE_WORKS);
	if (!dladdr((void *)find_shared, &self))
		double_abort("cannot find itself");
	snprintf(path, sizeof(path), "%.*s/%s",
		 (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname, colon + 1);
	module = double_new(sizeof(*module));
	module->library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
	if (!module->library || dlinfo(module->library, RTLD_DI_LINKMAP, &map))
		double_abort("%s", dlerror());
	module->warp_size = warp_size;
	module->base = map->l_addr;
	dl_iterate_phdr(find_shared, module);
	hip_double.nr_objects++;
	*out = module;
	return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module)
{
	DOUBLE_CALL(DOUBLE_FREES);
	double_synchronize();
	while (module->functions) {
		hipFunction_t function = module->functions;

		module->functions = function->next;
		free(function);
	}
	dlclose(module->library);
	free(module);
	hip_double.nr_objects--;
	return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name)
{
	const struct double_kernel *kernel = dlsym(module->library, name);

	DOUBLE_CALL(DOUBLE_WORKS);
	if (!kernel)
		double_abort("there is no kernel %s", name);
	if (module->warp_size != double_warp_size())
		return hipErrorNoBinaryForGpu;
	*function = double_new(sizeof(**function));
	**function =
		(struct ihipModuleSymbol_t){ module, kernel, module->functions, module->warp_size };
	(*function)->faults = !strcmp(name, getenv("HIP_DOUBLE_FAULT") ?: "");
	module->functions = *function;
	return hipSuccess;
}

/* On a GPU, shared memory holds what the last kernel left, which may be another tenant's. */
__attribute__((no_sanitize("address", "undefined"))) static void soil_shared(hipModule_t module)
{
	for (uintptr_t at = (module->shared_start + 7) & ~7ul; at + 8 <= module->shared_end;
	     at += 8)
		*(volatile uint64_t *)at = UINT64_MAX;
}

bool double_launch(hipFunction_t function, uint32_t blocks, uint32_t threads, const void *args)
{
	bool backwards = double_random() % 2;

	if (function->faults || !double_expose_args(args, function->kernel->args_size))
		return false;
	soil_shared(function->module);
	for (uint32_t i = 0; i < blocks; i++)
		double_run_block(function, args, backwards ? blocks - 1 - i : i, threads,
				 double_random() % 2);
	return true;
}
