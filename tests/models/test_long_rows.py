# SPDX-License-Identifier: MIT
"""Rows so long that one primitive takes several commands."""

import numpy as np
import pytest

from harness import assert_close, run_ort, run_weft
from tiny import parse


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("length", "k"), [(1025, 1025), (9000, 3), (9000, 1500), (4096, 4096)])
def test_top_k_merges_spans_and_keeps_ties_in_order(length, k, largest):
    x = np.random.default_rng(0).integers(-300, 300, (length, 2)).astype(np.float32)
    body = f"""k = Constant<value_ints = [{k}]>()
        v, i = TopK<axis = 0, largest = {largest}>(x, k)"""
    model = parse("(float[N,2] x) => (float[K,2] v, int64[K,2] i)", body, 21)
    order = np.argsort(-x if largest else x, axis=0, kind="stable")[:k]
    assert_close(run_weft(model, {"x": x}), [np.take_along_axis(x, order, 0), order], 0)


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_scatter_applies_every_update_in_order(reduction):
    rng = np.random.default_rng(0)
    feed = {
        "x": rng.standard_normal((40_000, 3), np.float32),
        "i": rng.integers(-40_000, 40_000, (140_000, 2)),
        "u": rng.standard_normal((140_000, 2), np.float32),
    }
    signature = "(float[N,3] x, int64[M,2] i, float[M,2] u) => (float[N,3] y)"
    model = parse(signature, f'y = ScatterElements<reduction = "{reduction}">(x, i, u)', 21)
    assert_close(run_weft(model, feed), run_ort(model, feed), 0)


@pytest.mark.parametrize("limit", [40, 10_000])
def test_suppression_carries_on_from_command_to_command(limit):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 60, (1, 7000, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(2, 9, corners.shape)], 2)
    scores = rng.permutation(14_000).reshape(1, 2, 7000)
    feed = {"b": boxes.astype(np.float32), "s": scores.astype(np.float32)}
    body = f"""m = Constant<value_ints = [{limit}]>() t = Constant<value_floats = [0.3]>()
        y = NonMaxSuppression(b, s, m, t)"""
    model = parse("(float[1,N,4] b, float[1,2,N] s) => (int64[K,3] y)", body, 21)
    assert_close(run_weft(model, feed), run_ort(model, feed))
