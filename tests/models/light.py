# SPDX-License-Identifier: MIT
"""The onnx package's nine classic networks, with seeded weights in place of their constants."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]
# The operator and input of each vector that multiplies or divides, and so must stay near 1.
FACTORS = {("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)}


def weight(rng: np.random.Generator, shape: list[int], use: tuple[str, int]) -> Array:
    """Scaled so that a signal neither fades nor overflows on its way through."""
    values = rng.random(shape, np.float32) - np.float32(0.5)
    if use in FACTORS:
        return values / 2 + 1
    if len(shape) == 1:
        return values / 8
    fan_in = math.prod(shape[1:]) if use[0] == "Conv" else shape[-1]
    return values * math.sqrt(24 / fan_in)


def network(name: str) -> onnx.ModelProto:
    """It ends at its logits, since a softmax would hide all but the largest."""
    model = onnx.load(FOLDER / f"light_{name}.onnx")
    graph, rng = model.graph, np.random.default_rng(1)
    shapes = {tensor.name: numpy_helper.to_array(tensor).tolist() for tensor in graph.initializer}
    readers = {value: (node, i) for node in graph.node for i, value in enumerate(node.input)}

    def use(value: str) -> tuple[str, int]:
        node, index = readers[value]
        moves = node.op_type in ("Reshape", "Unsqueeze")
        return use(node.output[0]) if moves else (node.op_type, index)

    for node in graph.node:
        if node.op_type == "ConstantOfShape":
            values = weight(rng, shapes[node.input[0]], use(node.output[0]))
            tensor = numpy_helper.from_array(values)
            node.CopyFrom(helper.make_node("Constant", [], node.output, value=tensor))
        elif node.op_type == "Softmax":
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    return model


def input_name(model: onnx.ModelProto) -> str:
    constants = {tensor.name for tensor in model.graph.initializer}
    return str(next(each.name for each in model.graph.input if each.name not in constants))
