# SPDX-License-Identifier: MIT
"""Seeded random graphs, each loaded once and run at several shapes, against ONNX Runtime.

Every axis is dynamic and the first lengths are often 1 or equal, so a fact that the compiler takes
from them without a guard gives a wrong answer at a later shape.
"""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_state

from binding import Session
from harness import assert_close, run_ort

GRAPHS = int(os.environ.get("WEFT_RANDOM_GRAPHS", "300"))
ORT_ERRORS = (ort_state.Fail, ort_state.InvalidArgument, ort_state.RuntimeException)


class Builder:
    """Grows a graph of float32 values, whose shapes at the first feed it gets by inference."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.shapes = [], [], {}
        shape = [int(self.pick([1, 1, 2, 3, 4, 4, 7])) for _ in range(self.rng.integers(1, 5))]
        self.inputs = {"x": shape, "y": [int(self.pick([1, n])) for n in shape]}
        self.shapes = dict(self.inputs)

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def ints(self, low, high, count):
        return [int(n) for n in self.rng.integers(low, high + 1, count)]

    def const(self, value, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weights(self, *shape):
        return self.const(self.rng.uniform(-1, 1, shape), np.float32)

    def op(self, op_type, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def model(self, outputs, dynamic):
        inputs = [
            helper.make_tensor_value_info(name, 1, [None] * len(shape) if dynamic else shape)
            for name, shape in self.inputs.items()
        ]
        outputs = [helper.make_tensor_value_info(name, 1, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])

    def feed(self, shapes):
        return {k: self.rng.standard_normal(v).astype(np.float32) for k, v in shapes.items()}

    def grow(self):
        """Adds a step, and takes it back if it does not fit or gives nothing or too much."""
        names = list(self.shapes)
        x = self.pick([*names, *names[-1:] * 2 * len(names)])
        count = len(self.nodes)
        result = self.pick(STEPS)(self, x, self.shapes[x])
        try:
            value = (
                run_ort(self.model([result], False), self.feed(self.inputs))[0] if result else None
            )
        except ORT_ERRORS:
            value = None
        if value is not None and 0 < value.size < 20000 and 0 < value.ndim < 6:
            self.shapes[result] = list(value.shape)
        else:
            del self.nodes[count:]


def unary(b, x, shape):
    kind = b.pick(
        ["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Gelu", "Erf", "LeakyRelu", "HardSwish"]
    )
    return b.op(kind, x)


def clip(b, x, shape):
    low, high = (b.pick(["", b.weights()]) for _ in range(2))
    return b.op("Clip", x, low, high)


def binary(b, x, shape):
    suffix = [b.pick([1, n]) for n in shape[b.rng.integers(len(shape) + 1) :]]
    other = b.pick([b.pick(list(b.shapes)), b.weights(*suffix), b.weights(2, *[1] * len(shape))])
    return b.op(b.pick(["Add", "Add", "Mul", "Sub", "Max", "Min"]), *b.rng.permutation([x, other]))


def transpose(b, x, shape):
    return b.op("Transpose", x, perm=b.rng.permutation(len(shape)).tolist())


def reshape(b, x, shape):
    kept = b.rng.permutation(len(shape))[: b.rng.integers(len(shape))]
    lengths = b.op("Gather", b.op("Shape", x), b.const(kept))
    parts = [lengths, b.const(b.pick([[-1], [1, -1], [2, -1]]))]
    return b.op("Reshape", x, b.op("Concat", *b.rng.permutation(parts), axis=0))


def slice_(b, x, shape):
    def bound():
        computed = b.op("Sub", b.op("Shape", x, start=-1), b.const(b.ints(0, 3, 1)))
        return b.pick([b.const(b.ints(-5, 5, 1)), b.const([b.pick([-(2**40), 2**40])]), computed])

    axis, step = b.ints(-len(shape), len(shape) - 1, 1), [b.pick([1, 1, 2, -1, -2])]
    return b.op("Slice", x, bound(), bound(), b.const(axis), b.const(step))


def expand(b, x, shape):
    return b.op("Expand", x, b.op("Shape", b.pick(list(b.shapes))))


def concat(b, x, shape):
    other = b.pick([x, b.op("Neg", x), b.pick(list(b.shapes))])
    return b.op("Concat", x, other, axis=b.ints(0, len(shape) - 1, 1)[0])


def pad(b, x, shape):
    mode = b.pick(["constant", "edge"])
    pads = b.const(b.ints(0, 2, 2 * len(shape)))
    return b.op("Pad", x, pads, b.weights(), mode=mode)


def gather(b, x, shape):
    axis = b.ints(0, len(shape) - 1, 1)[0]
    indices = b.rng.integers(-shape[axis], shape[axis], b.pick([(), (1,), (3,), (2, 2)]))
    return b.op("Gather", x, b.const(indices), axis=axis)


def positions(b, x, shape):
    length = b.op("Gather", b.op("Shape", x), b.const(-1))
    ramp = b.op("Cast", b.op("Range", b.const(0), length, b.const(1)), to=1)
    return b.op("Div", b.op("Add", x, ramp), b.op("Cast", length, to=1))


def reduce(b, x, shape):
    axes = b.rng.permutation(len(shape))[: b.rng.integers(1, 3)]
    kind = b.pick(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
    return b.op(kind, x, b.const(axes), keepdims=b.pick([0, 1]))


def cumsum(b, x, shape):
    axis, (exclusive, reverse) = b.ints(-len(shape), len(shape) - 1, 1)[0], b.ints(0, 1, 2)
    return b.op("CumSum", x, b.const(axis), exclusive=exclusive, reverse=reverse)


def softmax(b, x, shape):
    return b.op(b.pick(["Softmax", "LogSoftmax"]), x, axis=b.ints(0, len(shape) - 1, 1)[0])


def layer_norm(b, x, shape):
    axis = b.ints(0, len(shape) - 1, 1)[0]
    scale, bias = b.weights(*shape[axis:]), b.weights(*shape[axis:])
    return b.op("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.1)


def matmul(b, x, shape):
    columns = b.pick([1, 3, 17, 33])
    choices = [
        b.weights(shape[-1], columns),
        b.weights(shape[-1]),
        b.weights(2, shape[-1], columns),
    ]
    return b.op("MatMul", x, b.pick([*choices, choices[0], b.pick(list(b.shapes))]))


def attention(b, x, shape):
    if len(shape) < 2:
        return None
    swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    scores = b.op("MatMul", x, b.op("Transpose", b.op("Tanh", x), perm=swap))
    scores = b.op("Mul", scores, b.const(0.3, np.float32))
    scores = b.pick([scores, b.op("Add", scores, b.weights(shape[-2]))])
    return b.op("MatMul", b.op("Softmax", scores), x)


def window(b, count):
    options = {"kernel_shape": b.ints(1, 3, count), "strides": b.ints(1, 2, count)}
    if b.pick([0, 0, 1]):
        # ONNX Runtime lets the pads go negative where the stride is longer than the window.
        options["strides"] = np.minimum(options["strides"], options["kernel_shape"]).tolist()
        return options | {"auto_pad": b.pick(["SAME_UPPER", "SAME_LOWER"])}
    pads = [b.ints(0, k - 1, 1)[0] for k in options["kernel_shape"] * 2]
    return options | {"pads": pads}


def conv(b, x, shape):
    if len(shape) < 3:
        return None
    group = b.pick([g for g in range(1, shape[1] + 1) if shape[1] % g == 0])
    filters, options = group * b.pick([1, 1, 2, 9]), window(b, len(shape) - 2)
    if "pads" in options:
        options["dilations"] = b.ints(1, 2, len(shape) - 2)
    weights = b.weights(filters, shape[1] // group, *options["kernel_shape"])
    return b.op("Conv", x, weights, b.pick(["", b.weights(filters)]), group=group, **options)


def batch_norm(b, x, shape):
    if len(shape) < 2:
        return None
    variance = b.const(b.rng.uniform(0.5, 2, shape[1]), np.float32)
    return b.op("BatchNormalization", x, *(b.weights(shape[1]) for _ in range(3)), variance)


def pool(b, x, shape):
    if len(shape) < 3:
        return None
    options = window(b, len(shape) - 2)
    if "pads" in options:
        options["ceil_mode"] = b.pick([0, 1])
    # Padded first, since ONNX Runtime makes up a result for a window wider than its input.
    x = b.op("Pad", x, b.const([0, 0, *[1] * (len(shape) - 2)] * 2), mode="edge")
    return b.op(b.pick(["MaxPool", "AveragePool"]), x, **options)


STEPS = [
    *[unary, clip, binary, binary, binary, transpose, transpose, reshape, slice_, expand, concat],
    *[pad, gather, positions, reduce, softmax, layer_norm, matmul, matmul, attention, conv, conv],
    *[batch_norm, pool, cumsum],
]


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_random_graph(seed, tmp_path):
    b = Builder(seed)
    while len(b.shapes) < 8:
        b.grow()
    values = list(b.shapes)[2:]
    outputs = [name for name in values if name == values[-1] or b.pick([0, 0, 0, 1])]
    # Both runtimes check the shapes of nodes that lead to no output, at different stages.
    needed = set(outputs)
    for node in reversed(b.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
    b.nodes = [node for node in b.nodes if node.output[0] in needed]
    model = b.model(outputs, dynamic=seed % 4 != 0)
    onnx.save(model, tmp_path / "model.onnx")

    with Session(tmp_path / "model.onnx") as session:
        shapes = b.inputs
        for attempt in range(6 if seed % 4 else 1):
            feed = b.feed(shapes)
            x = [b.pick([n, n, n, n + 1, 2 * n, 1]) for n in b.inputs["x"]]
            shapes = {"x": x, "y": [b.pick([1, n]) for n in x]}
            try:
                expected = run_ort(model, feed)
            except ORT_ERRORS:
                assert attempt, "the graph was built to fit its first shapes"
                continue
            if all(value.size for value in expected):
                # The offset keeps a result that cancels to nearly zero from counting as an error.
                actual = session.run(feed)
                assert_close([v + 1 for v in actual], [v + 1 for v in expected])
