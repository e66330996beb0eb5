// SPDX-License-Identifier: MIT
/*
 * EXPR on floats, at the speed of memory. A thread loads all its inputs at once, and then pays for
 * decoding each instruction once for several elements.
 */
#include "element.h"
#include "steps.h"

template <uint32_t QUADS> struct batch {
	quad q[QUADS];
};

/*
 * Calls @use with a register that is known only at run time. Each has a branch of its own, since an
 * index that is not constant would move them all into memory.
 */
template <uint32_t FIRST, uint32_t END, class T, class Use>
GPU_FN void with_register(T *registers, uint32_t index, Use use)
{
	if constexpr (END - FIRST == 1)
		use(registers[FIRST]);
	else if (index < (FIRST + END) / 2)
		with_register<FIRST, (FIRST + END) / 2>(registers, index, use);
	else
		with_register<(FIRST + END) / 2, END>(registers, index, use);
}

template <uint32_t REGISTERS, uint32_t QUADS, bool FULL>
GPU_FN batch<QUADS> interpret(const hip_floats_args &args, batch<QUADS> *registers)
{
	batch<QUADS> x = {};
	auto fetch = [&](uint32_t source) {
		batch<QUADS> value = x;

		if (source >= HIP_CONSTANT) {
			EACH(i, QUADS)
				value.q[i] = splat(args.constants[source - HIP_CONSTANT]);
		} else if (source != HIP_ACCUMULATOR) {
			with_register<0, REGISTERS>(registers, source, [&](auto &r) { value = r; });
		}
		return value;
	};

	GPU_NO_UNROLL
	for (uint32_t at = 0; at < args.nr_instructions; at++) {
		const hip_instruction instruction = args.instructions[at];
		batch<QUADS> y = fetch(instruction.sources[1]);
		auto apply = [&](auto f) {
			EACH(i, 4 * QUADS)
				x.q[i / 4].v[i % 4] = f(x.q[i / 4].v[i % 4], y.q[i / 4].v[i % 4]);
		};

		if (instruction.op == WEFT_EXPR_SELECT) {
			batch<QUADS> condition = fetch(instruction.sources[0]);

			x = fetch(instruction.sources[2]);
			EACH(i, 4 * QUADS) {
				if (condition.q[i / 4].v[i % 4] != 0)
					x.q[i / 4].v[i % 4] = y.q[i / 4].v[i % 4];
			}
		} else {
			x = fetch(instruction.sources[0]);
			with_float_op<float, FULL>(instruction.op, apply);
		}
		if (FULL && instruction.type != WEFT_CMD_F32)
			apply([&](float value, float) {
				return round_to(instruction.type, value);
			});
		if (instruction.save != HIP_ACCUMULATOR)
			with_register<0, REGISTERS>(registers, instruction.save,
						    [&](auto &r) { r = x; });
	}
	return x;
}

/* Elements from the start of @found's quad to the end of its row, or 0 past the last item. */
GPU_FN int32_t elements_left(const hip_floats_args &args, const place &found, uint32_t item)
{
	if (item >= args.operands[0].nest.count)
		return 0;
	return (int32_t)(args.operands[0].quads.length - 4 * found.position[0]);
}

/* With DENSE there is one loop, and every operand is whole, aligned quads along it. */
template <bool DENSE>
GPU_FN void load_lean(const hip_floats_args &args, batch<HIP_LEAN_QUADS> *registers, uint64_t *out,
		      int32_t *left)
{
	const hip_quads &quads = args.operands[0].quads;
	const hip_nest &nest = args.operands[0].nest;

	EACH(i, HIP_LEAN_QUADS) {
		uint32_t item = (gpu_block() * HIP_LEAN_QUADS + i) * HIP_THREADS + gpu_thread();
		place found;

		if constexpr (DENSE) {
			EACH(j, HIP_OPERANDS)
				found.at[j] =
					nest.address[j] + (nest.loops[0].first + item) * 16ull;
			left[i] = item < nest.count ? 4 : 0;
		} else {
			found = locate<1>(nest, item);
			left[i] = elements_left(args, found, item);
		}
		out[i] = found.at[HIP_OUT];
		EACH(r, HIP_LEAN_REGISTERS) {
			if (DENSE)
				registers[r].q[i] =
					quad_if(r < args.nr_inputs && left[i], found.at[1 + r]);
			else if (r < args.nr_inputs)
				registers[r].q[i] =
					load_quad(found.at[1 + r], quads.steps[1 + r],
						  has_bit(quads.vector, 1 + r), left[i]);
		}
	}
}

GPU_KERNEL(floats_lean, HIP_THREADS, 3, hip_floats_args)
{
	const hip_quads &quads = args.operands[0].quads;
	batch<HIP_LEAN_QUADS> registers[HIP_LEAN_REGISTERS] = {}, result;
	uint64_t out[HIP_LEAN_QUADS];
	int32_t left[HIP_LEAN_QUADS];

	if (args.dense)
		load_lean<true>(args, registers, out, left);
	else
		load_lean<false>(args, registers, out, left);
	result = interpret<HIP_LEAN_REGISTERS, HIP_LEAN_QUADS, false>(args, registers);
	EACH(i, HIP_LEAN_QUADS)
		store_quad(out[i], quads.steps[HIP_OUT], has_bit(quads.vector, HIP_OUT), left[i],
			   result.q[i]);
}

/* For BOOL, F16 and BF16. */
GPU_FN quad load_narrow(uint32_t type, uint64_t address, uint64_t step, int32_t count)
{
	uint32_t bits[4];
	quad x;

	EACH(i, 4) {
		bits[i] = 0;
		if ((int32_t)i < count)
			bits[i] = type == WEFT_CMD_BOOL ? memory<uint8_t>(address + i * step) :
							  memory<uint16_t>(address + i * step);
	}
	EACH(i, 4) {
		x.v[i] = type == WEFT_CMD_F16 ? from_f16(bits[i]) : from_bf16(bits[i]);
		if (type == WEFT_CMD_BOOL)
			x.v[i] = bits[i] != 0;
	}
	return x;
}

GPU_FN void store_narrow(uint32_t type, uint64_t address, uint64_t step, int32_t count, quad x)
{
	EACH(i, 4) {
		if ((int32_t)i >= count)
			continue;
		if (type == WEFT_CMD_BOOL)
			memory<uint8_t>(address + i * step) = x.v[i] != 0;
		else
			memory<uint16_t>(address + i * step) =
				(uint16_t)(type == WEFT_CMD_F16 ? to_f16(x.v[i]) : to_bf16(x.v[i]));
	}
}

GPU_KERNEL(floats_full, HIP_THREADS, 2, hip_floats_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread();
	batch<1> registers[HIP_FULL_REGISTERS] = {};
	place found[2] = { locate<1>(args.operands[0].nest, item) };
	int32_t left = elements_left(args, found[0], item);
	const hip_quads &out = args.operands[0].quads;
	quad result;

	if (!left)
		return;
	if (args.nr_inputs >= HIP_OPERANDS)
		found[1] = locate(args.operands[1].nest, item);
	EACH(r, WEFT_EXPR_MAX_INPUTS) {
		const uint32_t half = (1 + r) / HIP_OPERANDS, i = (1 + r) % HIP_OPERANDS;
		const hip_quads &quads = args.operands[half].quads;

		if (r < args.nr_inputs && args.types[1 + r] == WEFT_CMD_F32)
			registers[r].q[0] = load_quad(found[half].at[i], quads.steps[i],
						      has_bit(quads.vector, i), left);
		else if (r < args.nr_inputs)
			registers[r].q[0] = load_narrow(args.types[1 + r], found[half].at[i],
							quads.steps[i], left);
	}
	result = interpret<HIP_FULL_REGISTERS, 1, true>(args, registers).q[0];
	if (args.types[HIP_OUT] == WEFT_CMD_F32)
		store_quad(found[0].at[HIP_OUT], out.steps[HIP_OUT], has_bit(out.vector, HIP_OUT),
			   left, result);
	else
		store_narrow(args.types[HIP_OUT], found[0].at[HIP_OUT], out.steps[HIP_OUT], left,
			     result);
}
