# SPDX-License-Identifier: MIT
"""A graph that is built at random."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array, Feed

T = TypeVar("T")
OPSET = 23


def make_model(
    nodes: Sequence[onnx.NodeProto],
    feed: Feed,
    outputs: Sequence[str],
    constants: Mapping[str, Array],
    dynamic: bool = False,
) -> onnx.ModelProto:
    """A model of those of `nodes` that lead to `outputs`."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            kept.append(node)
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(v.dtype), [None] * v.ndim if dynamic else v.shape
        )
        for name, v in feed.items()
    ]
    tensors = [numpy_helper.from_array(v, name) for name, v in constants.items() if name in needed]
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(kept[::-1], "random", inputs, ports, tensors)
    return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", OPSET)])


class Builder:
    """Nodes and constants so far, and the values that steps may build on, at the first feed."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.values: dict[str, Array] = {}
        self.nr_names = 0

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.rng.integers(len(items)))]

    def ints(self, low: int, high: int, count: int) -> list[int]:
        return [int(n) for n in self.rng.integers(low, high + 1, count)]

    def axis(self, shape: Sequence[int]) -> int:
        return self.between(-len(shape), len(shape) - 1)

    def divisor(self, number: int) -> int:
        return self.pick([1, *(n for n in range(2, number + 1) if number % n == 0)])

    def value(self) -> str:
        return self.pick(list(self.values))

    def name(self) -> str:
        self.nr_names += 1
        return f"v{self.nr_names}"

    def const(self, value: Any, dtype: Any = np.int64) -> str:
        name = self.name()
        self.constants[name] = np.asarray(value, dtype)
        return name

    def weights(self, *shape: int) -> str:
        return self.const(self.rng.uniform(-1, 1, shape), np.float32)

    def ops(self, count: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs, given = [self.name() for _ in range(count)], list(inputs)
        while not given[-1]:
            given.pop()
        self.nodes.append(helper.make_node(op_type, given, outputs, **attributes))
        return outputs

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(1, op_type, *inputs, **attributes)[0]

    def between(self, low: int, high: int) -> int:
        return self.ints(low, high, 1)[0]
