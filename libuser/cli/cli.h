/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the weft command share.
 *
 * As in the library, a function returns 0 or a negative errno and leaves a message for
 * weft_last_error(). Only commands print that message, and they return an exit status.
 */
#ifndef WEFT_CLI_H
#define WEFT_CLI_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>
#include <weft/weft.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Expands to @code itself, so that the compiler can see that the result is an error. */
#define fail(code, ...) (weft_set_error(0, __VA_ARGS__), (code))
#define no_memory() fail(-ENOMEM, "out of memory")

#define EXIT_USAGE 2
#define ACCEL_NODES "/dev/accel"

struct shape_option {
	char *name;
	struct weft_type type; /* without an element type */
};

struct dim_option {
	char *name;
	uint32_t length;
};

struct options {
	const char *operand; /* a model, a CSV file or a cgroup */
	const char **inputs; /* NAME=FILE; only the model's names tell which '=' it is */
	size_t nr_inputs;
	struct shape_option *shapes;
	size_t nr_shapes;
	struct dim_option *dims;
	size_t nr_dims;
	const char *output;
	const char *svg;
	uint64_t capacity;
	double time_limit; /* in seconds */
	bool has_time_limit;
	struct weft_device_options device;
	uint32_t runs;
	uint32_t streams;
	uint32_t model_flags;
	const char *trace, *dump;
	const char **dump_nodes;
	size_t nr_dump_nodes;
	bool profile;
	bool dot;
	bool random;
	bool cast;
	bool json;
	bool cdi;
	bool prometheus;
	struct weft_tenant_options tenant;
	bool has_settings;
	bool clear;
	bool help;
};

struct command {
	const char *name;
	const char *summary;
	const char *synopsis;
	const char *accepts; /* the keys of its options; see options.c */
	const char *operand; /* what it takes beside options, if anything: "model", say */
	int (*run)(const struct options *options);
};

extern const struct command run_command, bench_command, inspect_command, devices_command;
extern const struct command top_command, plan_command, doctor_command;

/* options.c: @argv starts at the command's name. Call options_fini() even on failure. */
int options_parse(struct options *options, const struct command *command, int argc, char **argv);
void options_fini(struct options *options);
void options_print_help(const struct command *command);

/* A tensor in this process's own memory, from malloc(). */
struct array {
	struct weft_type type;
	void *data;
};

union element {
	uint64_t bits;
	int8_t int8;
	int16_t int16;
	int32_t int32;
	int64_t int64;
	float float32;
	double float64;
};

/* array.c: the type must be one that weft_type_bytes() accepts. */
uint64_t array_bytes(const struct weft_type *type);
uint64_t array_count(const struct weft_type *type);
long double array_element(const struct array *array, uint64_t index);
int array_randomize(struct array *array, uint64_t seed);

/* cast.c */
int array_cast(struct array *array, uint32_t dtype);

/* What dynamic axes are taken to be when nothing else says. */
#define ASSUMED_FIRST_AXIS 1
#define ASSUMED_OTHER_AXES 128

struct input {
	struct array array;
	void *mapped; /* its tensor's elements, which each run fills from the array */
	const char *file;
	const struct weft_type *shape; /* from --shape */
	unsigned int assumed; /* a bit for each axis whose length nobody gave */
};

/* A model on its way from a file to its outputs. Start from zeros, and end with session_fini(). */
struct session {
	const struct options *options;
	struct weft_graph *graph;
	struct weft_device *device;
	struct weft_model *model;
	struct weft_operation *operation;
	struct weft_queue *queue;
	bool host_stages;
	struct weft_profiler *profiler;
	struct weft_dumper *dumper;
	FILE *trace;

	size_t nr_inputs;
	size_t nr_outputs;
	struct input *inputs;
	struct array *outputs; /* their data is the tensors' own, after session_get_outputs() */
	struct weft_tensor **tensors; /* inputs, then outputs */
	double load_ms; /* all up to the first run, except for reading the inputs */
};

/* session.c: the steps in order. session_start() takes all of them that a run needs. */
int session_load(struct session *session, const struct weft_onnx_options *import);
int session_open_device(struct session *session);
int session_setup(struct session *session);
int session_start(struct session *session, bool observed);
int session_start_observing(struct session *session); /* after a start without that */
int session_run(struct session *session);
int session_get_outputs(struct session *session);
/* After reading the outputs: fails if the device was unplugged, which turns them to zeros. */
int session_check_outputs(struct session *session);
void session_print_assumptions(const struct session *session);
void session_fini(struct session *session);
double now_ms(void);

/* observe.c: start before the set-up, and finish after the runs. */
int observe_start(struct session *session);
int observe_finish(struct session *session);
void observe_fini(struct session *session);
int profile_rows(const struct session *session, json_t **rows);
void profile_print(const json_t *rows);

/* dot.c */
int dot_print(const struct weft_operation *operation);

/* inputs.c: the names that the options may give to inputs. The caller frees the array alone. */
const char **inputs_list_names(const struct options *options, size_t *count);

/* First match the options to the model's inputs; then choose types, or get data too. */
int inputs_match(struct session *session);
int inputs_choose_types(struct session *session);
int inputs_read(struct session *session);

/* shapes.c: an input's type is checked or chosen. The latter heeds those that already have one. */
int shapes_check_names(const struct session *session);
int shapes_check(const struct session *session, size_t index, const char *source);
int shapes_choose(struct session *session, size_t index);

/* terminal.c: if standard error is a terminal, work that lasts shows a line there until it ends. */
void progress_begin(const char *what, uint32_t total);
void progress_advance(void);
void progress_end(void);

/* Ctrl-C cancels an interruptible run, and interrupt_fini() dies of it. At other times it kills. */
void interrupt_init(void);
int interruptible_run(struct weft_operation *operation, struct weft_queue *queue);
void interrupt_fini(void);

/* devices.c: how every command shows a device. */
void print_device(const struct weft_device_info *info);
json_t *json_device(const struct weft_device_info *info);

/* cdi.c */
int cdi_print(void);

/* tenant.c: reads the NAME=N of --limit. */
extern const struct command tenant_command;
int tenant_parse_limit(struct weft_tenant_options *tenant, const char *text);

/* print.c: names are any bytes. What is not printable text is written as \xNN. */
int print_text(FILE *file, const char *text); /* returns the columns that it took */
char *printable_copy(const char *text); /* the same from malloc(), or NULL */
void print_column(const char *text, int width);
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
int system_error(const char *path);

/* Prints the last error if @err is one, and returns the exit status for it. */
int conclude(int err);

/* These return NULL if out of memory, which jansson passes up to json_print(). */
json_t *json_text(const char *text);
json_t *json_tensor(const char *name, const struct weft_type *type);
json_t *json_push(json_t *array, json_t *element);
json_t *json_merge(json_t *object, json_t *members);
int json_print(json_t *value); /* takes @value */

#endif
