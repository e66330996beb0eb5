# SPDX-License-Identifier: MIT
"""The fixture that the model tests share."""

import pytest

import harness


@pytest.fixture(scope="session")
def check_model():
    """Asserts that `weft run` agrees with ONNX Runtime, and returns Weft's outputs."""

    def check(model, feed, *args, tolerance=harness.TOLERANCE):
        outputs = harness.run_weft(model, feed, *args)
        harness.assert_close(outputs, harness.run_ort(model, feed), tolerance)
        return outputs

    return check
