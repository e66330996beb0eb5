# SPDX-License-Identifier: MIT
"""Seeded random graphs, with and without fusion, against ONNX Runtime and onnx.reference.

A graph is loaded once and run at several shapes. Every axis is dynamic and the first lengths are
often 1 or equal, so a fact that the compiler takes from them without a guard gives a wrong answer
at a later shape. Some feeds have empty axes, and some NaN and infinities.

Each of the two runtimes has faults of its own. So where a result differs from the first that is
asked, every node is judged alone, on Weft's own inputs to it, against both.
"""

import os
import re

import numpy as np
import onnx
import pytest

from binding import Session
from random_graph import Builder, make_model
from random_judges import run_reference, run_runtime
from random_steps import STEPS

FIRST = int(os.environ.get("WEFT_FIRST_GRAPH", "0"))
COUNT = int(os.environ.get("WEFT_RANDOM_GRAPHS", "250"))
NR_STEPS, MAX_SIZE = 5, 1500
INVALID = r"but should be \w+\[|the window is|does not divide|GridSample.*out of range"


def close(actual, expected):
    """Within 1e-4 in L2, relative to at least 1 per element, since results may cancel."""
    if expected is None:
        return False
    for got, want in zip(actual, expected, strict=True):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return False
        inexact = np.isfinite(want) & (want.dtype.kind == "f")
        if not np.array_equal(got[~inexact], want[~inexact], equal_nan=want.dtype.kind == "f"):
            return False
        wanted = want[inexact].astype(np.float64)
        if not np.linalg.norm(got[inexact] - wanted) <= 1e-4 * np.linalg.norm(np.hypot(wanted, 1)):
            return False
    return True


def is_plain(values):
    """With empty tensors, NaN or infinities, a runtime is believed only if the other agrees."""
    return all(value.size and np.isfinite(value).all() for value in values)


def make_feed(b, shape, special):
    shapes = {"x": shape, "y": [b.pick([1, n]) for n in shape]}
    feed = {name: b.rng.standard_normal(dims).astype(np.float32) for name, dims in shapes.items()}
    for _ in range(b.between(1, 3) if special and feed["x"].size else 0):
        feed["x"].flat[b.rng.integers(feed["x"].size)] = b.pick([np.nan, np.inf, -np.inf])
    return feed


def grow(b):
    """Adds a step, and takes it back if it does not fit or gives too much."""
    names = list(b.values)
    x = b.pick([*names, *names[-1:] * 2 * len(names)])
    count = len(b.nodes)
    if result := b.pick(STEPS)(b, x, list(b.values[x].shape)):
        used = {name for node in b.nodes[count:] for name in node.input}
        feed = {name: value for name, value in b.values.items() if name in used}
        model = make_model(b.nodes[count:], feed, [result], b.constants)
        outputs = run_runtime(model, feed)
        if outputs and outputs[0].size < MAX_SIZE and 0 < outputs[0].ndim < 6:
            plain = is_plain([b.values[x], *outputs])
            if plain or close(outputs, run_reference(model, feed)):
                b.values[result] = outputs[0]
                return
    del b.nodes[count:]


def max_pool_with_nan(node, inputs):
    ((name, x),) = inputs.items()
    model = make_model([node], inputs, node.output[:1], {})
    marks, plain = np.isnan(x).astype(x.dtype), np.where(np.isnan(x), 0, x)
    (found,), (maxima,) = (run_runtime(model, {name: each}) for each in (marks, plain))
    # ONNX Runtime starts from the lowest finite value.
    maxima[maxima == np.finfo(x.dtype).min] = -np.inf
    return np.where(found > 0, np.nan, maxima)


def judge_nodes(b, model, feed, folder):
    """Checks every node alone, and returns the graph's outputs from that run."""
    nodes = list(model.graph.node)
    names = [name for node in nodes for name in node.output]
    onnx.save(make_model(nodes, feed, names, b.constants), folder / "nodes.onnx")
    with Session(folder / "nodes.onnx", 1, fusion=False) as session:
        values = feed | dict(zip(names, session.run(feed), strict=True))
    for node in nodes:
        inputs = {name: values[name] for name in node.input if name in values}
        alone = make_model([node], inputs, node.output, b.constants)
        actual = [values[name] for name in node.output]
        first, second = run_runtime(alone, inputs), run_reference(alone, inputs)
        if close(actual, first) or close(actual, second):
            continue
        # Both skip a NaN, where Weft passes it on as PyTorch does.
        if node.op_type == "MaxPool" and np.isnan(inputs[node.input[0]]).any():
            assert close(actual[:1], [max_pool_with_nan(node, inputs)])
            continue
        # Neither has an order for a score of NaN, which Weft puts last.
        if node.op_type == "NonMaxSuppression":
            lowest = {k: np.where(np.isnan(x), -np.inf, x) for k, x in inputs.items()}
            assert close(actual, run_runtime(alone, lowest))
            continue
        # Both make NaN of an infinity.
        if node.op_type == "ReduceLogSumExp" and np.isinf(x := inputs[node.input[0]]).any():
            with np.errstate(invalid="ignore"):
                sums = np.logaddexp.reduce(x, tuple(b.constants[node.input[1]]))
            assert close([actual[0].ravel()], [sums.ravel()])
            continue
        agree = first is not None and close(first, second)
        report = f"{onnx.printer.to_text(alone)}\n{inputs=}\n{actual=}\n{first=}\n{second=}"
        assert not agree and not is_plain(inputs.values()), report
    return [values[port.name] for port in model.graph.output]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph(seed, tmp_path):
    b = Builder(seed)
    dynamic, special = seed % 4 != 0, seed % 5 == 0
    lengths = [1, 1, 2, 3, 4, 4, 7, 8, *[0] * (seed % 7 == 0)]
    shape = [b.pick(lengths) for _ in range(b.pick([1, 2, 3, 3, 4, 4, 4]))]
    feed = make_feed(b, shape, special)
    b.values = dict(feed)
    while len(b.values) < len(feed) + NR_STEPS:
        grow(b)
    names = list(b.values)[len(feed) :]
    outputs = [name for name in names if name == names[-1] or not b.between(0, 2)]
    model = make_model(b.nodes, feed, outputs, b.constants, dynamic)
    onnx.save(model, path := tmp_path / "model.onnx")

    with Session(path, 1) as fused, Session(path, 1, fusion=False) as plain:
        for attempt in range(4 if dynamic else 1):
            if attempt:
                changed = [b.pick([*[n] * 12, n + 1, n + 1, 2 * n, 2 * n, 1, 1, 0]) for n in shape]
                feed = make_feed(b, changed, special)
            expected = run_runtime(model, feed)
            if expected is None and attempt:
                continue
            try:
                results = [fused.run(feed), plain.run(feed)]
            except OSError as error:
                # The runtimes let some shapes pass that ONNX has no meaning for.
                invalid = re.search(INVALID, str(error))
                if invalid and (attempt or not all(value.size for value in b.values.values())):
                    continue
                if attempt and not close(expected, run_reference(model, feed)):
                    continue
                raise
            if not dynamic:
                expected = run_reference(model, feed)
            if not all(close(actual, expected) for actual in results):
                expected = judge_nodes(b, model, feed, tmp_path)
                assert close(results[1], expected), "without fusion"
                assert close(results[0], expected), "with fusion"
