// SPDX-License-Identifier: MIT
/* The tensor dumper: it taps nodes as they are recorded, and writes what the taps give. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/observe.h"

#define INDEX_NAME "index.jsonl"
#define MAX_NAME_PART 160
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789."

struct weft_dumper {
	struct weft_follower follower;
	struct weft_dumper_options options;
	struct choice {
		const char *name;
		bool seen;
	} * choices;
	int folder;
	FILE *index;
	size_t nr_files;
};

static bool is_named(const struct weft_event *event, const char *name)
{
	size_t length = strlen(event->operation);

	return !strcmp(name, event->node->id) ||
	       (!strncmp(name, event->operation, length) && name[length] == '/' &&
		!strcmp(name + length + 1, event->node->id));
}

static bool is_chosen(struct weft_dumper *dumper, const struct weft_event *event)
{
	bool chosen = !dumper->options.nr_nodes && !(event->node->flags & WEFT_NODE_CONSTANT);

	for (size_t i = 0; i < dumper->options.nr_nodes; i++)
		if (is_named(event, dumper->choices[i].name))
			chosen = dumper->choices[i].seen = true;
	return chosen;
}

/* Returns how many of them are stored. */
static size_t tap_all(struct weft_dumper *dumper, const struct weft_event *event, uint32_t flags,
		      size_t count)
{
	size_t stored = 0;

	for (uint32_t port = 0; port < count; port++) {
		int err = weft_event_tap(event, flags, port);

		weft_scope_check(&dumper->follower.scope, err == -ENODATA ? 0 : err);
		stored += !err;
	}
	return stored;
}

static void tap_node(struct weft_dumper *dumper, const struct weft_event *event)
{
	const struct weft_node_info *node = event->node;

	if (dumper->options.flags & WEFT_DUMPER_INPUTS)
		tap_all(dumper, event, 0, node->nr_inputs);
	/* A node that ends a segment has no outputs yet. */
	if (!tap_all(dumper, event, WEFT_EVENT_FLAG_OUTPUT, node->nr_outputs) &&
	    dumper->options.nr_nodes && node->outputs->place != WEFT_PLACE_ABSENT)
		weft_scope_fail(&dumper->follower.scope, -ENODATA,
				"node \"%s\" is fused, folded or unused, so it has nothing to dump",
				node->id);
}

static int file_error(const struct weft_dumper *dumper, const char *name)
{
	int code = errno;

	return weft_fail(-code, "%s/%s: %s", dumper->options.folder, name, strerror(code));
}

static int open_file(const struct weft_dumper *dumper, const char *name, FILE **file)
{
	int fd = openat(dumper->folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		return file_error(dumper, name);
	*file = fdopen(fd, "wb");
	if (*file)
		return 0;
	close(fd);
	return weft_no_memory();
}

static int write_tensor(struct weft_dumper *dumper, const struct weft_event *event)
{
	const char *id = event->node->id,
		   *side = event->flags & WEFT_EVENT_FLAG_OUTPUT ? "out" : "in";
	char part[MAX_NAME_PART + 1], name[MAX_NAME_PART + 64], *path;
	size_t length = strlen(id);
	FILE *file;
	int err;

	/* The end of a long id says the most. */
	snprintf(part, sizeof(part), "%s",
		 id + (length > MAX_NAME_PART ? length - MAX_NAME_PART : 0));
	for (char *c = part; *(c += strspn(c, NAME_CHARACTERS)); c++)
		*c = '_';
	snprintf(name, sizeof(name), "%06zu-%s-%s%u.npy", dumper->nr_files++, part, side,
		 event->port);
	err = open_file(dumper, name, &file);
	if (err)
		return err;
	err = weft_npy_write(file, event->type, event->data);
	if (err)
		weft_set_error(err, "%s/%s: %s", dumper->options.folder, name, weft_last_error());
	if (fclose(file) && !err)
		err = file_error(dumper, name);
	if (err)
		return err;

	if (asprintf(&path, "%s/%s", event->operation, id) < 0)
		return weft_no_memory();
	err = weft_json_write(dumper->index, "",
			      json_pack("{s:s, s:o, s:o, s:s, s:i, s:I}", "file", name, "node",
					weft_json_name(path), "op", weft_json_name(event->node->op),
					"side", side, "port", event->port, "run",
					(json_int_t)event->run));
	free(path);
	return err ?: weft_file_finish(dumper->index, "\n");
}

static void handle(struct weft_follower *follower, const struct weft_event *event)
{
	struct weft_dumper *dumper = (struct weft_dumper *)follower;

	if (!is_chosen(dumper, event))
		return;
	/* Another listener may have tapped more than we did. */
	if (event->kind == WEFT_EVENT_NODE_FINISHED)
		tap_node(dumper, event);
	else if (event->flags & WEFT_EVENT_FLAG_OUTPUT ||
		 dumper->options.flags & WEFT_DUMPER_INPUTS)
		weft_scope_check(&follower->scope, write_tensor(dumper, event));
}

static void copy_options(void *context)
{
	struct weft_dumper *dumper = context;
	struct weft_dumper_options *options = &dumper->options;
	struct weft_scope *scope = &dumper->follower.scope;

	if (!options->folder || options->flags & ~WEFT_DUMPER_INPUTS || options->reserved)
		weft_scope_fail(scope, -EINVAL, "a dumper needs a folder, and known flags");
	options->folder = weft_scope_print(scope, "%s", options->folder);
	dumper->choices = weft_scope_alloc(scope, options->nr_nodes, sizeof(*dumper->choices));
	for (size_t i = 0; i < options->nr_nodes; i++) {
		if (!options->nodes || !options->nodes[i])
			weft_scope_fail(scope, -EINVAL, "node %zu to dump is NULL", i);
		dumper->choices[i].name = weft_scope_print(scope, "%s", options->nodes[i]);
	}
}

int weft_dumper_create(struct weft_graph *graph, const struct weft_dumper_options *options,
		       struct weft_dumper **dumper)
{
	struct weft_dumper *new = calloc(1, sizeof(*new));
	int err;

	if (!new)
		return weft_no_memory();
	new->follower.kinds =
		WEFT_EVENT_BIT(WEFT_EVENT_NODE_FINISHED) | WEFT_EVENT_BIT(WEFT_EVENT_TAPPED);
	new->follower.handle = handle;
	pthread_mutex_init(&new->follower.lock, NULL);
	new->folder = -1;
	err = weft_struct_read(&new->options, sizeof(new->options), options, "weft_dumper_options");
	err = err ?: weft_scope_run(&new->follower.scope, copy_options, new);
	if (!err)
		new->folder = open(new->options.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!err)
		err = new->folder < 0 ? file_error(new, "") :
					open_file(new, INDEX_NAME, &new->index);
	err = err ?: weft_follower_add(&new->follower, graph);
	if (err)
		weft_dumper_release(new);
	else
		*dumper = new;
	return err;
}

void weft_dumper_release(struct weft_dumper *dumper)
{
	if (!dumper)
		return;
	weft_follower_fini(&dumper->follower);
	if (dumper->index)
		fclose(dumper->index);
	if (dumper->folder >= 0)
		close(dumper->folder);
	free(dumper);
}

int weft_dumper_flush(struct weft_dumper *dumper)
{
	int err = weft_follower_lock(&dumper->follower);

	for (size_t i = 0; !err && i < dumper->options.nr_nodes; i++)
		if (!dumper->choices[i].seen)
			err = weft_fail(-ENOENT, "no node \"%s\" was set up",
					dumper->choices[i].name);
	pthread_mutex_unlock(&dumper->follower.lock);
	return err;
}
