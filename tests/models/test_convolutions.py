# SPDX-License-Identifier: MIT
"""Seeded convolution networks, with channels enough for Winograd, against ONNX Runtime.

The results must also be the same, bit for bit, on one thread and on three.
"""

import os
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import Session
from harness import assert_close, kernels_of, ort_session, run_ort

FIRST = int(os.environ.get("WEFT_FIRST_NETWORK", "0"))
COUNT = int(os.environ.get("WEFT_RANDOM_NETWORKS", "60"))
NR_STEPS = 7


class Image(NamedTuple):
    name: str
    channels: int
    size: tuple[int, int]  # at the first feed; later ones are no smaller
    lineage: str  # images that share this have one size at every feed


class Network:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.images = [], [], []

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def constant(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, op, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def model(self, shape, outputs):
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def convolve(n, x, channels, kernel, stride=1, dilations=(1, 1), group=1):
    keeps_size = stride == 1 and n.between(0, 2)
    before, after, size = [], [], []
    for length, taps, dilation in zip(x.size, kernel, dilations, strict=True):
        reach = (taps - 1) * dilation
        before.append(n.pick([reach // 2, n.between(0, reach)]))
        least = max(reach + 1 - length - before[-1], 0)
        after.append(reach - before[-1] if keeps_size else least + n.between(0, 2))
        size.append((length + before[-1] + after[-1] - reach - 1) // stride + 1)
    filters = n.rng.standard_normal((channels, x.channels // group, *kernel), np.float32)
    inputs = [x.name, n.constant(filters * (2 / filters[0].size) ** 0.5)]
    if n.between(0, 3):
        inputs.append(n.constant(n.rng.standard_normal(channels)))
    attributes = {"pads": before + after, "strides": [stride] * 2, "dilations": dilations}
    name = n.node("Conv", *inputs, group=group, **attributes)
    return Image(name, channels, tuple(size), x.lineage if keeps_size else name)


ACTIVATIONS = [
    lambda n, x: x,
    lambda n, x: n.node("Relu", x),
    lambda n, x: n.node("Clip", x, n.constant(-0.5), n.constant(2)),
    lambda n, x: n.node("LeakyRelu", x, alpha=0.1),
    lambda n, x: n.node("Gelu", x),
    lambda n, x: n.node("Gelu", x, approximate="tanh"),
    lambda n, x: n.node("HardSwish", x),
    lambda n, x: n.node("Mul", x, n.node("Sigmoid", x)),
    lambda n, x: n.node("Mul", n.node("HardSigmoid", x), x),
]


def finish(n, y):
    """Adds what an epilogue can take in."""
    name = y.name
    if not n.between(0, 3):
        moments = [n.constant(n.rng.uniform(0.5, 1.5, y.channels)) for _ in range(4)]
        name = n.node("BatchNormalization", name, *moments)
    alike = [x for x in n.images if (x.channels, x.lineage) == (y.channels, y.lineage)]
    if alike and n.between(0, 3):
        name = n.node("Add", name, n.pick(alike).name)
    return y._replace(name=n.pick(ACTIVATIONS)(n, name))


def some_channels(n):
    return n.pick([n.between(16, 100), n.pick(n.images).channels])


def square(n, x):
    dilations = n.pick([(1, 1), (1, 1), (2, 2), (n.between(1, 5), n.between(1, 5))])
    return finish(n, convolve(n, x, some_channels(n), (3, 3), dilations=dilations))


def other(n, x):
    group = n.pick([count for count in (1, 2, 4, 5, 8) if x.channels % count == 0])
    kernel = n.pick([(1, 1), (n.between(1, 4), n.between(1, 4))])
    channels = some_channels(n) // group * group
    return finish(n, convolve(n, x, channels, kernel, n.pick([1, 1, 2]), group=group))


def depthwise(n, x):
    width = n.pick([3, 5, 7, n.between(1, 9)])
    kernel = (n.pick([width, n.between(1, 9)]), width)
    dilations = n.pick([(1, 1), (1, 1), (1, 1), (n.between(1, 2), n.between(1, 3))])
    return finish(n, convolve(n, x, x.channels, kernel, n.pick([1, 1, 2]), dilations, x.channels))


def join(n, x):
    parts = [x, n.pick([each for each in n.images if each.lineage == x.lineage])]
    name = n.node("Concat", *[part.name for part in parts[:: n.pick([1, -1])]], axis=1)
    return x._replace(name=name, channels=sum(part.channels for part in parts))


def crop(n, x):
    skipped = n.between(0, max(x.channels - 16, 0))
    top, left = (n.between(0, min(length - 1, 2)) for length in x.size)
    bounds = [[skipped, top, left], [2**31] * 3, [1, 2, 3]]
    name = n.node("Slice", x.name, *[n.constant(each, np.int64) for each in bounds])
    return Image(name, x.channels - skipped, (x.size[0] - top, x.size[1] - left), name)


def pool(n, x):
    op = n.pick(["MaxPool", "AveragePool"])
    return x._replace(name=n.node(op, x.name, kernel_shape=[3, 3], pads=[1] * 4))


STEPS = [square, square, square, square, depthwise, depthwise, other, join, crop, pool]


def build(seed, path):
    """Saves a network, and returns the shapes to run it at."""
    n = Network(seed)
    size = (n.between(5, 30), n.between(5, 40))
    shapes = [(n.pick([1, 1, 2, 3]), n.between(16, 100), *size)]
    n.images.append(Image("x", shapes[0][1], size, "x"))
    for _ in range(NR_STEPS):
        n.images.append(n.pick(STEPS)(n, n.pick([*n.images, *n.images[-1:] * 6])))
    # Now and then a value inside a pattern is wanted too.
    used = {name for node in n.nodes for name in node.input}
    names = [node.output[0] for node in n.nodes]
    outputs = [name for name in names if name not in used or not n.between(0, 9)]
    declared = shapes[0]
    if seed % 2:
        declared = ("N", declared[1], "H", "W")
        shapes.append((n.between(1, 2), declared[1], *[each + n.between(0, 5) for each in size]))
    onnx.save(n.model(declared, outputs), path)
    return shapes


def check(path, shapes):
    peer = ort_session(path)
    with Session(path, 1) as one, Session(path, 3) as three:
        for shape in shapes:
            feed = {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}
            outputs = one.run(feed)
            assert_close(outputs, peer.run(None, feed), 1e-5)
            for alone, shared in zip(outputs, three.run(feed), strict=True):
                assert alone.tobytes() == shared.tobytes()


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_network(seed, tmp_path):
    path = tmp_path / "model.onnx"
    check(path, build(seed, path))


def test_the_networks_reach_each_kernel(tmp_path):
    path = tmp_path / "model.onnx"
    seen = [name for seed in range(8) for name in kernels_of(path, x=build(seed, path)[0])]
    assert seen.count("winograd") >= 8
    assert {"conv", "depthwise", "pool"} <= set(seen)


def test_a_winograd_command_that_is_cut_keeps_its_padding_and_its_residual(tmp_path):
    n, path, shape = Network(0), tmp_path / "model.onnx", (1, 384, 111, 113)
    filters = n.constant(n.rng.standard_normal((384, 384, 3, 3), np.float32) / 60)
    y = n.node("Conv", "x", filters, pads=[3, 1, 1, 1], dilations=[2, 1])
    onnx.save(n.model(shape, [n.node("Add", y, "x")]), path)
    assert kernels_of(path, x=shape).count("winograd") > 1
    check(path, [shape])


def round_trip(n, x, channels, outputs):
    """Quantises and dequantises. Now and then the bytes are wanted too, or zero points differ."""
    dtype, shape = n.pick([np.uint8, np.int8]), n.pick([()] * 5 + [(channels,)])
    scale = n.constant(2.0 ** n.rng.integers(-5, -1, shape) * n.pick([1, 1, 1, 1, -1]))
    low = np.iinfo(dtype).min
    zeros = [n.constant(n.rng.integers(low, low + 256, shape), dtype) for _ in range(2)]
    codes = n.node("QuantizeLinear", x, scale, zeros[0])
    if not n.between(0, 6):
        outputs.append(n.node("Cast", codes, to=TensorProto.FLOAT))
    return n.node("DequantizeLinear", codes, scale, zeros[not n.between(0, 5)])


def quantised_layer(n, x, channels, count):
    group, side = n.pick([1, channels]) if count == channels else 1, n.pick([1, 3])
    shape = n.pick([(), (count,)])
    weights = [
        n.constant(n.rng.integers(-7, 8, (count, channels // group, side, side)), np.int8),
        n.constant(2.0 ** n.rng.integers(-6, -3, shape)),
        n.constant(n.rng.integers(-2, 3, shape) * n.between(0, 1), np.int8),
    ]
    bias = n.constant(n.rng.integers(-9, 9, count) / 4)
    filters = n.node("DequantizeLinear", *weights, axis=0)
    y = n.node("Conv", x, filters, bias, group=group, pads=[side // 2] * 4)
    if count == channels and n.between(0, 1):
        y = n.node("Add", y, x)
    return n.pick(ACTIVATIONS[:3])(n, y)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_quantised_network(seed, tmp_path):
    """Scales are powers of two, so that sums are exact in floats as in bytes, and ties are too."""
    n, path, outputs = Network(seed), tmp_path / "model.onnx", []
    channels = n.pick([1, 3, 8, 40, 130])
    shape = (n.between(1, 2), channels, n.between(2, 14), n.between(2, 14))
    x = round_trip(n, "x", channels, outputs)
    for _ in range(n.between(1, 3)):
        count = n.pick([channels, channels, 4, 17, 48])
        x = round_trip(n, quantised_layer(n, x, channels, count), count, outputs)
        channels = count
    onnx.save(n.model(n.pick([shape, ("N", shape[1], "H", "W")]), [x, *outputs]), path)

    feed = {"x": 3 * n.rng.standard_normal(shape, np.float32)}
    with Session(path, 1, winograd=False) as session:
        assert_close(session.run(feed), run_ort(path, feed), 0)
