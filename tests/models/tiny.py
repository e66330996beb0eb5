# SPDX-License-Identifier: MIT
"""Brief ways to write small models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, helper

Shape = Sequence[int | str | None] | None
DOMAINS = {"ai.onnx.ml": 3, "com.microsoft": 1}


def value(name: str, shape: Shape = (2, 3), dtype: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto] = (),
    outputs: Sequence[str] = ("y",),
    initializers: Sequence[TensorProto] = (),
    opsets: Sequence[tuple[str, int]] = (("", 18),),
    **fields: Any,
) -> onnx.ModelProto:
    """A model whose outputs have no declared type."""
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", inputs, results, initializers)
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets]
    return helper.make_model(graph, opset_imports=imports, **({"ir_version": 10} | fields))


def parse(signature: str, body: str, opset: int = 20) -> onnx.ModelProto:
    """A model in ONNX's text syntax, which may also use the ml and Microsoft domains."""
    others = [f', "{name}" : {version}' for name, version in DOMAINS.items() if f"{name}." in body]
    header = f'<ir_version: 10, opset_import: ["" : {opset}{"".join(others)}]>'
    return onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")


def echo_model(dtype: int = TensorProto.FLOAT, shape: Shape = None) -> onnx.ModelProto:
    """y = x."""
    return make_model([helper.make_node("Identity", ["x"], ["y"])], [value("x", shape, dtype)])


def save(model: onnx.ModelProto, folder: Path, name: str = "model.onnx") -> Path:
    """Writes the model exactly as it is, however wrong."""
    path = folder / name
    path.write_bytes(model.SerializeToString())
    return path
