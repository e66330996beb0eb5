# SPDX-License-Identifier: MIT
"""Offers harness.py to the model tests as fixtures."""

import pytest

import harness


@pytest.fixture(scope="session")
def build():
    return harness.BUILD


@pytest.fixture(scope="session")
def weft():
    return harness.weft


@pytest.fixture(scope="session")
def run_weft():
    return harness.run_weft


@pytest.fixture(scope="session")
def run_ort():
    return harness.run_ort


@pytest.fixture(scope="session")
def relative_l2():
    return harness.relative_l2


@pytest.fixture(scope="session")
def check_model():
    """Asserts that `weft run` agrees with ONNX Runtime, and returns Weft's outputs."""

    def check(model, feed, *args, tolerance=harness.TOLERANCE):
        outputs = harness.run_weft(model, feed, *args)
        harness.assert_close(outputs, harness.run_ort(model, feed), tolerance)
        return outputs

    return check
