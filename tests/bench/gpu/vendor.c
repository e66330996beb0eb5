// SPDX-License-Identifier: MIT
/* Calls cuBLAS or rocBLAS and their runtimes, which differ here only in names, through dlopen. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vendor.h"

#define MAX_SONAME 20

enum {
	TO_DEVICE = 1,
	TO_HOST,
	WITHIN_DEVICE
};

static const struct make {
	const char *runtime, *prefix, *blas, *create, *sgemm;
	int untransposed;
} amd = { "libamdhip64.so", "hip", "librocblas.so", "rocblas_create_handle", "rocblas_sgemm", 111 },
  nvidia = { "libcudart.so", "cuda", "libcublas.so", "cublasCreate_v2", "cublasSgemm_v2", 0 };

static struct {
	const struct make *make;
	int (*alloc)(void **address, size_t size);
	int (*free)(void *address);
	int (*copy)(void *to, const void *from, size_t size, int kind, void *stream);
	int (*wait)(void);
	void *handle;
	int (*sgemm)(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
		     const void *a, int lda, const void *b, int ldb, const float *beta, void *c,
		     int ldc);
} vendor;

struct trial {
	void *out, *a, *b;
	int m, n, k, repeats;
	size_t bytes;
};

static void check(int status, const char *what)
{
	if (status)
		fail("the vendor's %s failed with status %d", what, status);
}

/* A host without the development files has only the numbered names. */
static void *load(const char *name)
{
	void *library = dlopen(name, RTLD_NOW);
	char numbered[64];

	for (int version = MAX_SONAME; !library && version >= 0; version--) {
		snprintf(numbered, sizeof(numbered), "%s.%d", name, version);
		library = dlopen(numbered, RTLD_NOW);
	}
	printf("%s: %s\n", name, library ? "loaded" : "not found, so its columns are empty");
	return library;
}

static void *find(void *library, const char *prefix, const char *name)
{
	char whole[64];

	snprintf(whole, sizeof(whole), "%s%s", prefix, name);
	return dlsym(library, whole) ?: (fail("%s", dlerror()), NULL);
}

void vendor_open(const char *target)
{
	const struct make *make = strstr(target, "gfx") ? &amd : &nvidia;
	void *runtime = load(make->runtime), *blas = runtime ? load(make->blas) : NULL;
	int (*create)(void **handle);

	vendor.make = make;
	if (!runtime)
		return;
	vendor.alloc = find(runtime, make->prefix, "Malloc");
	vendor.free = find(runtime, make->prefix, "Free");
	vendor.copy = find(runtime, make->prefix, "MemcpyAsync");
	vendor.wait = find(runtime, make->prefix, "DeviceSynchronize");
	if (!blas)
		return;
	/* A new handle of either library computes in true float32. */
	create = find(blas, "", make->create);
	vendor.sgemm = find(blas, "", make->sgemm);
	check(create(&vendor.handle), make->create);
}

static void *upload(const float *values, size_t bytes)
{
	void *address;

	check(vendor.alloc(&address, bytes), "allocation");
	check(vendor.copy(address, values, bytes, TO_DEVICE, NULL) ?: vendor.wait(), "upload");
	return address;
}

static void run_matmuls(void *context)
{
	const struct trial *t = context;
	const int op = vendor.make->untransposed;
	const float one = 1, zero = 0;

	/* BLAS is column-major, so it multiplies the transposes the other way round. */
	for (int i = 0; i < t->repeats; i++)
		check(vendor.sgemm(vendor.handle, op, op, t->n, t->m, t->k, &one, t->b, t->n, t->a,
				   t->k, &zero, t->out, t->n),
		      "matmul");
	check(vendor.wait(), "matmul");
}

double vendor_matmul_us(float *out, const float *a, const float *b, int m, int n, int k,
			int repeats)
{
	struct trial t = { .m = m, .n = n, .k = k, .repeats = repeats };
	double us;

	if (!vendor.sgemm)
		return 0;
	t.bytes = sizeof(float) * m * n;
	t.out = upload(out, t.bytes);
	t.a = upload(a, sizeof(float) * m * k);
	t.b = upload(b, sizeof(float) * k * n);
	us = median_us(run_matmuls, &t) / repeats;
	check(vendor.copy(out, t.out, t.bytes, TO_HOST, NULL) ?: vendor.wait(), "download");
	check(vendor.free(t.out) ?: vendor.free(t.a) ?: vendor.free(t.b), "release");
	return us;
}

static void run_copies(void *context)
{
	const struct trial *t = context;

	for (int i = 0; i < t->repeats; i++)
		check(vendor.copy(t->out, t->a, t->bytes, WITHIN_DEVICE, NULL), "copy");
	check(vendor.wait(), "copy");
}

double vendor_copy_us(size_t bytes, int repeats)
{
	struct trial t = { .repeats = repeats, .bytes = bytes };
	float *values;
	double us;

	if (!vendor.copy)
		return 0;
	values = random_floats(bytes / sizeof(float), 1, 0);
	t.out = upload(values, bytes);
	t.a = upload(values, bytes);
	free(values);
	us = median_us(run_copies, &t) / repeats;
	check(vendor.free(t.out) ?: vendor.free(t.a), "release");
	return us;
}
