# SPDX-License-Identifier: MIT
"""The onnx package's own cases for our operators: each is right, or refused for a known reason."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import run_weft
from signatures import MANUAL, operators, updated_manual

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# The cases that are refused, by name, and the words of the message.
REFUSALS = {
    r"training_dropout|batchnorm.*training": "training mode|outputs are not supported",
    r"dropout.*mask|maxpool_with_argmax": "outputs are not supported",
    r"layer_normalization(?!.*expanded)": "outputs are not supported",
    r"range_(b?float|int16)|window.*expanded": "attribute|between constants",
}
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}


def select_cases():
    known = set(operators()) | {"Constant"}
    for folder in sorted(CASES.iterdir()):
        model = onnx.load(folder / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        if (
            all(node.op_type in known for node in model.graph.node)
            and all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in ports)
            and all(opset.version >= 6 for opset in model.opset_import)
        ):
            yield pytest.param(folder, id=folder.name)


def tensors(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


@pytest.mark.parametrize("folder", list(select_cases()))
def test_node_case(folder):
    model = onnx.load(folder / "model.onnx")
    feed = dict(
        zip((port.name for port in model.graph.input), tensors(folder, "input"), strict=True)
    )
    for name, why in REFUSALS.items():
        if re.search(name, folder.name):
            with pytest.raises(RuntimeError, match=f"exited with 1.*({why})"):
                run_weft(model, feed)
            return

    outputs = run_weft(model, feed)
    for actual, expected in zip(outputs, tensors(folder, "output"), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            # The suite's own tolerance.
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)
        else:
            np.testing.assert_array_equal(actual, expected)


def test_the_manual_lists_the_operators():
    assert MANUAL.read_text() == updated_manual()
