/* SPDX-License-Identifier: MIT */
/*
 * A cache holds what a model hands from one step to the next, such as a decoder's keys and values.
 * Each entry feeds one input and takes one output, which may be longer along one axis.
 *
 * The entries stay in the engine's memory with room to grow, so a step that only adds to them
 * copies nothing old, and costs little set-up though its shapes are new. Any other model works too,
 * with copies.
 *
 * One thread uses a cache at a time, and a model may have any number.
 */
#ifndef WEFT_CACHE_H
#define WEFT_CACHE_H

#include <weft/model.h>
#include <weft/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_cache;

struct weft_cache_entry {
	size_t input;
	size_t output;
	int32_t axis; /* that grows; a negative one counts from the end */
	uint32_t reserved;
};

struct weft_cache_desc {
	size_t size;
	/*
	 * With none, the inputs whose names start with "past" are paired in order with the outputs
	 * whose names start with "present", and grow along their last axis but one.
	 */
	const struct weft_cache_entry *entries;
	size_t nr_entries;
	uint32_t batch; /* the length of the first other axis that is left open; 0 means 1 */
	uint32_t capacity; /* positions to make room for at once. Room doubles when it runs out. */
};

/*
 * @desc may be NULL. An entry starts empty, or full of zeros if its input has a fixed length.
 * Open axes after the batch's start as 1. An empty entry takes whatever lengths its output has.
 * -EINVAL names an input that does not declare its type and rank.
 */
int weft_cache_create(struct weft_model *model, const struct weft_cache_desc *desc,
		      struct weft_cache **cache);
void weft_cache_release(struct weft_cache *cache);

/* Gives the axis counted from the start. -ERANGE past the last entry. */
int weft_cache_get_entry(const struct weft_cache *cache, size_t index,
			 struct weft_cache_entry *entry);

struct weft_cache_info {
	size_t size;
	uint64_t nr_entries;
	uint64_t capacity; /* in positions */
	uint64_t bytes; /* of the engine's memory, which the first step or write takes */

	/* Of the latest step; zero if the graph has host stages. */
	uint64_t nr_in_place; /* entries that it updated without copying them */
	uint64_t nr_kernels;
	uint64_t setup_ns; /* from the call until it was submitted */
	uint64_t nr_recorded; /* kernels that its set-up did not share with an earlier one */
};

int weft_cache_get_info(const struct weft_cache *cache, struct weft_cache_info *info);

/* Positions in the longest entry. This call and the next leave out those of a fixed length. */
uint64_t weft_cache_length(const struct weft_cache *cache);

/* Forgets the positions from @length on, as when a draft is rejected. It costs nothing. */
void weft_cache_truncate(struct weft_cache *cache, uint64_t length);

/*
 * Runs one step and waits for it. The arrays have an element for each of the graph's inputs and
 * outputs, which is NULL for those of the entries. Any other output that is NULL gets a new tensor
 * on success, which the caller releases. Inputs whose values decide shapes or branches are read at
 * once, so they must be mappable and ready.
 *
 * Failure leaves the entries as they were, unless the model does more than add to their ends.
 */
int weft_cache_run(struct weft_cache *cache, struct weft_queue *queue,
		   struct weft_tensor *const *inputs, size_t nr_inputs,
		   struct weft_tensor **outputs, size_t nr_outputs);

/*
 * Makes steps fail with -ECANCELED until weft_cache_resume(), and stops a long one that is under
 * way within two of its jobs. Any thread may call it at any time, and so may a signal handler.
 */
void weft_cache_cancel(struct weft_cache *cache);
void weft_cache_resume(struct weft_cache *cache);

/* Copies an entry into a new tensor, or replaces it with one that differs at most in length. */
int weft_cache_read(struct weft_cache *cache, struct weft_queue *queue, size_t index,
		    struct weft_tensor **tensor);
int weft_cache_write(struct weft_cache *cache, struct weft_queue *queue, size_t index,
		     struct weft_tensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
