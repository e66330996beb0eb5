// SPDX-License-Identifier: MIT
/* What an engine with memory of its own must get right, on any GPU and through any device. */
#include <kselftest_harness.h>
#include <time.h>

#include "rig.h"

#define U32 WEFT_CMD_U32
#define SECRET 0x5ec00000

FIXTURE(gpu)
{
	struct rig rig;
};

FIXTURE_SETUP(gpu)
{
	rig_open(&self->rig);
}

FIXTURE_TEARDOWN(gpu)
{
	rig_close(&self->rig);
}

static void copy(struct rig *rig, struct weft_region to, struct weft_region from)
{
	const uint32_t count = (uint32_t)(to.size / 4);
	struct encoder encoder;

	encoder_init(&encoder, 2);
	encode_copy(&encoder, WORDS(0, 0, count), WORDS(1, 0, count));
	MUST(weft_queue_run(rig->queue, JOB(rig_load(rig, &encoder), to, from), 1));
}

TEST_F_TIMEOUT(gpu, new_memory_shows_nothing_of_the_last_owner, RIG_TIMEOUT_S)
{
	static const size_t counts[] = { 1, 1000, 300000 };

	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
		struct weft_region seen = rig_shared(&self->rig, counts[i], 1);
		const uint32_t *words = rig_words(seen);
		size_t set = 0;
		struct rig other;

		rig_open(&other);
		copy(&other, rig_engine(&other, counts[i]), rig_shared(&other, counts[i], SECRET));
		weft_buffer_release(other.buffers[0]);
		weft_buffer_release(other.buffers[1]);
		other.nr_buffers = 0;

		copy(&self->rig, seen, rig_engine(&self->rig, counts[i]));
		for (size_t j = 0; j < counts[i]; j++)
			set += words[j] != 0;
		EXPECT_EQ(0, set);
		rig_close(&other);
	}
}

TEST_F_TIMEOUT(gpu, running_out_of_memory_harms_nothing, RIG_TIMEOUT_S)
{
	struct rig *rig = &self->rig;
	uint64_t all = weft_device_engine(rig->device)->memory_size;
	struct weft_region out = rig_shared(rig, 100, 0);
	struct weft_buffer *buffer;

	/* The engine has taken some for itself. */
	for (uint64_t size = all; size <= 2 * all; size += all)
		EXPECT_ERROR(-ENOMEM, "out of GPU memory",
			     weft_buffer_create(rig->device, size, WEFT_BUFFER_ENGINE, &buffer));
	EXPECT_EQ(0, weft_queue_run(rig->queue,
				    JOB(rig_load_chain(rig, 100, 2), rig_engine(rig, 100),
					rig_shared(rig, 100, 7), out),
				    1));
	EXPECT_EQ(0, rig_chain_errors(out, 7, 2));
}

/* More than all the slices that are out can stage, at odd places, and not a byte beyond. */
TEST_F_TIMEOUT(gpu, a_large_transfer_is_exact, RIG_TIMEOUT_S)
{
	const uint32_t count = 7 << 20, bytes = count * 4 - 9;
	struct rig *rig = &self->rig;
	struct weft_region in = rig_shared(rig, count, 5), out = rig_shared(rig, count, 0);
	uint8_t *got = (uint8_t *)rig_words(out);
	struct encoder encoder;

	memset(got, 0xee, out.size);
	encoder_init(&encoder, 3);
	encode_copy(&encoder, DENSE(0, 1, WEFT_CMD_U8, bytes), DENSE(1, 3, WEFT_CMD_U8, bytes));
	encode_copy(&encoder, DENSE(2, 5, WEFT_CMD_U8, bytes), DENSE(0, 1, WEFT_CMD_U8, bytes));
	ASSERT_EQ(0,
		  weft_queue_run(rig->queue,
				 JOB(rig_load(rig, &encoder), rig_engine(rig, count), in, out), 1));
	EXPECT_EQ(0, memcmp(got + 5, (uint8_t *)rig_words(in) + 3, bytes));
	EXPECT_EQ(0, memcmp(got, "\xee\xee\xee\xee\xee", 5));
	EXPECT_EQ(0, memcmp(got + 5 + bytes, "\xee\xee\xee\xee", 4));
}

TEST_F_TIMEOUT(gpu, many_small_transfers_all_arrive, RIG_TIMEOUT_S)
{
	const uint32_t count = 1000;
	struct rig *rig = &self->rig;
	struct weft_region in = rig_shared(rig, count, 9), out = rig_shared(rig, count, 0);
	struct encoder encoder;

	encoder_init(&encoder, 3);
	for (uint32_t i = 0; i < count; i++)
		encode_copy(&encoder, WORDS(0, i, 1), WORDS(1, i, 1));
	for (uint32_t i = 0; i < count; i++)
		encode_copy(&encoder, WORDS(2, i, 1), WORDS(0, i, 1));
	ASSERT_EQ(0,
		  weft_queue_run(rig->queue,
				 JOB(rig_load(rig, &encoder), rig_engine(rig, count), in, out), 1));
	EXPECT_EQ(0, rig_chain_errors(out, 9, 0));
}

/* They share an arena, while one's input crosses the bus during another's work. */
TEST_F_TIMEOUT(gpu, jobs_that_overlap_keep_their_data_apart, RIG_TIMEOUT_S)
{
	enum {
		COUNT = 40000,
		NR_JOBS = 12
	};
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, COUNT, 3);
	struct weft_region regions[NR_JOBS][3], arena = rig_engine(rig, COUNT);
	struct weft_job jobs[NR_JOBS];

	for (uint32_t i = 0; i < NR_JOBS; i++) {
		regions[i][0] = arena;
		regions[i][1] = rig_shared(rig, COUNT, i << 20);
		regions[i][2] = rig_shared(rig, COUNT, 0);
		jobs[i] = (struct weft_job){ sizeof(*jobs), program, regions[i], 3 };
	}
	ASSERT_EQ(0, weft_queue_run(rig->queue, jobs, NR_JOBS));
	for (uint32_t i = 0; i < NR_JOBS; i++)
		EXPECT_EQ(0, rig_chain_errors(regions[i][2], i << 20, 3));
}

/* Often enough to become a graph, and with the jobs in flight together. */
TEST_F_TIMEOUT(gpu, a_bad_index_fails_only_its_own_job, RIG_TIMEOUT_S)
{
	const struct weft_cmd_view views[] = { WORDS(0, 1, 1), DENSE(0, 8, U32, 1, 8),
					       DENSE(0, 0, WEFT_CMD_I32, 1) };
	struct rig *rig = &self->rig;
	struct weft_region arena = rig_engine(rig, 16);
	struct weft_fence *fences[24];
	struct weft_program *program;
	struct encoder encoder;

	encoder_init(&encoder, 2);
	encode_copy(&encoder, WORDS(0, 0, 1), WORDS(1, 0, 1));
	for (int i = 0; i < 3; i++)
		encode_step(&encoder, WORDS(0, 2, 8), WORDS(0, 2, 8), WORDS(0, 2, 8), 0, NULL, 0);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_GATHER, .nr_views = 3, .views = views });
	program = rig_load(rig, &encoder);

	for (uint32_t i = 0; i < 24; i++)
		MUST(weft_queue_submit(rig->queue,
				       JOB(program, arena, rig_shared(rig, 1, i % 3 ? 7 : 100 + i)),
				       1, &fences[i]));
	for (uint32_t i = 0; i < 24; i++) {
		char text[64];

		snprintf(text, sizeof(text), "command 4: index %u is out of range", 100 + i);
		if (i % 3) {
			EXPECT_EQ(0, weft_fence_wait(fences[i], WEFT_FOREVER));
		} else {
			EXPECT_ERROR(-ERANGE, text, weft_fence_wait(fences[i], WEFT_FOREVER));
		}
		weft_fence_release(fences[i]);
	}
}

/*
 * Random programs of copies and steps between cells, on every stream, with just the waits that
 * their data needs. Running them in order on the host gives the answer.
 */
enum {
	NR_SLOTS = 4,
	NR_CELLS = 3,
	CELL = 33000,
	SMALL = 24,
	NR_MOVES = 40,
	NR_ROUNDS = 5
};

struct move {
	uint32_t cells[3]; /* the output, then the inputs */
	uint32_t count;
	uint16_t stream;
	bool is_copy;
};

static uint32_t pick(unsigned int *seed, uint32_t count)
{
	return (uint32_t)rand_r(seed) / 7 % count;
}

/* The first two slots are the engine's, and are used most, so that there are runs on them. */
static struct move random_move(unsigned int *seed)
{
	uint32_t nr_cells = (pick(seed, 3) ? 2 : NR_SLOTS) * NR_CELLS;
	struct move move = { .count = SMALL, .stream = pick(seed, WEFT_CMD_MAX_STREAMS) };

	for (int i = 0; i < 3; i++)
		move.cells[i] = pick(seed, nr_cells);
	if (nr_cells == 2 * NR_CELLS || !pick(seed, 3) || move.cells[0] == move.cells[1])
		return move;
	move.is_copy = true;
	move.cells[2] = move.cells[1];
	if ((move.cells[0] < 2 * NR_CELLS) != (move.cells[1] < 2 * NR_CELLS) && pick(seed, 2))
		move.count = CELL;
	return move;
}

static bool conflict(const struct move *a, const struct move *b)
{
	for (int i = 0; i < 3; i++)
		if (a->cells[0] == b->cells[i] || b->cells[0] == a->cells[i])
			return true;
	return false;
}

static void encode_move(struct encoder *encoder, const struct move *moves, uint32_t index)
{
	const struct move *move = &moves[index];
	uint32_t waits[WEFT_CMD_MAX_WAITS], covered = 1u << move->stream;
	struct weft_cmd_view views[3];
	uint16_t nr_waits = 0;

	for (uint32_t i = index; i--;) {
		if (covered & 1u << moves[i].stream || !conflict(move, &moves[i]))
			continue;
		covered |= 1u << moves[i].stream;
		waits[nr_waits++] = i;
	}
	for (int i = 0; i < 3; i++)
		views[i] = WORDS(move->cells[i] / NR_CELLS, move->cells[i] % NR_CELLS * CELL,
				 move->count);
	if (move->is_copy)
		encode(encoder, &(struct encode_command){ WEFT_KERNEL_COPY, move->stream, 2,
							  nr_waits, views, waits });
	else
		encode_step(encoder, views[0], views[1], views[2], move->stream, waits, nr_waits);
}

static void apply(uint32_t (*cells)[CELL], const struct move *move)
{
	const uint32_t *a = cells[move->cells[1]], *b = cells[move->cells[2]];

	for (uint32_t i = 0; i < move->count; i++)
		cells[move->cells[0]][i] = move->is_copy ? a[i] : a[i] * 3 + b[i];
}

TEST_F_TIMEOUT(gpu, random_programs_keep_their_order, RIG_TIMEOUT_S)
{
	static uint32_t cells[NR_SLOTS * NR_CELLS][CELL];
	const size_t words = (size_t)NR_CELLS * CELL;
	struct rig *rig = &self->rig;
	struct weft_region regions[NR_SLOTS], seen = rig_shared(rig, words, 0);
	struct weft_job jobs[NR_ROUNDS];

	for (uint32_t slot = 0; slot < NR_SLOTS; slot++)
		regions[slot] = slot < 2 ? rig_engine(rig, words) : rig_shared(rig, words, 0);
	for (unsigned int trial = 0; trial < 12; trial++) {
		unsigned int seed = trial;
		struct move moves[NR_MOVES];
		struct weft_program *program;
		struct encoder encoder;

		for (uint32_t slot = 0; slot < NR_SLOTS; slot++) {
			uint32_t *start = rig_words(slot < 2 ? seen : regions[slot]);

			for (size_t i = 0; i < words; i++)
				start[i] = (uint32_t)(i + slot * words + trial) * 2654435761u;
			memcpy(cells + (size_t)slot * NR_CELLS, start, seen.size);
			if (slot < 2)
				copy(rig, regions[slot], seen);
		}
		encoder_init(&encoder, NR_SLOTS);
		for (uint32_t i = 0; i < NR_MOVES; i++) {
			moves[i] = random_move(&seed);
			encode_move(&encoder, moves, i);
		}
		program = rig_load(rig, &encoder);
		for (int round = 0; round < NR_ROUNDS; round++) {
			jobs[round] =
				(struct weft_job){ sizeof(*jobs), program, regions, NR_SLOTS };
			for (uint32_t i = 0; i < NR_MOVES; i++)
				apply(cells, &moves[i]);
		}
		ASSERT_EQ(0, weft_queue_run(rig->queue, jobs, NR_ROUNDS));

		for (uint32_t slot = 0; slot < NR_SLOTS; slot++) {
			if (slot < 2)
				copy(rig, seen, regions[slot]);
			ASSERT_EQ(0, memcmp(cells + (size_t)slot * NR_CELLS,
					    rig_words(slot < 2 ? seen : regions[slot]), seen.size))
			TH_LOG("trial %u, slot %u", trial, slot);
		}
	}
}

/* Slots swap between two arenas and shared memory, after each binding has earned a graph. */
TEST_F_TIMEOUT(gpu, a_replay_follows_its_bindings, RIG_TIMEOUT_S)
{
	struct rig *rig = &self->rig;
	struct weft_program *program = rig_load_chain(rig, 64, 4);
	struct weft_region big = rig_engine(rig, 128), out = rig_shared(rig, 64, 0);
	struct weft_region arenas[] = { rig_engine(rig, 64), big, big, rig_shared(rig, 64, 0) };

	arenas[1].size = arenas[2].size = arenas[2].offset = out.size;
	for (uint32_t i = 0; i < 24; i++) {
		struct weft_region in = rig_shared(rig, 64, i * 1000);

		ASSERT_EQ(0, weft_queue_run(rig->queue, JOB(program, arenas[i % 4], in, out), 1));
		EXPECT_EQ(0, rig_chain_errors(out, i * 1000, 4));
	}
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* More commands than a slice has events for, and enough runs to bring on a graph. */
TEST_F_TIMEOUT(gpu, commands_record_their_times_in_either_memory, RIG_TIMEOUT_S)
{
	const uint32_t count = 300, empty = 7, words = 2 + 4 * count;
	struct rig *rig = &self->rig;
	struct weft_region data = rig_engine(rig, 8), kept = rig_engine(rig, words);
	struct weft_program *program;
	struct encoder encoder;

	ASSERT_EQ(1, weft_device_engine(rig->device)->nr_lanes);
	encoder_init(&encoder, 3);
	encode_copy(&encoder, WORDS(0, 0, 4), WORDS(1, 0, 4));
	for (uint32_t i = 1; i < count; i++) {
		const struct weft_cmd_view view = WORDS(0, 4 * (i % 2), i == empty ? 0 : 4);

		encode_step(&encoder, view, view, view, i % 2, NULL, 0);
	}
	((struct weft_cmd_program *)encoder.code)->times_slot = 2;
	((struct weft_cmd_program *)encoder.code)->times_offset = 8;
	program = rig_load(rig, &encoder);

	for (int run = 0; run < 4; run++) {
		struct weft_region seen = rig_shared(rig, words, 1);
		const struct weft_cmd_times *times = (const void *)(rig_words(seen) + 2);
		uint64_t before = now_ns(), after;

		copy(rig, kept, seen);
		MUST(weft_queue_run(
			rig->queue,
			JOB(program, data, rig_shared(rig, 4, 0), run % 2 ? kept : seen), 1));
		after = now_ns();
		if (run % 2)
			copy(rig, seen, kept);
		EXPECT_EQ(2, rig_words(seen)[1]);
		EXPECT_EQ(0, times[empty].start_ns | times[empty].end_ns);
		/* A guest has a clock of its own. */
		if (strcmp(getenv("WEFT_DEVICE") ?: "embedded", "embedded") != 0) {
			before = 1;
			after = times[0].start_ns + 1000000000ull * RIG_TIMEOUT_S;
		}
		for (uint32_t i = 0; i < count; i += 1 + (i + 1 == empty)) {
			ASSERT_LE(before, times[i].start_ns);
			ASSERT_LE(times[i].start_ns, times[i].end_ns);
			ASSERT_LE(times[i].end_ns, after);
		}
		EXPECT_LT(times[0].start_ns, times[count - 1].end_ns);
	}
}

TEST_HARNESS_MAIN
