# SPDX-License-Identifier: MIT
"""The steps that random graphs are made of, with awkward attributes.

Each adds nodes on the float32 value `x`, and returns another such value, or None if it does not
apply to that shape.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from random_graph import Builder

Shape = list[int]
Step = Callable[[Builder, str, Shape], str | None]
STEPS: list[Step] = []


def step(weight: int = 1, ranks: range = range(1, 6)) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        def checked(b: Builder, x: str, shape: Shape) -> str | None:
            return function(b, x, shape) if len(shape) in ranks else None

        STEPS.extend([checked] * weight)
        return function

    return register


IMAGES, PLANES = range(3, 6), range(4, 5)


def floats(b: Builder, x: str) -> str:
    return b.op("Cast", x, to=1)


def coarse(b: Builder, x: str) -> str:
    """Few distinct values, so that there are ties."""
    return b.op("Round", b.op("Mul", x, b.const(1.37, np.float32)))


@step(3)
def unary(b: Builder, x: str, shape: Shape) -> str:
    kinds = """Relu Tanh Sigmoid Neg Abs Gelu Erf LeakyRelu HardSwish Elu Selu Celu Softplus Mish
        Softsign ThresholdedRelu Shrink HardSigmoid Atan Asinh"""
    return b.op(b.pick(kinds.split()), x)


@step()
def clip(b: Builder, x: str, shape: Shape) -> str:
    return b.op("Clip", x, b.pick(["", b.weights()]), b.pick(["", b.weights()]))


@step(4)
def binary(b: Builder, x: str, shape: Shape) -> str:
    suffix = [b.pick([1, n]) for n in shape[b.between(0, len(shape)) :]]
    other = b.pick([b.value(), b.weights(*suffix), b.weights(2, *[1] * len(shape))])
    return b.op(b.pick(["Add", "Add", "Mul", "Sub", "Max", "Min"]), *b.rng.permutation([x, other]))


@step()
def where(b: Builder, x: str, shape: Shape) -> str:
    test = b.pick([b.op("IsNaN", x), b.op("IsInf", x), b.op("Less", x, b.weights(shape[-1]))])
    return b.op("Where", test, b.pick([b.value(), b.weights()]), x)


@step(2)
def transpose(b: Builder, x: str, shape: Shape) -> str:
    return b.op("Transpose", x, perm=b.rng.permutation(len(shape)).tolist())


@step(2)
def reshape(b: Builder, x: str, shape: Shape) -> str:
    kept = b.rng.permutation(len(shape))[: b.between(0, len(shape) - 1)]
    lengths = b.op("Gather", b.op("Shape", x), b.const(kept))
    parts = [lengths, b.const(b.pick([[-1], [1, -1], [2, -1]]))]
    return b.op("Reshape", x, b.op("Concat", *b.rng.permutation(parts), axis=0))


@step(2)
def slice_(b: Builder, x: str, shape: Shape) -> str:
    def bound() -> str:
        length = b.op("Shape", x, start=-1)
        scaled = b.op("Mul", floats(b, length), b.const(b.pick([0.5, 0.7, -0.3]), np.float32))
        choices = [
            b.const(b.ints(-5, 5, 1)),
            b.const([b.pick([-(2**40), 2**40])]),
            b.op("Sub", length, b.const(b.ints(0, 3, 1))),
            b.op("Cast", b.op(b.pick(["Floor", "Ceil", "Round"]), scaled), to=7),
        ]
        return b.pick(choices)

    stride = b.const([b.pick([1, 1, 2, -1, -2])])
    return b.op("Slice", x, bound(), bound(), b.const([b.axis(shape)]), stride)


@step()
def expand(b: Builder, x: str, shape: Shape) -> str:
    tiled = b.op("Tile", x, b.const(b.ints(1, 2, len(shape))))
    return b.pick([tiled, b.op("Expand", x, b.op("Shape", b.value()))])


@step()
def concat(b: Builder, x: str, shape: Shape) -> str:
    return b.op("Concat", x, b.pick([x, b.op("Neg", x), b.value()]), axis=b.axis(shape))


@step(2)
def pad(b: Builder, x: str, shape: Shape) -> str:
    mode, axis = b.pick(["constant", "edge", "reflect", "wrap"]), b.axis(shape)
    if b.between(0, 1):
        return b.op("Pad", x, b.const(b.ints(0, 5, 2)), b.weights(), b.const([axis]), mode=mode)
    pads = b.ints(-(mode == "constant"), 2, 2 * len(shape))
    return b.op("Pad", x, b.const(pads), b.weights(), mode=mode)


@step()
def center_crop_pad(b: Builder, x: str, shape: Shape) -> str:
    return b.op("CenterCropPad", x, b.const(b.ints(1, 7, 1)), axes=[b.axis(shape)])


def indices(b: Builder, length: int, shape: Any) -> Any:
    return b.rng.integers(-length, max(length, 1), shape)


@step()
def gather(b: Builder, x: str, shape: Shape) -> str:
    axis = b.axis(shape)
    index = indices(b, shape[axis], b.pick([(), (1,), (3,), (2, 2), (0,)]))
    return b.op("Gather", x, b.const(index, b.pick([np.int32, np.int64])), axis=axis)


@step()
def by_element(b: Builder, x: str, shape: Shape) -> str:
    axis, part = b.axis(shape), list(shape)
    part[axis] = b.between(1, 4)
    index = b.const(indices(b, shape[axis], part))
    if b.between(0, 1):
        return b.op("GatherElements", x, index, axis=axis)
    reduction = b.pick(["none", "add", "mul", "min", "max"])
    return b.op("ScatterElements", x, index, b.weights(*part), axis=axis, reduction=reduction)


@step()
def by_tuple(b: Builder, x: str, shape: Shape) -> str:
    depth, outer = b.between(1, len(shape)), b.ints(1, 3, b.between(1, 2))
    index = b.const(np.stack([indices(b, n, outer) for n in shape[:depth]], -1))
    if b.between(0, 1):
        return b.op("GatherND", x, index)
    updates = b.weights(*outer, *shape[depth:])
    return b.op("ScatterND", x, index, updates, reduction=b.pick(["add", "mul", "min", "max"]))


@step(ranks=range(2, 6))
def matrices(b: Builder, x: str, shape: Shape) -> str:
    time = b.between(0, 1)
    lengths = b.const(b.ints(min(shape[time], 1), shape[time], shape[1 - time]))
    choices = [
        b.op("Trilu", x, b.const(b.between(-2, 2)), upper=b.between(0, 1)),
        b.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time),
    ]
    return b.pick(choices)


@step()
def positions(b: Builder, x: str, shape: Shape) -> str:
    length = b.op("Gather", b.op("Shape", x), b.const(-1))
    whole = floats(b, b.op("Range", b.const(0), length, b.const(1)))
    real = b.op("Range", floats(b, length), b.const(0.5, np.float32), b.const(-1, np.float32))
    return b.op("Div", b.op("Add", x, b.pick([whole, real])), floats(b, length))


@step(2)
def reduce(b: Builder, x: str, shape: Shape) -> str:
    axes = b.rng.permutation(len(shape))[: b.between(1, 2)] - b.pick([0, len(shape)])
    kind = b.pick(["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    return b.op(f"Reduce{kind}", x, b.const(axes), keepdims=b.between(0, 1))


@step()
def cumsum(b: Builder, x: str, shape: Shape) -> str:
    return b.op(
        "CumSum", x, b.const(b.axis(shape)), exclusive=b.between(0, 1), reverse=b.between(0, 1)
    )


@step()
def ranking(b: Builder, x: str, shape: Shape) -> str:
    x, axis, flag = coarse(b, x), b.axis(shape), b.between(0, 1)
    top = b.ops(2, "TopK", x, b.const([b.between(1, max(shape[axis], 1))]), axis=axis, largest=flag)
    best = b.op(b.pick(["ArgMax", "ArgMin"]), x, axis=axis, select_last_index=flag)
    hot = b.op("OneHot", b.op("Neg", best), b.const(3), b.weights(2), axis=axis)
    return floats(b, b.pick([*top, best, hot, b.op("Hardmax", x, axis=axis)]))


@step()
def selection(b: Builder, x: str, shape: Shape) -> str:
    axis = b.pick([{}, {"axis": b.axis(shape)}])
    marks = b.op("Less", b.op("Reshape", x, b.const([-1])), b.weights())
    choices = [
        b.op("NonZero", coarse(b, x)),
        b.op("Compress", x, marks),
        b.op("Compress", x, b.const(b.ints(0, 1, min(shape)), np.bool_), **axis),
        b.pick(b.ops(4, "Unique", coarse(b, x), sorted=b.between(0, 1), **axis)),
    ]
    return floats(b, b.pick(choices))


@step(ranks=range(3, 4))
def suppression(b: Builder, x: str, shape: Shape) -> str:
    boxes = b.const(b.rng.uniform(0, 1, (shape[0], shape[2], 4)), np.float32)
    limits = b.const([b.between(0, 4)]), b.const([0.1], np.float32), b.pick(["", b.weights(1)])
    kept = b.op("NonMaxSuppression", boxes, coarse(b, x), *limits, center_point_box=b.between(0, 1))
    return floats(b, kept)


@step()
def softmax(b: Builder, x: str, shape: Shape) -> str:
    return b.op(b.pick(["Softmax", "LogSoftmax"]), x, axis=b.axis(shape))


@step(ranks=range(2, 6))
def loss(b: Builder, x: str, shape: Shape) -> str:
    labels = b.const(b.rng.integers(0, max(shape[1], 1), [shape[0], *shape[2:]]))
    options = b.pick([{}, {"ignore_index": 1}]) | {"reduction": b.pick(["none", "sum", "mean"])}
    weights = b.pick(["", b.const(b.rng.uniform(0.5, 2, shape[1]), np.float32)])
    kind = b.pick(["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
    return b.op("Unsqueeze", b.op(kind, x, labels, weights, **options), b.const([0]))


@step()
def layer_norm(b: Builder, x: str, shape: Shape) -> str:
    axis = b.axis(shape)
    scale, bias = b.weights(*shape[axis:]), b.weights(*shape[axis:])
    layer = b.ops(3, "LayerNormalization", x, scale, bias, axis=axis, epsilon=0.1)
    rms = b.op("RMSNormalization", x, scale, axis=axis, epsilon=0.1)
    return b.pick([layer[0], rms, *layer])


@step(2, range(2, 6))
def channel_norm(b: Builder, x: str, shape: Shape) -> str:
    variance = b.const(b.rng.uniform(0.5, 2, shape[1]), np.float32)
    scale, bias, mean = (b.weights(shape[1]) for _ in range(3))
    choices = [
        *[b.op("BatchNormalization", x, scale, bias, mean, variance)] * 3,
        b.op("InstanceNormalization", x, scale, bias, epsilon=0.1),
        b.op("GroupNormalization", x, scale, bias, epsilon=0.1, num_groups=b.divisor(shape[1])),
    ]
    return b.pick(choices)


@step(3)
def matmul(b: Builder, x: str, shape: Shape) -> str:
    columns = b.pick([1, 3, 17, 33])
    matrix, batch = b.weights(shape[-1], columns), b.weights(2, shape[-1], columns)
    return b.op("MatMul", x, b.pick([matrix, matrix, batch, b.weights(shape[-1]), b.value()]))


@step()
def einsum(b: Builder, x: str, shape: Shape) -> str:
    lengths = dict(zip("abCde", shape, strict=False))
    terms, inputs = ["".join(lengths)], [x]
    lengths |= {"y": 2, "Z": 3}
    for _ in range(b.between(0, 2)):
        terms.append("".join(b.pick(list(lengths)) for _ in range(b.between(1, 3))))
        inputs.append(b.weights(*[lengths[label] for label in terms[-1]]))
    labels = b.rng.permutation(sorted(set("".join(terms))))
    equation = ",".join(terms) + b.pick(["", "->" + "".join(labels[: b.between(1, 4)])])
    if "a" not in "".join(terms[1:]) and b.between(0, 1):
        equation = equation.replace("a", "...")
    return b.op("Einsum", *inputs, equation=equation)


@step(ranks=range(2, 6))
def spelt_attention(b: Builder, x: str, shape: Shape) -> str:
    swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    scores = b.op("MatMul", x, b.op("Transpose", b.op("Tanh", x), perm=swap))
    scores = b.op("Mul", scores, b.const(0.3, np.float32))
    scores = b.pick([scores, b.op("Add", scores, b.weights(shape[-2]))])
    return b.op("MatMul", b.op("Softmax", scores), x)


@step(2, PLANES)
def attention(b: Builder, x: str, shape: Shape) -> str:
    batch, heads, length, size = shape
    shared, new, past = b.divisor(heads), b.between(1, 4), b.between(0, 2)
    k, v = b.weights(batch, shared, new, size), b.weights(batch, shared, new, 3)
    cache = [b.weights(batch, shared, past, n) if past else "" for n in (size, 3)]
    masked = [*b.pick([[], [heads], [batch, 1]]), length, new + past]
    allowed = (b.rng.random(masked) < 0.7) | (np.arange(new + past) == 0)
    mask = b.pick(["", b.weights(*masked), b.const(allowed, np.bool_)])
    options = b.pick([{}, {"softcap": 0.8}, {"scale": 0.3}]) | {"is_causal": b.between(0, 1)}
    if options["is_causal"] and mask and b.constants[mask].dtype == np.bool_:
        # The reference gives NaN for these. ONNX Runtime caps the mask along with the scores,
        # and lets a single query see every key.
        options["is_causal"] = int(length > 1 and "softcap" not in options)
    return b.ops(3 if past else 1, "Attention", x, k, v, mask, *cache, **options)[0]


@step(ranks=PLANES)
def rotary(b: Builder, x: str, shape: Shape) -> str:
    half = b.between(1, max(shape[3] // 2, 1))
    ids = b.const(b.rng.integers(0, 9, (shape[0], shape[2])))
    options = {
        "interleaved": b.between(0, 1),
        "rotary_embedding_dim": 2 * half,
        "num_heads": shape[1],
    }
    return b.op("RotaryEmbedding", x, b.weights(9, half), b.weights(9, half), ids, **options)


@step(2, range(3, 4))
def recurrent(b: Builder, x: str, shape: Shape) -> str:
    kind, gates, nr_curves = b.pick([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    direction, size = b.pick(["forward", "reverse", "bidirectional"]), b.between(1, 3)
    ways = 1 + (direction == "bidirectional")
    inputs = [b.weights(ways, gates * size, n) for n in (shape[2], size)]
    lengths = b.const(b.ints(min(shape[0], 1), shape[0], shape[1]), np.int32)
    optional = [b.weights(ways, 2 * gates * size), lengths, b.weights(ways, shape[1], size)]
    options: dict[str, Any] = b.pick([{}, {"clip": 0.7}])
    if kind == "LSTM":
        optional += [b.weights(ways, shape[1], size), b.weights(ways, 3 * size)]
        options["input_forget"] = b.between(0, 1)
    if kind == "GRU":
        options["linear_before_reset"] = b.between(0, 1)
    if b.between(0, 1):
        count = ways * nr_curves
        options["activations"] = [b.pick(["Softsign", "HardSigmoid", "Tanh"]) for _ in range(count)]
        options["activation_alpha"], options["activation_beta"] = [0.3] * count, [0.4] * count
    inputs += [b.pick(["", name]) for name in optional]
    options |= {"direction": direction, "hidden_size": size}
    return b.pick(b.ops(2 + (kind == "LSTM"), kind, x, *inputs, **options))


def window(b: Builder, count: int) -> dict[str, Any]:
    options: dict[str, Any] = {"kernel_shape": b.ints(1, 3, count), "strides": b.ints(1, 3, count)}
    if b.between(0, 2):
        pads = [b.between(0, k - 1) for k in options["kernel_shape"] * 2]
        return options | {"pads": pads, "dilations": b.ints(1, 2, count)}
    # ONNX Runtime lets the pads go negative where the stride is longer than the window.
    options["strides"] = np.minimum(options["strides"], options["kernel_shape"]).tolist()
    return options | {"auto_pad": b.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}


@step(3, IMAGES)
def conv(b: Builder, x: str, shape: Shape) -> str:
    group, options = b.divisor(shape[1]), window(b, len(shape) - 2)
    filters = group * b.pick([1, 1, 2, 9])
    weights = b.weights(filters, shape[1] // group, *options["kernel_shape"])
    return b.op("Conv", x, weights, b.pick(["", b.weights(filters)]), group=group, **options)


@step(2, IMAGES)
def conv_transpose(b: Builder, x: str, shape: Shape) -> str:
    group, each, options = b.divisor(shape[1]), b.between(1, 3), window(b, len(shape) - 2)
    if "pads" in options:
        options["kernel_shape"] = [k + b.between(0, 2) for k in options["kernel_shape"]]
        options["output_padding"] = [b.between(0, s - 1) for s in options["strides"]]
    weights = b.weights(shape[1], each, *options["kernel_shape"])
    bias = b.pick(["", b.weights(group * each)])
    return b.op("ConvTranspose", x, weights, bias, group=group, **options)


@step(ranks=PLANES)
def deform_conv(b: Builder, x: str, shape: Shape) -> str | None:
    if 0 in shape[2:]:
        return None
    # The reference takes a millisecond for each tap.
    x = b.op("Slice", x, b.const([0] * 4), b.const([2, 2, 3, 2]))
    shape = np.minimum(shape, [2, 2, 3, 2]).tolist()
    group, offset_group, size = b.divisor(shape[1]), b.divisor(shape[1]), b.ints(1, 2, 2)
    taps, pads = offset_group * size[0] * size[1], [size[0] - 1, 0, 0, size[1] - 1]
    inputs = [
        b.weights(2 * group, shape[1] // group, *size),
        b.weights(shape[0], 2 * taps, *shape[2:]),
        b.pick(["", b.weights(2 * group)]),
        b.pick(["", b.weights(shape[0], taps, *shape[2:])]),
    ]
    return b.op("DeformConv", x, *inputs, group=group, offset_group=offset_group, pads=pads)


@step(3, IMAGES)
def pool(b: Builder, x: str, shape: Shape) -> str:
    options = window(b, len(shape) - 2)
    if "pads" in options:
        options["ceil_mode"] = b.between(0, 1)
    # Padded first, since ONNX Runtime makes up a result for a window wider than its input.
    x = b.op("Pad", x, b.const([0, 0, *[2] * (len(shape) - 2)] * 2), mode="edge")
    choices = [
        b.op("MaxPool", x, **options),
        floats(b, b.ops(2, "MaxPool", coarse(b, x), storage_order=b.between(0, 1), **options)[1]),
        b.op("AveragePool", x, count_include_pad=b.between(0, 1), **options),
        b.op("LpPool", x, p=b.between(1, 3), **options),
    ]
    return b.pick(choices)


@step(ranks=PLANES)
def blocks(b: Builder, x: str, shape: Shape) -> str:
    deep = b.op("Tile", x, b.const([1, 4, 1, 1]))
    deep = b.op("Mul", deep, b.weights(4 * shape[1], 1, 1))
    rows = b.op("Reshape", deep, b.const([0, 0, -1]))
    image = b.const([2 * shape[2] - 1, shape[3] + 2])
    choices = [
        b.op("DepthToSpace", deep, blocksize=2, mode=b.pick(["DCR", "CRD"])),
        b.op("SpaceToDepth", x, blocksize=2),
        b.op(
            "Col2Im",
            rows,
            image,
            b.const([2, 2]),
            strides=[2, 1],
            dilations=[1, 2],
            pads=[1, 0, 0, 0],
        ),
    ]
    return b.pick(choices)


@step(4, range(2, 6))
def resize(b: Builder, x: str, shape: Shape) -> str:
    mappings = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"
    options: dict[str, Any] = {
        "mode": b.pick(["nearest", "nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": b.pick([*mappings.split(), "tf_crop_and_resize"]),
        "nearest_mode": b.pick(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "axes": [len(shape) - 2, len(shape) - 1],
    }
    if options["mode"] != "nearest":
        options |= b.pick([{}, {}, {"antialias": 1}, {"exclude_outside": 1, "cubic_coeff_a": -0.5}])
    roi = ""
    if options["coordinate_transformation_mode"] == "tf_crop_and_resize":
        roi = b.const(b.rng.uniform(-0.2, 0.4, 4) + np.repeat([0, 0.7], 2), np.float32)
        options["extrapolation_value"] = 2.0
    elif b.between(0, 1):
        # Several of these put results exactly between two inputs.
        scales = [b.pick([0.5, 0.75, 1, 1.5, 2, 2, 3, 1.3]) for _ in range(2)]
        return b.op("Resize", x, "", b.const(scales, np.float32), **options)
    else:
        options["keep_aspect_ratio_policy"] = b.pick(
            ["stretch"] * 4 + ["not_larger", "not_smaller"]
        )
    sizes = b.pick(
        [b.const(b.ints(1, 9, 2)), b.op("Add", b.op("Shape", x, start=-2), b.const([1, 2]))]
    )
    return b.op("Resize", x, roi, "", sizes, **options)


@step(2, range(4, 6))
def grid_sample(b: Builder, x: str, shape: Shape) -> str | None:
    if 0 in shape[2:]:
        return None
    count, aligned = len(shape) - 2, b.between(0, 1)
    theta, size = b.weights(shape[0], count, count + 1), [*shape[:2], *b.ints(2, 3, count)]
    grid = b.op("AffineGrid", theta, b.const(size), align_corners=aligned)
    options = {
        "mode": b.pick(["linear", "nearest", "cubic"][: 5 - count]),
        "padding_mode": b.pick(["zeros", "border", "reflection"]),
    }
    return b.op("GridSample", x, grid, align_corners=aligned, **options)


@step(2, PLANES)
def regions(b: Builder, x: str, shape: Shape) -> str:
    starts = b.rng.uniform(-1, 5, (3, 2))
    boxes = np.hstack([starts, starts + b.rng.uniform(0, 6, (3, 2))])
    images, scale = b.rng.integers(0, max(shape[0], 1), 3), b.pick([1.0, 0.6])
    if not b.between(0, 2):
        table = b.const(np.column_stack([images, boxes]), np.float32)
        return b.op("MaxRoiPool", x, table, pooled_shape=b.ints(1, 3, 2), spatial_scale=scale)
    options = {
        "coordinate_transformation_mode": b.pick(["half_pixel", "output_half_pixel"]),
        "mode": b.pick(["avg", "max"]),
        "output_height": b.between(1, 3),
        "output_width": b.between(1, 3),
        "sampling_ratio": b.between(0, 2),
    }
    boxes_input = b.const(boxes, np.float32)
    return b.op("RoiAlign", x, boxes_input, b.const(images), spatial_scale=scale, **options)


@step(ranks=range(2, 5))
def fourier(b: Builder, x: str, shape: Shape) -> str:
    real = b.op("Unsqueeze", x, b.const([-1]))
    length, axis = (
        b.pick(["", b.const(b.pick([1, 4, 7, 36, 37]))]),
        b.const(b.between(0, len(shape) - 1)),
    )
    pair = b.op("Concat", real, b.op("Tanh", real), axis=-1)
    choices = [
        b.op("DFT", real, length, axis, onesided=b.between(0, 1)),
        b.op("DFT", pair, length, axis, inverse=b.between(0, 1)),
    ]
    if len(shape) == 2:
        frame = b.weights(b.between(1, max(shape[1], 1)))
        choices.append(
            b.op("STFT", real, b.const(b.between(1, 2)), frame, onesided=b.between(0, 1))
        )
    return b.pick(choices)
