# SPDX-License-Identifier: MIT
"""ONNX's own cases, from the onnx package and from Debian: each is right, or a listed refusal."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import load_outputs, weft

DEBIAN = Path("/usr/share/libonnx-testdata/data")
SUITES = {
    "onnx": Path(onnx.__file__).parent / "backend/test/data/node",
    "debian": DEBIAN / "node",
    "converted": DEBIAN / "pytorch-converted",
    "operator": DEBIAN / "pytorch-operator",
    "simple": DEBIAN / "simple",
}
# A pattern of cases, as suite/name, and one of the message with which they are refused.
REFUSALS = [
    line.split(maxsplit=1)
    for line in Path(__file__).with_name("refusals.txt").read_text().splitlines()
    if line and not line.startswith("#")
]


def cases(suite):
    return [f"{suite}/{folder.name.removeprefix('test_')}" for folder in SUITES[suite].iterdir()]


def refusal(case):
    return next((why for pattern, why in REFUSALS if re.fullmatch(pattern, case)), None)


def expected_output(data, index):
    if data.parent.name.startswith("test_dft_inverse"):
        # The stored result came from float32, and has 2e-7 in places where the answer is 0.
        x = numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb")).astype(np.float64)
        y = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
        return np.stack([y.real, y.imag], -1).astype(np.float32)
    tensor = onnx.load_tensor(data / f"output_{index}.pb")
    if data.parent.name == "test_cast_FLOAT_to_BFLOAT16":
        # Debian's older release stores its bits as uint16.
        tensor.data_type = onnx.TensorProto.BFLOAT16
    return numpy_helper.to_array(tensor)


def assert_matches(actual, expected):
    """By the suite's own tolerances."""
    rtol = 1e-3
    if expected.dtype.name == "bfloat16":
        # numpy has no such type, so `weft run` writes float32.
        expected, rtol = expected.astype(np.float32), 2**-6
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-7)
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("case", sorted(case for suite in SUITES for case in cases(suite)))
def test_case(case, tmp_path):
    suite, name = case.split("/")
    folder = SUITES[suite] / f"test_{name}"
    graph = onnx.load(folder / "model.onnx").graph
    given = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in given]
    data = folder / "test_data_set_0"
    args = [arg for i, name in enumerate(names) for arg in ("-i", f"{name}={data}/input_{i}.pb")]
    result = weft("run", folder / "model.onnx", *args, "-o", tmp_path, "--threads", 1)

    if why := refusal(case):
        assert result.returncode == 1, "it is listed as refused"
        assert re.search(why, result.stderr), result.stderr
        return
    assert result.returncode == 0, result.stderr
    outputs = load_outputs(tmp_path)
    assert len(outputs) == len(graph.output)
    for index, actual in enumerate(outputs):
        assert_matches(actual, expected_output(data, index))


def test_every_refusal_is_of_some_case():
    everything = [case for suite in SUITES for case in cases(suite)]
    for pattern, _ in REFUSALS:
        assert any(re.fullmatch(pattern, case) for case in everything), pattern
