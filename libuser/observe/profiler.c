// SPDX-License-Identifier: MIT
/* The profiler: spans for a trace, and sums for each node. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/observe.h"

enum process {
	HOST = 1,
	DEVICE,
};

/* A thread of the host, or a worker of the device on one stream. */
struct track {
	struct track *next;
	uint32_t process, thread, stream;
	uint32_t number;
};

struct span {
	const struct weft_profile_row *row; /* for the host, the call is its kernel */
	const struct track *track;
	struct weft_span time; /* by the clock of its process */
	int64_t clock_offset_ns;
	uint64_t run, flops, bytes;
};

struct records {
	struct weft_set row_set;
	struct weft_profile_row **rows; /* the kernels' */
	size_t nr_rows;
	struct track *tracks;
	struct span *spans;
	size_t nr_spans, nr_dropped;
};

struct weft_profiler {
	struct weft_follower follower;
	struct records records;
};

struct row_key {
	const char *operation, *node, *op, *kernel;
};

static bool is_row(const void *item, const void *key)
{
	const struct weft_profile_row *row = item;
	const struct row_key *wanted = key;
	size_t length = strlen(wanted->operation);

	return !strncmp(row->node, wanted->operation, length) &&
	       row->node[length] == (*wanted->node ? '/' : '\0') &&
	       !strcmp(row->node + length + !!*wanted->node, wanted->node) &&
	       !strcmp(row->kernel, wanted->kernel) && !strcmp(row->op, wanted->op);
}

static struct weft_profile_row *find_row(struct weft_profiler *profiler, struct row_key key)
{
	struct weft_scope *scope = &profiler->follower.scope;
	uint64_t hash = weft_hash_bytes(weft_hash_bytes(0, key.node, strlen(key.node)),
					key.operation, strlen(key.operation));
	struct weft_profile_row *row =
		weft_set_find(&profiler->records.row_set, hash, &key, is_row);

	if (row)
		return row;
	row = weft_scope_alloc(scope, 1, sizeof(*row));
	/* Operators, kernels and calls have names that are never freed. */
	*row = (struct weft_profile_row){
		sizeof(*row),
		weft_scope_print(scope, "%s%s%s", key.operation, *key.node ? "/" : "", key.node),
		key.op,
		key.kernel,
	};
	weft_set_add(scope, &profiler->records.row_set, hash, row);
	return row;
}

static void add_span(struct weft_profiler *profiler, struct track track, struct span span)
{
	struct weft_scope *scope = &profiler->follower.scope;
	struct records *records = &profiler->records;

	if (records->nr_spans == WEFT_MAX_TRACE_SPANS) {
		records->nr_dropped++;
		return;
	}
	for (span.track = records->tracks; span.track; span.track = span.track->next)
		if (span.track->process == track.process && span.track->thread == track.thread &&
		    span.track->stream == track.stream)
			break;
	if (!span.track) {
		track.next = records->tracks;
		track.number = track.next ? track.next->number + 1 : DEVICE + 1;
		span.track = records->tracks = weft_scope_copy(scope, &track, 1, sizeof(track));
	}
	records->spans = weft_scope_grow(scope, records->spans, records->nr_spans, sizeof(span));
	records->spans[records->nr_spans++] = span;
}

static void add_kernel(struct weft_profiler *profiler, const struct weft_event *event)
{
	const struct weft_kernel_info *kernel = event->kernel;
	struct records *records = &profiler->records;
	struct weft_profile_row *row = find_row(
		profiler, (struct row_key){ event->operation, kernel->node,
					    event->node ? event->node->op : "", kernel->kernel });

	if (!row->nr_calls) {
		records->rows = weft_scope_grow(&profiler->follower.scope, records->rows,
						records->nr_rows, sizeof(void *));
		records->rows[records->nr_rows++] = row;
	}
	row->nr_calls++;
	row->time_ns += event->time.end_ns - event->time.start_ns;
	row->flops += kernel->flops;
	row->bytes += kernel->bytes;
	for (uint32_t lane = 0; lane < event->nr_lanes; lane++)
		if (event->lanes[lane].start_ns)
			add_span(profiler, (struct track){ NULL, DEVICE, lane, kernel->stream },
				 (struct span){ row, NULL, event->lanes[lane],
						event->clock_offset_ns, event->run, kernel->flops,
						kernel->bytes });
}

static void handle(struct weft_follower *follower, const struct weft_event *event)
{
	struct weft_profiler *profiler = (struct weft_profiler *)follower;

	if (event->kind == WEFT_EVENT_AFTER_KERNEL)
		add_kernel(profiler, event);
	else
		add_span(profiler, (struct track){ NULL, HOST, (uint32_t)gettid() },
			 (struct span){ find_row(profiler, (struct row_key){ event->operation, "",
									     "", event->name }),
					NULL, event->time });
}

int weft_profiler_create(struct weft_profiler **profiler)
{
	struct weft_profiler *new = calloc(1, sizeof(*new));

	if (!new)
		return weft_no_memory();
	new->follower.kinds =
		WEFT_EVENT_BIT(WEFT_EVENT_AFTER_KERNEL) | WEFT_EVENT_BIT(WEFT_EVENT_HOST_SPAN);
	new->follower.handle = handle;
	pthread_mutex_init(&new->follower.lock, NULL);
	*profiler = new;
	return 0;
}

void weft_profiler_release(struct weft_profiler *profiler)
{
	if (profiler)
		weft_follower_fini(&profiler->follower);
	free(profiler);
}

int weft_profiler_watch(struct weft_profiler *profiler, struct weft_graph *graph)
{
	return weft_follower_add(&profiler->follower, graph);
}

void weft_profiler_clear(struct weft_profiler *profiler)
{
	weft_follower_lock(&profiler->follower);
	weft_arena_free(&profiler->follower.scope.arena);
	profiler->records = (struct records){ 0 };
	pthread_mutex_unlock(&profiler->follower.lock);
}

int weft_profiler_get_row(struct weft_profiler *profiler, size_t index,
			  struct weft_profile_row *row)
{
	int err = weft_follower_lock(&profiler->follower);

	if (!err && index >= profiler->records.nr_rows)
		err = weft_fail(-ERANGE, "the profile has no row %zu", index);
	if (!err)
		err = weft_struct_write(row, profiler->records.rows[index], sizeof(*row),
					"weft_profile_row");
	pthread_mutex_unlock(&profiler->follower.lock);
	return err;
}

static json_t *json_title(const char *of, uint32_t process, uint32_t thread, json_t *title)
{
	return json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "ph", "M", "name", of, "pid", process,
			 "tid", thread, "args", "name", title);
}

static json_t *json_track(const struct track *track)
{
	return json_title(
		"thread_name", track->process, track->number,
		track->process == HOST ? json_sprintf("thread %u", track->thread) :
		track->stream ? json_sprintf("worker %u, stream %u", track->thread, track->stream) :
				json_sprintf("worker %u", track->thread));
}

static int64_t start_of(const struct span *span)
{
	return (int64_t)(span->time.start_ns + (uint64_t)span->clock_offset_ns);
}

static json_t *json_span(const struct span *span, int64_t origin_ns)
{
	const struct weft_profile_row *row = span->row;
	bool host = span->track->process == HOST;
	json_t *args =
		host ? json_pack("{s:o}", "operation", weft_json_name(row->node)) :
		       json_pack("{s:o, s:I, s:I, s:I, s:I, s:I}", "op", weft_json_name(row->op),
				 "run", (json_int_t)span->run, "flops", (json_int_t)span->flops,
				 "bytes", (json_int_t)span->bytes, "device_start_ns",
				 (json_int_t)span->time.start_ns, "device_end_ns",
				 (json_int_t)span->time.end_ns);

	return json_pack("{s:s, s:o, s:s, s:i, s:i, s:f, s:f, s:o}", "ph", "X", "name",
			 weft_json_name(host ? row->kernel : row->node), "cat",
			 host ? "host" : row->kernel, "pid", span->track->process, "tid",
			 span->track->number, "ts", (double)(start_of(span) - origin_ns) / 1000,
			 "dur", (double)(span->time.end_ns - span->time.start_ns) / 1000, "args",
			 args);
}

int weft_profiler_write(struct weft_profiler *profiler, FILE *file)
{
	const struct records *records = &profiler->records;
	int err = weft_follower_lock(&profiler->follower);
	int64_t origin_ns = INT64_MAX;

	for (size_t i = 0; i < records->nr_spans; i++)
		if (origin_ns > start_of(&records->spans[i]))
			origin_ns = start_of(&records->spans[i]);
	/* An event at a time, since all of them at once would take kilobytes each. */
	if (!err)
		err = weft_json_write(
			file, "{\"otherData\": ",
			json_pack("{s:I}", "dropped_spans", (json_int_t)records->nr_dropped));
	for (uint32_t process = HOST; !err && process <= DEVICE; process++)
		err = weft_json_write(file, process == HOST ? ", \"traceEvents\": [\n" : ",\n",
				      json_title("process_name", process, process,
						 json_string(process == HOST ? "host" : "device")));
	for (const struct track *track = records->tracks; !err && track; track = track->next)
		err = weft_json_write(file, ",\n", json_track(track));
	for (size_t i = 0; !err && i < records->nr_spans; i++)
		err = weft_json_write(file, ",\n", json_span(&records->spans[i], origin_ns));
	pthread_mutex_unlock(&profiler->follower.lock);
	return err ?: weft_file_finish(file, "\n]}\n");
}
