# SPDX-License-Identifier: MIT
"""ONNX's own test cases, from the onnx package and from Debian, and their expected outputs."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from harness import Array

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


def assert_matches(actual: Array, expected: Array) -> None:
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


class Case:
    def __init__(self, name: str) -> None:
        suite, _, rest = name.partition("/")
        self.name = name
        self.model = SUITES[suite] / f"test_{rest}/model.onnx"
        self.data = self.model.with_name("test_data_set_0")
        model = onnx.load(self.model)
        self.graph = model.graph
        self.opset = max(each.version for each in model.opset_import)

    def refusal(self) -> str | None:
        return next((why for pattern, why in REFUSALS if re.fullmatch(pattern, self.name)), None)

    def input_files(self) -> dict[str, Path]:
        given = {tensor.name for tensor in self.graph.initializer}
        ports = [port.name for port in self.graph.input if port.name not in given]
        return {port: self.data / f"input_{index}.pb" for index, port in enumerate(ports)}

    def feed(self) -> dict[str, Array]:
        files = self.input_files().items()
        return {port: numpy_helper.to_array(onnx.load_tensor(path)) for port, path in files}

    def expected(self, index: int) -> Array:
        if "/dft_inverse" in self.name:
            # The stored result came from float32, and has 2e-7 in places where the answer is 0.
            x = self.feed()["x"].astype(np.float64)
            y = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
            return np.stack([y.real, y.imag], -1).astype(np.float32)
        tensor = onnx.load_tensor(self.data / f"output_{index}.pb")
        if self.name.endswith("/cast_FLOAT_to_BFLOAT16"):
            # Debian's older release stores its bits as uint16.
            tensor.data_type = onnx.TensorProto.BFLOAT16
        return numpy_helper.to_array(tensor)

    def check(self, outputs: Sequence[Array]) -> None:
        assert len(outputs) == len(self.graph.output)
        for index, actual in enumerate(outputs):
            assert_matches(actual, self.expected(index))


def names(*suites: str) -> list[str]:
    """Each is suite/name."""
    return sorted(
        f"{suite}/{folder.name.removeprefix('test_')}"
        for suite in suites
        for folder in SUITES[suite].iterdir()
    )
