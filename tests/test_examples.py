# SPDX-License-Identifier: MIT
"""The C examples print what they should."""

import os
import subprocess

import numpy as np

from harness import BUILD


def lines_of(name):
    env = os.environ | {"WEFT_DEVICE": "embedded"}
    command = [BUILD / f"example-{name}"]
    return subprocess.check_output(command, env=env, text=True, timeout=60).splitlines()


def test_a_graph_is_built_and_run():
    assert lines_of("submit") == ["y = [70, 100]"]


def test_the_pipeline_gives_each_frame_in_order():
    weights = 1 + 2 + 3 + 4
    assert lines_of("pipeline") == [f"frame {n}: {weights * (n + 100)}" for n in range(6)]


def test_the_decoder_attends_over_a_growing_cache():
    token, cache, expected = np.array([0.0, 2.0]), [], []
    for _ in range(4):
        cache.append(np.cos(token))
        weights = np.exp(np.array(cache) @ token)
        token = weights / weights.sum() @ np.array(cache)
        expected.append(token)
    np.testing.assert_allclose(np.loadtxt(lines_of("decoder")), expected, atol=6e-5)


def test_the_custom_operator_fuses_into_one_kernel():
    assert lines_of("custom") == [
        "demo/example::Swish/product ran as expr",
        "y = [-0.2689, 1.7616]",
    ]
