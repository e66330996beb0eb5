# SPDX-License-Identifier: MIT
"""Writes first inputs for onnx_fuzz.c: the onnx package's small cases, and our nested models."""

import sys
from pathlib import Path

import onnx

import nested

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
MAX_SIZE = 2048


def with_constants(case: Path) -> onnx.ModelProto:
    """Small inputs but the first become initialisers, where the fuzzer can change their values."""
    model = onnx.load(case / "model.onnx")
    for index, port in enumerate(model.graph.input):
        path = case / f"test_data_set_0/input_{index}.pb"
        if index and port.type.HasField("tensor_type") and path.stat().st_size < 200:
            tensor = onnx.load_tensor(path)
            tensor.name = port.name
            model.graph.initializer.append(tensor)
    # Every other case has its first axis open.
    if len(case.name) % 2 and model.graph.input and model.graph.input[0].type.tensor_type.shape.dim:
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    for port in model.graph.output:
        port.ClearField("type")
    model.ClearField("producer_name")
    model.graph.ClearField("name")
    return model


def main(folder: Path) -> None:
    models = {case.name: with_constants(case) for case in sorted(CASES.iterdir())}
    models |= {name: make() for name, make in nested.MODELS.items()}
    for name, model in models.items():
        if model.ByteSize() <= MAX_SIZE:
            (folder / name).write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
