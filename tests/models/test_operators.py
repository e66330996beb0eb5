# SPDX-License-Identifier: MIT
"""Corners of the operators that the onnx package's own cases do not reach."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import Session
from harness import assert_close, run_ort, run_weft
from tiny import make_model, parse, save, value

INT64_MAX = 2**63 - 1


def one_node(op, x, *constants, opset=20, **attributes):
    """A model of op(x, *constants), in which every axis of x is dynamic."""
    tensors = [numpy_helper.from_array(np.asarray(c), f"c{i}") for i, c in enumerate(constants)]
    node = helper.make_node(op, ["x", *(t.name for t in tensors)], ["y"], **attributes)
    port = value("x", [None] * x.ndim, helper.np_dtype_to_tensor_dtype(x.dtype))
    model = make_model([node], [port], initializers=tensors)
    model.opset_import[0].version = opset
    return model


def check(op, x, *constants, **attributes):
    model = one_node(op, x, *constants, **attributes)
    assert_close(run_weft(model, {"x": x}), run_ort(model, {"x": x}))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nr_bounds", [0, 1])
def test_a_bound_that_clip_lacks_is_the_last_finite_value(dtype, nr_bounds):
    x = np.array([np.inf, -np.inf], dtype)
    model = one_node("Clip", x, *[np.array(0, dtype)] * nr_bounds)
    np.testing.assert_array_equal(run_weft(model, {"x": x}), run_ort(model, {"x": x}))


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_the_maximum_of_only_padding_is_the_lowest_integer(dtype):
    check("MaxPool", np.array([[[3, 4]]], dtype), kernel_shape=[2], dilations=[3], pads=[1, 1])


@pytest.mark.parametrize(
    ("first", "second", "to", "words"),
    [
        ((2, 3), (0, 3), [0, -1], r"float32\[0,3\] to float32\[0,\?\].*cannot be inferred"),
        ((2, 3), (5, 3), [2, -1], r"float32\[5,3\] to float32\[2,\?\]"),
    ],
)
def test_reshape_refuses_a_length_that_it_cannot_infer(tmp_path, first, second, to, words):
    x = np.ones(first, "f4")
    with Session(save(one_node("Reshape", x, to), tmp_path)) as session:
        assert_close(session.run({"x": x}), [x])
        with pytest.raises(OSError, match=words):
            session.run({"x": np.ones(second, "f4")})


@pytest.mark.parametrize("sign", [1, -1])
def test_a_range_whose_span_overflows_is_refused(sign):
    start = np.array(-sign * INT64_MAX)
    with pytest.raises(RuntimeError, match=r"2\^63 or more apart"):
        run_weft(one_node("Range", start, sign * INT64_MAX, sign * 2**62), {"x": start})


@pytest.mark.parametrize(("size", "shape"), [(5, (2, 7, 3, 4)), (4, (1, 3, 5)), (1, (2, 3))])
def test_lrn(size, shape):
    x = np.random.default_rng(0).standard_normal(shape).astype("f4")
    windows = [x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(shape[1])]
    sums = np.stack([np.square(window).sum(1) for window in windows], 1)
    model = one_node("LRN", x, size=size, alpha=0.5, beta=0.6, bias=2.0)
    assert_close(run_weft(model, {"x": x}), [x / (2 + 0.5 / size * sums) ** 0.6])


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_cumsum_follows_the_length(tmp_path, exclusive, reverse):
    rng = np.random.default_rng(0)
    node = helper.make_node("CumSum", ["x", "axis"], ["y"], exclusive=exclusive, reverse=reverse)
    axis = numpy_helper.from_array(np.array(1), "axis")
    model = make_model([node], [value("x", [2, None], TensorProto.INT64)], initializers=[axis])
    with Session(save(model, tmp_path)) as session:
        for length in [1, 0, 37, 5000]:
            feed = {"x": rng.integers(-9, 9, (2, length))}
            assert_close(session.run(feed), run_ort(model, feed))
            assert session.stats().nr_compiles == 1


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("f4")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_pow_keeps_the_parity_of_a_large_exponent(dtype):
    x = np.array([-1, -1, -1, -0.0, -2, 2], dtype)
    odd = 2**60 + 1
    (y,) = run_weft(one_node("Pow", x, [odd, odd + 1, -(2**24) - 1, -odd, odd, odd]), {"x": x})
    np.testing.assert_array_equal(y, [-1, 1, -1, -np.inf, -np.inf, np.inf])


@pytest.mark.parametrize(
    "options",
    [
        {"strides": [2, 3], "output_shape": [7, 11]},
        {"strides": [2, 3], "output_shape": [8, 12], "auto_pad": "SAME_UPPER"},
        {"strides": [4, 5], "output_padding": [3, 1]},
        {"strides": [2, 2], "dilations": [2, 3], "pads": [4, 0, 1, 5], "group": 2},
    ],
)
def test_conv_transpose(options):
    check("ConvTranspose", noise(2, 4, 4, 4), noise(4, 3, 3, 4), **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_resizing_in_old_opsets(op, opset, mode):
    scales = np.array([1, 1, 1.5, 0.6 if op == "Resize" else 3], "f4")
    given = ([], {"scales": scales.tolist()}) if opset < 9 else ([scales], {})
    check(op, noise(1, 9, 5, 7), *given[0], opset=opset, mode=mode, **given[1])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_ceil_mode_holds_without_pads(op):
    check(op, noise(1, 1, 5), auto_pad="VALID", ceil_mode=1, kernel_shape=[2], strides=[2])


@pytest.mark.parametrize("channels", [3, 9])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample_in_both_layouts(channels, mode):
    check("GridSample", noise(2, channels, 5, 7), noise(2, 4, 6, 2), mode=mode)


def test_operators_keep_the_meanings_of_old_opsets():
    x = noise(2, 4, 3)
    for op in "Softmax", "LogSoftmax", "Hardmax":
        check(op, x, opset=11)
    check("Slice", x, opset=9, starts=[1, -2], ends=[9, -1], axes=[1, 2])
    check("Pad", x, opset=10, pads=[0, 1, 0, 0, 0, 2], value=1.5)
    check("BatchNormalization", x, *[np.abs(noise(4, 3))] * 4, opset=7, spatial=0)
    model = one_node("Sub", x, noise(4), opset=6, broadcast=1, axis=1)
    assert_close(run_weft(model, {"x": x}), [x - noise(4)[:, None]])
    model = one_node("GroupNormalization", x, noise(2), noise(2), opset=18, num_groups=2)
    groups = x.reshape(2, 2, 6)
    groups = (groups - groups.mean(2)[..., None]) / np.sqrt(groups.var(2)[..., None] + 1e-5)
    expected = groups * noise(2)[:, None] + noise(2)[:, None]
    assert_close(run_weft(model, {"x": x}), [expected.reshape(x.shape)])


@pytest.mark.parametrize("length", [400, 1009, 2**15])
def test_long_transforms(length):
    x = noise(2, length, 1)
    y = np.fft.fft(x[..., 0].astype("f8"))
    expected = np.stack([y.real, y.imag], -1).astype("f4")
    assert_close(run_weft(one_node("DFT", x), {"x": x}), [expected], 1e-6)


@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize(("length", "parts"), [(521, 1), (6 * 1031, 2), (100003, 2)])
def test_dft_of_a_length_with_a_large_prime_factor(length, parts, inverse):
    x = noise(2, length, parts)
    y = (np.fft.ifft if inverse else np.fft.fft)(x @ np.array([1, 1j])[:parts])
    expected = np.stack([y.real, y.imag], -1).astype("f4")
    assert_close(run_weft(one_node("DFT", x, inverse=inverse), {"x": x}), [expected], 1e-6)


def test_det_pivots_and_survives_a_singular_matrix():
    x = noise(4, 5, 5)
    x[0, 0, 0], x[1, :, 2], x[2, :4, 0] = 0, 0, 0
    assert_close(run_weft(one_node("Det", x), {"x": x}), [np.linalg.det(x)])


@pytest.mark.parametrize("equation", ["ij,jk->ii", "ij,jk->iz", "ijk,jk", "ij", "ij,jk,k", "i$,jk"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(RuntimeError, match="equation"):
        run_weft(
            one_node("Einsum", noise(2, 2), noise(2, 2), equation=equation), {"x": noise(2, 2)}
        )


@pytest.mark.parametrize("index", [[0, 3], [2, -1], [-3, 0]])
def test_a_tuple_with_an_index_out_of_range_fails(index):
    with pytest.raises(RuntimeError, match="out of range"):
        run_weft(one_node("ScatterND", noise(2, 3), [index], noise(1)), {"x": noise(2, 3)})


def test_a_scaled_shape_stays_symbolic(tmp_path):
    model = parse(
        "(float[1,2,H,W] x) => (float[1,2,?,?] y) <float f = {1.7}, int64[2] nc = {1, 2}>",
        """s = Shape<start=2>(x) r = Cast<to=1>(s) m = Mul(r, f) l = Floor(m) n = Cast<to=7>(l)
        to = Concat<axis=0>(nc, n) y = Resize<mode="linear">(x, , , to)""",
        23,
    )
    with Session(save(model, tmp_path)) as session:
        for size in (5, 6), (10, 3), (30, 17):
            feed = {"x": noise(1, 2, *size)}
            assert_close(session.run(feed), run_ort(model, feed))
        assert session.stats().nr_compiles == 1


def test_float64_is_narrowed_only_if_allowed(tmp_path):
    model = parse("(double[1,2,5,8] x) => (double[1,2,5,8] y)", "y = Attention(x, x, x)", 23)
    x = np.random.default_rng(0).standard_normal((1, 2, 5, 8))
    weights = np.exp(x @ x.swapaxes(2, 3) / 8**0.5)
    expected = weights / weights.sum(3, keepdims=True) @ x
    with Session(save(model, tmp_path)) as session:
        assert_close(session.run({"x": x}), [expected], 1e-14)
    with Session(save(model, tmp_path), allow_narrowing=True) as session:
        (y,) = session.run({"x": x})
    assert_close([y], [expected], 1e-6)
    np.testing.assert_array_equal(y, y.astype("f4"))


def test_resize_keeps_a_position_that_is_whole():
    x = np.arange(7, dtype="f4")
    options = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "floor"}
    model = one_node("Resize", x, np.zeros(0, "f4"), np.array([0.5], "f4"), **options)
    np.testing.assert_array_equal(run_weft(model, {"x": x}), [[1, 3, 5]])
