/* SPDX-License-Identifier: MIT */
/* How a test steers the mock engine, which weftd loads in place of the GPU's plug-in. */
#ifndef WEFT_TEST_ENGINE_H
#define WEFT_TEST_ENGINE_H

#define MOCK_MEMORY (96u << 20)
#define MOCK_SLICE_NS 400000

/* The words of a job's first region. Whatever its program, it ends by copying the first two. */
enum {
	MOCK_OUT,
	MOCK_IN,
	MOCK_MODE, /* read as each slice starts */
	MOCK_SLICES, /* that have started in a mode other than MOCK_FINISH */
};

enum mock_mode {
	MOCK_FINISH,
	MOCK_RUN, /* goes on, in slices that each claim MOCK_SLICE_NS */
	MOCK_GRIND, /* stays in one slice, computing, until the mode changes */
	MOCK_HANG, /* stays in one slice, asleep */
	MOCK_LOSE, /* loses the engine */
};

/* A program with this many slots stays in prepare() until the engine has started a slice. */
#define MOCK_SLOW_SLOTS 7

#endif
