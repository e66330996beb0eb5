# SPDX-License-Identifier: MIT
"""Graphs of any number of small nodes, each kind hard on another part of the compiler."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array
from tiny import make_model, value

WIDTH = 8
FEED = {"x": np.linspace(-1, 1, 2 * WIDTH, dtype=np.float32).reshape(2, WIDTH)}


class Builder:
    def __init__(self, count: int) -> None:
        self.count = count
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.rng = np.random.default_rng(1)

    def has_room(self) -> bool:
        return len(self.nodes) < self.count

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(self, array: Array) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def weight(self, *shape: int) -> str:
        return self.constant(self.rng.standard_normal(shape, np.float32) / 4)


def chain(graph: Builder) -> str:
    """Element-wise from end to end, so all of it could fuse."""
    x = "x"
    while graph.has_room():
        x = graph.add("Tanh", graph.add("Add", x, "x"))
    return x


def layers(graph: Builder) -> str:
    """Each has weights to pack and a residual."""
    x = "x"
    while graph.has_room():
        y = graph.add(
            "Add", graph.add("MatMul", x, graph.weight(WIDTH, WIDTH)), graph.weight(WIDTH)
        )
        x = graph.add("Softmax", graph.add("Add", graph.add("Relu", y), x))
    return x


def fan(graph: Builder) -> str:
    """Every branch reads the input, and all are live at the end."""
    branches = []
    while graph.has_room():
        branches.append(graph.add("Softmax", graph.add("Mul", "x", graph.weight(WIDTH))))
    return graph.add("Concat", *branches, axis=1)


def tangle(graph: Builder) -> str:
    """Each step also reads any earlier one, so lifetimes overlap at random."""
    steps, rng = ["x"], random.Random(1)
    while graph.has_room():
        steps.append(graph.add("Softmax", graph.add("Sub", steps[-1], rng.choice(steps))))
    return steps[-1]


def shapes(graph: Builder) -> str:
    """Mostly the shape arithmetic that tracing exporters write."""
    x, rest = "x", graph.constant(np.array([2, -1]))
    while graph.has_room():
        whole, rows = graph.add("Shape", x), graph.add("Shape", x, end=1)
        split = graph.add("Reshape", x, graph.add("Concat", rows, rest, axis=0))
        x = graph.add("Reshape", graph.add("Softmax", split), whole)
    return x


KINDS: dict[str, Callable[[Builder], str]] = {
    kind.__name__: kind for kind in (chain, layers, fan, tangle, shapes)
}


def model(kind: str, count: int) -> onnx.ModelProto:
    graph = Builder(count)
    output = KINDS[kind](graph)
    return make_model(graph.nodes, [value("x", ["rows", WIDTH])], [output], graph.weights)
