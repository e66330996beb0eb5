// SPDX-License-Identifier: MIT
/* Products, pooling and rows in the types other than F32, which must be right rather than fast. */
#include "element.h"
#include "maths64.h"
#include "window.h"

/* Where an element's operands are. Only a window has more than the first position. */
GPU_FN place find(const hip_scalar_args &args, uint32_t item)
{
	return args.windowed ? locate<4>(args.nests[0], item) : locate<1>(args.nests[0], item);
}

struct tap {
	uint64_t address;
	bool inside;
	bool counts; /* towards a mean with padding */
};

GPU_FN tap find_tap(const hip_scalar_args &args, const place &found, uint32_t number)
{
	tap result = { found.at[HIP_IN] + args.window.lead, true, true };

	if (!args.windowed)
		return result;
	EACH(i, 3) {
		const hip_window_axis &axis = args.window.axes[i];
		int64_t origin = window_origin(axis, found.position[1 + i]);
		uint32_t digit = take_digit(&number, axis.size);

		result.address += digit * axis.tap_step;
		result.inside &= tap_is_inside(axis, origin, digit);
		result.counts &= tap_position(axis, origin, digit) < axis.counted;
	}
	return result;
}

/* Sums a(address) * b(address) over the depth, where padding gives 0 for the first. */
template <class T, class A, class B>
GPU_FN T sum_products(const hip_scalar_args &args, const place &found, A a, B b)
{
	uint32_t col = found.position[0];
	uint64_t weight = found.at[HIP_WEIGHTS] + col / HIP_PANEL * args.b_panel_step +
			  col % HIP_PANEL * args.b_col_step;
	T sum = 0;

	for (uint32_t number = 0; number < args.taps; number++) {
		tap at = find_tap(args, found, number);

		for (uint32_t i = 0; i < args.channels; i++, weight += args.b_step)
			sum += (at.inside ? a(at.address + i * args.a_step) : 0) * b(weight);
	}
	return sum;
}

template <class T> GPU_FN T add_terms(const hip_scalar_args &args, const place &found, T sum)
{
	if (has_bit(args.epilogue.present, HIP_BIAS))
		sum += memory<T>(found.at[HIP_BIAS]);
	return has_bit(args.epilogue.present, HIP_ADDEND) ? sum + memory<T>(found.at[HIP_ADDEND]) :
							    sum;
}

GPU_FN double curve_of(double x, uint32_t activation, double alpha, double beta)
{
	if (activation == WEFT_ACTIVATION_GELU)
		return gelu_of(x);
	if (activation == WEFT_ACTIVATION_LEAKY)
		return x < 0 ? alpha * x : x;
	if (activation == WEFT_ACTIVATION_HARD_SWISH)
		return x * clamp(gpu_fma(alpha, x, beta), 0.0, 1.0);
	if (activation == WEFT_ACTIVATION_GELU_TANH)
		alpha = 1.5957691216057308 * gpu_fma(x * x, 0.044715, 1.0);
	return x * sigmoid_of(alpha * x);
}

template <class T> GPU_FN T activated(T x, const hip_epilogue &epilogue)
{
	if (epilogue.activation == WEFT_ACTIVATION_CLAMP)
		return clamp<T>(x, epilogue.alpha, epilogue.beta);
	if (!epilogue.activation)
		return x;
	return curve_of(x, epilogue.activation, T(epilogue.alpha), T(epilogue.beta));
}

template <class T> GPU_FN T plain_product(const hip_scalar_args &args, const place &found)
{
	auto load = [](uint64_t address) { return memory<T>(address); };

	return add_terms(args, found, sum_products<T>(args, found, load, load));
}

/* Flipping the top bit of a signed byte and of its zero point leaves their difference alone. */
struct centred_bytes {
	uint32_t flip, zero;
};

GPU_FN centred_bytes centre(const hip_scalar_args &args, const place &more, uint32_t side)
{
	uint32_t flip = args.types[HIP_IN + side] == WEFT_CMD_I8 ? 0x80 : 0;
	bool present = has_bit(args.epilogue.present, HIP_OPERANDS + side);

	return { flip, (present ? memory<uint8_t>(more.at[side]) : 0u) ^ flip };
}

GPU_FN void byte_product(const hip_scalar_args &args, const place &found, const place &more)
{
	centred_bytes a = centre(args, more, HIP_IN_ZERO), b = centre(args, more, HIP_WEIGHTS_ZERO);
	uint32_t sum = sum_products<uint32_t>(
		args, found,
		[&](uint64_t address) { return (memory<uint8_t>(address) ^ a.flip) - a.zero; },
		[&](uint64_t address) { return (memory<uint8_t>(address) ^ b.flip) - b.zero; });
	float real;

	if (args.types[HIP_OUT] == WEFT_CMD_I32) {
		memory<uint32_t>(found.at[HIP_OUT]) = sum;
		return;
	}
	real = add_terms(args, found, (float)(int32_t)sum * memory<float>(more.at[HIP_SCALE]));
	memory<float>(found.at[HIP_OUT]) = activated(real, args.epilogue);
}

GPU_KERNEL(scalar_product, HIP_THREADS, 2, hip_scalar_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), type = args.types[HIP_IN];
	place found;

	if (item >= args.nests[0].count)
		return;
	found = find(args, item);
	if (size_of(type) == 1)
		byte_product(args, found, locate(args.nests[1], item));
	else if (type == WEFT_CMD_F64)
		memory<double>(found.at[HIP_OUT]) =
			activated(plain_product<double>(args, found), args.epilogue);
	else if (size_of(type) == 8)
		memory<uint64_t>(found.at[HIP_OUT]) = plain_product<uint64_t>(args, found);
	else
		memory<uint32_t>(found.at[HIP_OUT]) = plain_product<uint32_t>(args, found);
}

GPU_KERNEL(scalar_pool, HIP_THREADS, 2, hip_scalar_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), count = 0;
	double max = -INF_F64, sum = 0;
	place found;

	if (item >= args.nests[0].count)
		return;
	found = locate<4>(args.nests[0], item);
	for (uint32_t number = 0; number < args.taps; number++) {
		tap at = find_tap(args, found, number);

		count += args.op == WEFT_POOL_MEAN_PADDED ? at.counts : at.inside;
		if (!at.inside)
			continue;
		max = max_or_nan(max, memory<double>(at.address));
		sum += memory<double>(at.address);
	}
	memory<double>(found.at[HIP_OUT]) = args.op == WEFT_POOL_MAX ? max :
					    count		     ? sum / count :
								       0;
}

GPU_FN double &real_at(const hip_line_args &args, const place &row, uint32_t operand, uint32_t i)
{
	return memory<double>(row.at[operand] + i * args.steps[operand]);
}

GPU_KERNEL(scalar_softmax, HIP_THREADS, 2, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread();
	double max = -INF_F64, sum = 0, log_sum;
	place row;

	if (item >= args.nest.count)
		return;
	row = locate(args.nest, item);
	for (uint32_t i = 0; i < args.length; i++)
		max = max_or_nan(max, real_at(args, row, HIP_IN, i));
	for (uint32_t i = 0; i < args.length; i++)
		sum += exp_of(real_at(args, row, HIP_IN, i) - max);
	log_sum = log_of(sum);
	for (uint32_t i = 0; i < args.length; i++) {
		double x = real_at(args, row, HIP_IN, i) - max;

		real_at(args, row, HIP_OUT, i) =
			args.flags & WEFT_SOFTMAX_LOG ? x - log_sum : exp_of(x) / sum;
	}
}

GPU_KERNEL(scalar_norm, HIP_THREADS, 2, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread();
	double mean = 0, squares = 0, deviation;
	place row;

	if (item >= args.nest.count)
		return;
	row = locate(args.nest, item);
	for (uint32_t i = 0; i < args.length && !(args.flags & WEFT_NORM_RMS); i++)
		mean += real_at(args, row, HIP_IN, i);
	mean /= args.length;
	for (uint32_t i = 0; i < args.length; i++) {
		double x = real_at(args, row, HIP_IN, i) - mean;

		squares += x * x;
	}
	deviation = gpu_sqrt(squares / args.length + args.epsilon);
	for (uint32_t i = 0; i < args.length; i++) {
		double y = (real_at(args, row, HIP_IN, i) - mean) / deviation;

		if (has_bit(args.present, HIP_NORM_SCALE))
			y *= real_at(args, row, HIP_NORM_SCALE, i);
		if (has_bit(args.present, HIP_NORM_BIAS))
			y += real_at(args, row, HIP_NORM_BIAS, i);
		real_at(args, row, HIP_OUT, i) = y;
	}
}
