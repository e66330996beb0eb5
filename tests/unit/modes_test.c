// SPDX-License-Identifier: MIT
/*
 * Random sequences of random graphs give the same bits in eager mode, captured and as a task graph,
 * on any number of streams, with and without reuse of memory; and those are the right numbers.
 */
#include <math.h>

#include "graph_fixture.h"
#include "task_fixture.h"

#define N 12 /* every tensor is N by N */
#define NR_SEEDS 24
#define NR_STEPS 5
#define NR_TENSORS 6 /* few, so that steps overwrite what earlier ones read */
#define MAX_VALUES 14

enum op {
	TANH,
	SOFTMAX,
	TRANSPOSE,
	ADD,
	MUL,
	MATMUL,
	JOIN, /* the right half of one, then the left half of the other */
	NR_OPS
};

/* A graph of two inputs and two outputs. */
struct step {
	struct {
		enum op op;
		int a, b;
	} nodes[MAX_VALUES]; /* from 2 on */
	int nr_values, results[2];
	int tensors[4];
	uint32_t stream;
};

typedef double matrix[N][N];

static int below(unsigned int *seed, int limit)
{
	return rand_r(seed) % limit;
}

static struct step random_step(unsigned int *seed)
{
	struct step step = { .nr_values = 4 + below(seed, MAX_VALUES - 3) };
	int first = below(seed, NR_TENSORS);

	for (int i = 2; i < step.nr_values; i++) {
		step.nodes[i].op = (enum op)below(seed, NR_OPS);
		step.nodes[i].a = below(seed, i);
		step.nodes[i].b = below(seed, i);
	}
	step.results[0] = step.nr_values - 1;
	step.results[1] = below(seed, step.nr_values);
	for (int i = 0; i < 4; i++)
		step.tensors[i] = (first + (i < 2 ? below(seed, 3) : i + 1)) % NR_TENSORS;
	step.stream = (uint32_t)below(seed, 4);
	return step;
}

static struct weft_value *add_op(struct weft_graph *graph, enum op op, struct weft_value *a,
				 struct weft_value *b)
{
	static const char *const names[] = {
		"Tanh", "Softmax", "Transpose", "Add", "Mul", "MatMul"
	};
	struct weft_value *halves[2][2];

	if (op < ADD)
		return NODE(graph, names[op], NULL, a);
	if (op < JOIN)
		return NODE(graph, "Sin", NULL, NODE(graph, names[op], NULL, a, b));
	for (int i = 0; i < 2; i++)
		MUST(weft_graph_add_node(graph,
					 SIZED(weft_node_desc, "Split", NULL, VALUES(i ? b : a),
					       ATTRIBUTES(INT("axis", 1), INT("num_outputs", 2)),
					       2),
					 halves[i]));
	return add_node(graph,
			SIZED(weft_node_desc, "Concat", NULL, VALUES(halves[0][1], halves[1][0]),
			      ATTRIBUTES(INT("axis", 1))));
}

static struct weft_graph *build(const struct step *step)
{
	struct weft_graph *graph = graph_in(NULL);
	struct weft_value *values[MAX_VALUES];

	for (int i = 0; i < step->nr_values; i++)
		values[i] = i < 2 ? add_input(graph, FLOATS(N, N)) :
				    add_op(graph, step->nodes[i].op, values[step->nodes[i].a],
					   values[step->nodes[i].b]);
	return giving(graph, VALUES(values[step->results[0]], values[step->results[1]]));
}

static double element(enum op op, matrix a, matrix b, int i, int j)
{
	double sum = 0;

	for (int k = 0; k < N; k++)
		sum += op == MATMUL ? a[i][k] * b[k][j] : exp(a[i][k]);
	return (double[]){
		[TANH] = tanh(a[i][j]),
		[SOFTMAX] = exp(a[i][j]) / sum,
		[TRANSPOSE] = a[j][i],
		[ADD] = sin(a[i][j] + b[i][j]),
		[MUL] = sin(a[i][j] * b[i][j]),
		[MATMUL] = sin(sum),
		[JOIN] = (j < N / 2 ? a : b)[i][(j + N / 2) % N],
	}[op];
}

static void compute(const struct step *step, matrix *tensors)
{
	matrix values[MAX_VALUES];

	for (int v = 0; v < step->nr_values; v++)
		for (int i = 0; i < N * N; i++)
			values[v][i / N][i % N] =
				v < 2 ? tensors[step->tensors[v]][i / N][i % N] :
					element(step->nodes[v].op, values[step->nodes[v].a],
						values[step->nodes[v].b], i / N, i % N);
	for (int i = 0; i < 2; i++)
		memcpy(tensors[step->tensors[2 + i]], values[step->results[i]], sizeof(matrix));
}

static float noise(int tensor, int index)
{
	return (float)((unsigned int)(tensor * N * N + index) * 2654435761u % 1001) / 1500 - 0.3f;
}

enum mode {
	EAGER,
	CAPTURED,
	TASKS,
	NR_MODES
};

static void run_in(enum mode mode, struct weft_operation **operations)
{
	struct weft_queue *queue = new_queue(weft_operation_device(operations[0]));
	struct weft_task_graph *tasks;

	if (mode == CAPTURED) {
		MUST(weft_capture_run(capture_of(operations, NR_STEPS), queue, NULL));
	} else if (mode == TASKS) {
		tasks = new_task_graph(WEFT_TASK_GRAPH_DERIVE);
		for (int i = 0; i < NR_STEPS; i++)
			add_operation(tasks, (char[]){ (char)('a' + i), 0 }, operations[i]);
		MUST(weft_task_graph_freeze(tasks) || run_graph(tasks));
	} else {
		for (int i = 0; i < NR_STEPS - 1; i++)
			MUST(weft_operation_launch(operations[i], queue, NULL));
		MUST(weft_operation_run(operations[NR_STEPS - 1], queue));
	}
}

/* Returns how many steps use several streams. */
static int run_all(struct weft_device *device, const struct step *steps,
		   const struct weft_model_options *options, float results[][NR_TENSORS][N * N])
{
	struct weft_operation *operations[NR_STEPS];
	struct weft_tensor *tensors[NR_TENSORS];
	int spread = 0;

	for (int i = 0; i < NR_TENSORS; i++)
		tensors[i] = new_tensor(device, FLOATS(N, N), NULL);
	for (int i = 0; i < NR_STEPS; i++) {
		const int *at = steps[i].tensors;

		operations[i] = operation_of(model_of(device, build(&steps[i]), options));
		MUST(weft_operation_set_stream(operations[i],
					       steps[i].stream % options->max_streams));
		MUST(bind_all(operations[i], TENSORS(tensors[at[0]], tensors[at[1]]),
			      TENSORS(tensors[at[2]], tensors[at[3]])));
		spread += operation_info(operations[i]).nr_streams > 1;
	}
	for (enum mode mode = EAGER; mode < NR_MODES; mode++) {
		for (int i = 0; i < NR_TENSORS * N * N; i++)
			floats_of(tensors[i / N / N])[i % (N * N)] = noise(i / N / N, i % (N * N));
		run_in(mode, operations);
		for (int i = 0; i < NR_TENSORS; i++)
			memcpy(results[mode][i], floats_of(tensors[i]), sizeof(results[mode][i]));
	}
	release_all();
	return spread;
}

TEST_F_TIMEOUT(on, all_modes_streams_and_plans_agree, 300)
{
	struct weft_device *device = weft_device_retain(self->device);
	/* A guest takes a hundred times as long. */
	unsigned int nr_seeds = strcmp(info_of(device).link, "embedded") ? 2 : NR_SEEDS;
	int spread = 0;

	for (unsigned int seed = 1; seed <= nr_seeds; seed++) {
		static float results[NR_MODES][NR_TENSORS][N * N], first[NR_TENSORS][N * N];
		unsigned int state = seed;
		struct step steps[NR_STEPS];
		matrix expected[NR_TENSORS];

		for (int i = 0; i < NR_TENSORS * N * N; i++)
			expected[i / N / N][i / N % N][i % N] = noise(i / N / N, i % (N * N));
		for (int i = 0; i < NR_STEPS; i++) {
			steps[i] = random_step(&state);
			compute(&steps[i], expected);
		}
		for (uint32_t way = 0; way < 8; way++) {
			uint32_t flags =
				way % 2 ? WEFT_MODEL_NO_REUSE : WEFT_MODEL_POISON * (seed % 2);

			spread += run_all(device, steps, MODEL(flags, 0, 1 + way / 2), results);
			if (!way)
				memcpy(first, results[EAGER], sizeof(first));
			for (enum mode mode = EAGER; mode < NR_MODES; mode++) {
				ASSERT_EQ(
					memcmp((void *)first, (void *)results[mode], sizeof(first)),
					0)
				TH_LOG("seed %u, way %u, mode %d", seed, way, mode);
			}
		}
		for (int i = 0; i < NR_TENSORS * N * N; i++) {
			ASSERT_TRUE(fabs(first[i / N / N][i % (N * N)] -
					 expected[i / N / N][i / N % N][i % N]) < 1e-4)
			TH_LOG("seed %u, element %d", seed, i);
		}
	}
	EXPECT_GE(spread, (int)nr_seeds);
	weft_device_release(device);
}

TEST_HARNESS_MAIN
