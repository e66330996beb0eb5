# SPDX-License-Identifier: MIT
"""Corners of the operators that the onnx package's own cases do not reach."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import Session
from harness import assert_close, run_ort, run_weft
from tiny import make_model, save, value

INT64_MAX = 2**63 - 1


def one_node(op, x, *constants, **attributes):
    """A model of op(x, *constants), in which every axis of x is dynamic."""
    tensors = [numpy_helper.from_array(np.asarray(c), f"c{i}") for i, c in enumerate(constants)]
    node = helper.make_node(op, ["x", *(t.name for t in tensors)], ["y"], **attributes)
    port = value("x", [None] * x.ndim, helper.np_dtype_to_tensor_dtype(x.dtype))
    return make_model([node], [port], initializers=tensors)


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
        for length, nr_compiles in [(1, 1), (0, 1), (37, 1), (1024, 1), (1025, 2), (5000, 3)]:
            feed = {"x": rng.integers(-9, 9, (2, length))}
            assert_close(session.run(feed), run_ort(model, feed))
            assert session.stats().nr_compiles == nr_compiles
