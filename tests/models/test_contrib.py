# SPDX-License-Identifier: MIT
"""ONNX Runtime's own operators and 4-bit tensors agree with it, or are refused by name."""

import os

import numpy as np
import pytest

from binding import Session
from contrib_cases import CASES, Case
from harness import assert_close, run_ort
from tiny import save

COUNT = int(os.environ.get("WEFT_CONTRIB_CASES", "25"))
# float16 has 11 bits, and the two runtimes round at different steps.
TOLERANCES = {np.float32: 1e-5, np.float16: 2e-3}


def make_case(op, seed):
    rng = np.random.default_rng([seed, *op.encode()])
    case = Case(rng, np.float16 if seed % 4 == 3 else np.float32)
    CASES[op](case)
    return case


def compare(case, ours, theirs):
    if case.padding is not None:
        assert np.isfinite(ours[0]).all()
        ours[0][case.padding] = theirs[0][case.padding] = 0
    assert_close(ours, theirs, TOLERANCES[case.dtype] * case.slack)


@pytest.fixture
def run(tmp_path):
    def call(model, feed):
        with Session(save(model, tmp_path), 1) as session:
            return session.run(feed)

    return call


@pytest.mark.parametrize("op", CASES)
def test_random_nodes(op, run):
    for seed in range(COUNT):
        case = make_case(op, seed)
        model, feed = case.model()
        try:
            compare(case, run(model, feed), run_ort(model, feed))
        except Exception as error:
            error.add_note(f"seed {seed}: {case.nodes}")
            raise
