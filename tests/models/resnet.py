# SPDX-License-Identifier: MIT
"""Builds a network of ResNet-50's shape with seeded weights, so that tests need no PyTorch."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The width and the number of bottleneck blocks.
STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))
CLASSES = 1000


class Builder:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def weight(self, shape: tuple[int, ...], deviation: float) -> str:
        values = self.rng.standard_normal(shape, dtype=np.float32) * np.float32(deviation)
        self.weights.append(numpy_helper.from_array(values, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, x: str, channels: int, filters: int, size: int, stride: int = 1) -> str:
        # Scaled by the fan-in, so that every layer matters to the output and none overflows.
        weight = self.weight((filters, channels, size, size), (channels * size * size) ** -0.5)
        bias = self.weight((filters,), 0.1)
        return self.node("Conv", x, weight, bias, pads=[size // 2] * 4, strides=[stride] * 2)

    def bottleneck(self, x: str, channels: int, width: int, stride: int) -> str:
        y = self.node("Relu", self.conv(x, channels, width, 1))
        y = self.node("Relu", self.conv(y, width, width, 3, stride))
        y = self.conv(y, width, 4 * width, 1)
        if channels != 4 * width:
            x = self.conv(x, channels, 4 * width, 1, stride)
        return self.node("Relu", self.node("Add", y, x))


def resnet50(seed: int = 0) -> onnx.ModelProto:
    net = Builder(seed)
    channels = 64
    x = net.node("Relu", net.conv("pixel_values", 3, channels, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for stage, (width, blocks) in enumerate(STAGES):
        for block in range(blocks):
            x = net.bottleneck(x, channels, width, 2 if stage and not block else 1)
            channels = 4 * width
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    weight = net.weight((CLASSES, channels), channels**-0.5)
    x = net.node("Gemm", x, weight, net.weight((CLASSES,), 0.1), transB=1)

    real = onnx.TensorProto.FLOAT
    image = helper.make_tensor_value_info("pixel_values", real, ["batch", 3, "height", "width"])
    logits = helper.make_tensor_value_info(x, real, ["batch", CLASSES])
    graph = helper.make_graph(net.nodes, "resnet50", [image], [logits], net.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
