# SPDX-License-Identifier: MIT
"""Small models for the Python package's tests, and a way to run a script that uses them."""

import os
import subprocess
import sys
from typing import Any

import numpy as np
import onnx.parser

from binding import PACKAGE
from harness import TIMEOUT_S, Array


def parse(text: str) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {text}')
    return bytes(model.SerializeToString())


def rows(count: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(-9, 9, (count, 3)).astype(np.float32)


AFFINE = parse("""
    g (float[N, 3] x, float scale, float[3] bias = {1, 2, 3})
    => (float[N, 3] sum, float[N, 3] product)
    { sum = Add(x, bias)  product = Mul(x, scale) }""")
TWO = np.array(2, np.float32)

GATHER = parse("g (float[4] x, int64[N] at) => (float[N] y) { [pick] y = Gather(x, at) }")

# It goes on for as many turns as it is told.
LOOP = parse("""
    g (int64 turns, float[1] x) => (float[1] y) {
        y = Loop(turns, , x) <body = b (int64 i, bool going, float[1] v) => (bool on, float[1] w)
            { on = Identity(going)  w = Neg(v) }>
    }""")
ONE = np.ones(1, np.float32)
FOR_EVER = {"turns": np.array(2**62), "x": ONE}

# It has no host stage, and for a side of 2048 is minutes of work, in several batches.
POWERS = parse(
    "g (float[N, N] p0) => (float[N, N] p2000) {"
    + " ".join(f"p{i + 1} = MatMul(p{i}, p0)" for i in range(2000))
    + "}"
)
FOR_LONG = {"p0": np.eye(2048, dtype=np.float32)}


def script(source: str, *arguments: object, **options: Any) -> subprocess.Popen[str]:
    """Starts Python on `source`, with the package on its path."""
    return subprocess.Popen(
        [sys.executable, "-c", source, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(PACKAGE)},
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process: subprocess.Popen[str], timeout: float = TIMEOUT_S) -> str:
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output
