/* SPDX-License-Identifier: MIT */
/* Networks of well-known shapes with seeded weights, each with one input and one output. */
#ifndef WEFT_BENCH_GPU_NETWORKS_H
#define WEFT_BENCH_GPU_NETWORKS_H

#include "bench.h"

#define MINILM_VOCABULARY 30522

/* From float32 [batch, 3, 224, 224] to [batch, 1000], with the batch norms already folded. */
struct weft_graph *resnet50(const struct weft_type *input);

/* MiniLM-L6: from int64 [batch, tokens] to the mean of the tokens' states, [batch, 384]. */
struct weft_graph *minilm(const struct weft_type *input);

#endif
