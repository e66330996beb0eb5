# SPDX-License-Identifier: MIT
"""The quantised operators against onnx.reference and ONNX Runtime, and the kernels they become."""

import itertools
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import assert_close, kernels_of, run_ort, run_weft, weft
from tiny import parse, save

SIGNS = list(itertools.product([np.uint8, np.int8], repeat=2))


def build(body, feed, constants, outputs="y"):
    model = parse("() => ()", body, 21)
    for name, value in feed.items():
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, dtype, value.shape))
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    return model


def reference(model, feed):
    return ReferenceEvaluator(model).run(None, feed)


def draw(rng, dtype, shape=()):
    """Integers of every size, a third of them at the type's limits."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = rng.integers(low - (high - low) // 4, high + (high - low) // 4, shape)
    return np.asarray(np.clip(values, low, high), dtype)


def scales(rng, shape=(), size=0.01):
    return np.asarray(rng.uniform(size, 2 * size, shape), np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("axis = 1", ()),
        ("axis = 0", (3,)),
        ("axis = -1", (5,)),
        ("axis = 1, block_size = 3", (3, 3, 5)),
        ("axis = -1, block_size = 8", (3, 7, 1)),
    ],
)
def test_quantising_rounds_ties_to_even_and_saturates(dtype, attributes, shape):
    rng = np.random.default_rng(0)
    x = rng.integers(-400, 400, (3, 7, 5)).astype(np.float32) / 2
    x[0, 0, :2] = -1e6, 1e6
    feed = {"x": x, "s": np.asarray(2.0 ** rng.integers(-1, 2, shape), np.float32)}
    body = f"q = QuantizeLinear<{attributes}>(x, s, z) y = DequantizeLinear<{attributes}>(q, s, z)"
    model = build(body, feed, {"z": draw(rng, dtype, shape)}, "q y")
    outputs = run_weft(model, feed)
    assert_close(outputs, reference(model, feed), 0)
    assert_close(outputs, run_ort(model, feed), 0)


@pytest.mark.parametrize(("low", "high"), [(-3, 5), (1, 2), (-2, -1), (0, 0)])
@pytest.mark.parametrize("shape", [(), (1, 9, 700), (2, 3, 4, 5)])
def test_dynamic_quantisation(low, high, shape):
    feed = {"x": np.asarray(np.random.default_rng(0).uniform(low, high, shape), np.float32)}
    model = build("y, s, z = DynamicQuantizeLinear(x)", feed, {}, "y s z")
    assert_close(run_weft(model, feed), run_ort(model, feed), 0)


@pytest.mark.parametrize(("a_type", "b_type"), SIGNS)
@pytest.mark.parametrize(
    "shapes",
    [
        ((2, 9, 601), (601, 37), (), (37,)),
        ((2, 1, 5, 7), (3, 7, 4), (2, 1, 5, 1), (3, 1, 4)),
        ((5, 7), (1, 1, 7, 4), (5, 1), (1,)),
        ((7,), (2, 7, 3), (1,), (3,)),
        ((4, 7), (7,), (), ()),
        ((4, 0), (0, 3), (), ()),
    ],
)
def test_integer_matmul_is_exact(a_type, b_type, shapes):
    rng = np.random.default_rng(0)
    types = a_type, b_type, a_type, b_type
    values = dict(zip("abpq", map(draw, [rng] * 4, types, shapes), strict=True))
    # The same weights, once packed and once not.
    feed = {"a": values.pop("a"), "p": values.pop("p"), "c": values["b"]}
    body = "y = MatMulInteger(a, b, p, q) z = MatMulInteger(a, c, p, q) n = MatMulInteger(a, b)"
    model = build(body, feed, values, "y z n")
    assert_close(run_weft(model, feed), reference(model, feed))


def test_a_vector_of_zero_points_goes_with_the_rows():
    rng = np.random.default_rng(0)
    feed = {name: draw(rng, np.uint8, shape) for name, shape in [("a", (4, 4)), ("p", (4,))]}
    (y,) = run_weft(build("y = MatMulInteger(a, a, p)", feed, {}), feed)
    a = feed["a"].astype(np.int32)
    np.testing.assert_array_equal(y, (a - feed["p"][:, None]) @ a)


CONVOLUTIONS = [
    ("pads = [1, 2, 0, 1], strides = [2, 1]", (2, 3, 7, 8), (20, 3, 3, 3)),
    ("group = 2, dilations = [2, 1], pads = [2, 1, 2, 1]", (1, 6, 6, 5), (4, 3, 3, 2)),
    ("group = 5, pads = [1, 1, 1, 1]", (1, 5, 6, 6), (5, 1, 3, 3)),
    ("group = 2", (1, 2, 17, 18), (2, 1, 17, 17)),
    ('auto_pad = "SAME_UPPER"', (1, 70, 4, 4), (3, 70, 3, 3)),
]


@pytest.mark.parametrize(("x_type", "w_type"), SIGNS)
@pytest.mark.parametrize(("attributes", "x_shape", "w_shape"), CONVOLUTIONS)
def test_integer_convolution_is_exact(x_type, w_type, attributes, x_shape, w_shape):
    rng = np.random.default_rng(0)
    feed = {"x": draw(rng, x_type, x_shape), "p": draw(rng, x_type)}
    constants = {"w": draw(rng, w_type, w_shape), "q": draw(rng, w_type, w_shape[:1])}
    model = build(f"y = ConvInteger<{attributes}>(x, w, p, q)", feed, constants)
    assert_close(run_weft(model, feed), reference(model, feed))


def linear_operands(rng, x_shape, w_shape, channels):
    """All U8, for which ONNX Runtime's sums do not saturate."""
    constants = {
        "xs": scales(rng),
        "xz": np.uint8(121),
        "w": draw(rng, np.uint8, w_shape),
        "ws": scales(rng, channels),
        "wz": np.full(channels, 130, np.uint8),
        "ys": scales(rng, size=0.1),
        "yz": np.uint8(99),
    }
    return {"x": draw(rng, np.uint8, x_shape)}, constants


@pytest.mark.parametrize(("attributes", "x_shape", "w_shape"), CONVOLUTIONS)
def test_linear_convolution(attributes, x_shape, w_shape):
    rng = np.random.default_rng(0)
    feed, constants = linear_operands(rng, x_shape, w_shape, w_shape[:1])
    constants["b"] = draw(rng, np.int16, w_shape[:1]).astype(np.int32)
    body = f"y = QLinearConv<{attributes}>(x, xs, xz, w, ws, wz, ys, yz, b)"
    model = build(body, feed, constants)
    assert_close(run_weft(model, feed), run_ort(model, feed))


@pytest.mark.parametrize("channels", [(), (19,)])
def test_linear_matmul(channels):
    feed, constants = linear_operands(np.random.default_rng(0), (2, 5, 33), (33, 19), channels)
    model = build("y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)", feed, constants)
    assert_close(run_weft(model, feed), run_ort(model, feed))


def test_scale_bias_and_activation_join_the_integer_matmul(tmp_path):
    rng = np.random.default_rng(0)
    feed = {"x": rng.standard_normal((1, 6, 40), np.float32)}
    constants = {"w": draw(rng, np.int8, (40, 24)), "ws": scales(rng, 24), "b": scales(rng, 24, 1)}
    body = """q, s, z = DynamicQuantizeLinear(x) m = MatMulInteger(q, w, z) c = Cast<to = 1>(m)
        t = Mul(s, ws) p = Mul(c, t) h = Add(p, b) y = Relu(h)"""
    model = build(body, feed, constants)
    assert_close(run_weft(model, feed), reference(model, feed), 1e-6)
    assert kernels_of(save(model, tmp_path))[-1] == "qmatmul"


@pytest.mark.parametrize(
    ("product", "x_shape", "w_shape", "axis", "kernel"),
    [
        ("MatMul(a, b)", (2, 5, 8), (8, 8), 1, "qmatmul"),
        ("MatMul(a, b)", (2, 5, 8), (2, 8, 3), 2, "qmatmul"),
        ("Gemm<transB = 1>(a, b, c)", (5, 8), (8, 8), 0, "qmatmul"),
        ("Conv<pads = [1, 1, 1, 1]>(a, b, c)", (1, 64, 5, 5), (8, 64, 4, 4), 0, "qconv"),
        # Floats are faster for short sums, and with Winograd's method.
        ("Conv<pads = [1, 1, 1, 1]>(a, b, c)", (1, 8, 5, 5), (8, 8, 3, 3), 0, "conv"),
        ("Conv(a, b)", (1, 128, 26, 26), (64, 128, 3, 3), 0, "winograd"),
        # A scale that varies within a sum cannot come out of it.
        ("MatMul(a, b)", (2, 5, 8), (8, 8), 0, "matmul"),
        ("Gemm<transB = 1>(a, b, c)", (5, 8), (8, 8), 1, "matmul"),
        ("Conv(a, b)", (1, 64, 5, 5), (8, 64, 4, 4), 1, "conv"),
        # This sum might not fit in 32 bits.
        ("MatMul(a, b)", (1, 33100), (33100, 2), 1, "matmul"),
        ("Conv<group = 8>(a, b)", (1, 8, 5, 5), (8, 1, 3, 3), 0, "depthwise"),
    ],
)
def test_dequantised_products_stay_in_bytes(tmp_path, product, x_shape, w_shape, axis, kernel):
    rng = np.random.default_rng(0)
    feed, constants = linear_operands(rng, x_shape, w_shape, w_shape[axis])
    constants |= {"wz": draw(rng, np.uint8, w_shape[axis]), "c": scales(rng, 8, 1)}
    body = f"""a = DequantizeLinear(x, xs, xz) b = DequantizeLinear<axis = {axis}>(w, ws, wz)
        y = {product}"""
    model = build(body, feed, constants)
    assert_close(run_weft(model, feed), run_ort(model, feed), 1e-5)
    assert kernel in kernels_of(save(model, tmp_path))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("zeros", [(0, 0), (101, 101), (-3, 20)])
@pytest.mark.parametrize(("channels", "kernel"), [(8, "conv"), (1024, "qconv")])
def test_quantising_joins_the_convolution(tmp_path, dtype, zeros, channels, kernel):
    """Scales are powers of two, so every sum is exact, and many are ties or out of range."""
    rng = np.random.default_rng(0)
    feed = {"x": rng.integers(-9, 9, (1, channels, 6, 6)).astype(np.int8)}
    constants = {
        "w": rng.integers(-9, 9, (5, channels, 1, 1)).astype(np.int8),
        "c": rng.integers(-9, 9, 5).astype(np.float32),
        "half": np.float32(0.5),
        "s": np.float32(0.5 if channels == 8 else 4),
    } | dict(zip("pq", np.array(zeros).astype(dtype), strict=True))
    body = """a = DequantizeLinear(x, half) b = DequantizeLinear(w, half) t = Conv(a, b, c)
        codes = QuantizeLinear(t, s, p) y = DequantizeLinear(codes, s, q)"""
    for outputs in "y codes", "y":
        model = build(body, feed, constants, outputs)
        assert_close(run_weft(model, feed), reference(model, feed), 0)
    assert kernel in kernels_of(save(model, tmp_path))

    # All that is left after it is to round, to move to the other zero point and to scale.
    weft("run", tmp_path / "model.onnx", "--random", "--trace", tmp_path / "trace")
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    last = [event for event in events if event.get("cat") == "expr"][-1]
    assert last["args"]["flops"] == 5 * 36 * (3 if zeros[0] == zeros[1] else 5)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = DequantizeLinear(x, s)", "not one value"),
        ("y = DequantizeLinear<block_size = -1>(x, s)", "block_size"),
        ("y = DequantizeLinear<axis = 2>(x, s)", "axis"),
        ("y = QuantizeLinear<axis = 0, output_dtype = 1>(s, s)", "output_dtype"),
        ("y = QuantizeLinear<axis = 0, output_dtype = 3>(s, s, z)", "the zero point is"),
        ("y = MatMulInteger(x, x, z)", "cannot broadcast"),
    ],
)
def test_operands_that_do_not_fit_are_named(body, words):
    feed = {"x": np.zeros((4, 4), np.uint8)}
    model = build(body, feed, {"s": np.ones(3, np.float32), "z": np.ones(3, np.uint8)})
    with pytest.raises(RuntimeError, match=f"exited with 1.*{words}"):
        run_weft(model, feed)
