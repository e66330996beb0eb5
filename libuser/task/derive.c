// SPDX-License-Identifier: MIT
/*
 * Derives dependencies from the memory that tasks read and write.
 *
 * The ends of all regions cut the buffers into pieces, each of which remembers its last writer and
 * its readers since.
 */
#include <stdlib.h>

#include "run/tensor.h"
#include "task/graph.h"

struct place {
	uintptr_t object;
	uint64_t offset;
};

struct access {
	struct place start, end;
	size_t task;
	bool writes;
};

struct reader {
	struct reader *next;
	size_t task;
};

struct piece {
	struct place start;
	const struct access *writer;
	struct reader *readers;
};

struct deriver {
	struct weft_scope *scope;
	struct access *accesses;
	size_t nr_accesses;
	size_t task; /* whose accesses are being listed */
	struct piece *pieces;
	size_t nr_pieces;
	void (*depend)(void *context, size_t child, size_t parent);
	void *context;
};

static void add_access(struct deriver *deriver, const void *object, uint64_t offset, uint64_t size,
		       bool writes)
{
	deriver->accesses = weft_scope_grow(deriver->scope, deriver->accesses, deriver->nr_accesses,
					    sizeof(*deriver->accesses));
	deriver->accesses[deriver->nr_accesses++] = (struct access){
		{ (uintptr_t)object, offset },
		{ (uintptr_t)object, offset + size },
		deriver->task,
		writes,
	};
}

static void add_tensors(struct deriver *deriver, struct weft_tensor *const *tensors, size_t count,
			bool writes)
{
	for (size_t i = 0; i < count; i++) {
		const struct weft_region *region = &tensors[i]->region;

		add_access(deriver, region->buffer, region->offset, region->size, writes);
	}
}

static int count_region(const struct weft_region *region, void *count)
{
	++*(size_t *)count;
	return 0;
}

static int store_region(const struct weft_region *region, void *next)
{
	*(*(struct weft_region **)next)++ = *region;
	return 0;
}

/* In two passes, since a failed allocation must not jump out of the operation's own code. */
static void add_operation(struct deriver *deriver, const struct weft_task *task,
			  const struct weft_operation *operation)
{
	struct weft_operation_info info = { .size = sizeof(info) };
	struct weft_region *regions, *next;
	size_t count = 0;
	int err = weft_operation_list_regions(operation, count_region, &count);

	next = regions = weft_scope_alloc(deriver->scope, count, sizeof(*regions));
	if (!err)
		err = weft_operation_list_regions(operation, store_region, &next);
	if (!err)
		err = weft_operation_get_info(operation, &info);
	if (err)
		weft_scope_fail(deriver->scope, err, "task \"%s\": %s", task->desc.id,
				weft_last_error());
	for (size_t i = 0; i < count; i++)
		add_access(deriver, regions[i].buffer, regions[i].offset, regions[i].size,
			   regions[i].flags & WEFT_REGION_WRITE);
	/* It is not captured, so two tasks cannot run it at once. */
	if (info.flags & WEFT_OPERATION_HOST_STAGES)
		add_access(deriver, operation, 0, 1, true);
}

/* A piece starts with its place, so this compares both. */
static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->object != b->object)
		return a->object < b->object ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static void cut_pieces(struct deriver *deriver)
{
	size_t count = 2 * deriver->nr_accesses;
	struct piece *pieces = weft_scope_alloc(deriver->scope, count, sizeof(*pieces));

	for (size_t i = 0; i < deriver->nr_accesses; i++) {
		pieces[2 * i].start = deriver->accesses[i].start;
		pieces[2 * i + 1].start = deriver->accesses[i].end;
	}
	qsort(pieces, count, sizeof(*pieces), compare_places);
	for (size_t i = 0; i < count; i++)
		if (!i || compare_places(&pieces[i], &pieces[deriver->nr_pieces - 1]))
			pieces[deriver->nr_pieces++] = pieces[i];
	deriver->pieces = pieces;
}

static void follow(const struct deriver *deriver, const struct access *access, size_t parent)
{
	if (parent != access->task)
		deriver->depend(deriver->context, access->task, parent);
}

static void touch(struct deriver *deriver, struct piece *piece, const struct access *access)
{
	struct reader *reader;

	if (piece->writer && !(access->writes && piece->readers))
		follow(deriver, access, piece->writer->task);
	if (access->writes) {
		for (reader = piece->readers; reader; reader = reader->next)
			follow(deriver, access, reader->task);
		piece->writer = access;
		piece->readers = NULL;
		return;
	}
	reader = weft_scope_alloc(deriver->scope, 1, sizeof(*reader));
	*reader = (struct reader){ piece->readers, access->task };
	piece->readers = reader;
}

void weft_task_graph_derive(const struct weft_task_graph *graph, struct weft_scope *scope,
			    void (*depend)(void *context, size_t child, size_t parent),
			    void *context)
{
	struct deriver deriver = { scope, .depend = depend, .context = context };

	for (; deriver.task < graph->nr_tasks; deriver.task++) {
		const struct weft_task *task = graph->tasks[deriver.task];

		add_tensors(&deriver, task->desc.reads, task->desc.nr_reads, false);
		add_tensors(&deriver, task->desc.writes, task->desc.nr_writes, true);
		for (size_t i = 0; i < task->desc.nr_operations; i++)
			add_operation(&deriver, task, task->desc.operations[i]);
	}
	cut_pieces(&deriver);

	for (size_t i = 0; i < deriver.nr_accesses; i++) {
		const struct access *access = &deriver.accesses[i];
		struct piece *piece = bsearch(&access->start, deriver.pieces, deriver.nr_pieces,
					      sizeof(*piece), compare_places);

		for (; compare_places(piece, &access->end); piece++)
			touch(&deriver, piece, access);
	}
}
