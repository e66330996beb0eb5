# SPDX-License-Identifier: MIT
"""Random nests of If, Loop, Scan and shapes that depend on data, and what they should compute.

Every value is a float32 vector of any length, whose elements are small whole numbers.
"""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from harness import Array, Feed
from tiny import make_model, value

Env = dict[str, Array]
Step = Callable[[Env], None]
INPUTS = ("x", "y")
LONGEST = 6


@dataclass
class Scope:
    """A graph as it is built: its nodes, and the same again as steps in numpy."""

    rng: random.Random
    names: Iterator[str]
    vectors: list[str]
    depth: int = 0
    nodes: list[NodeProto] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def add(self, op: str, inputs: list[str], meaning: Callable[..., Any], **more: Any) -> str:
        name = next(self.names)
        self.nodes.append(helper.make_node(op, inputs, [name], **more))
        self.steps.append(lambda env: env.update({name: meaning(*(env[each] for each in inputs))}))
        return name

    def constant(self, values: Any, dtype: str = "i8") -> str:
        array = np.array(values, dtype)
        return self.add("Constant", [], lambda: array, value=numpy_helper.from_array(array))

    def pick(self) -> str:
        return self.rng.choice(self.vectors)

    def total(self, vector: str) -> str:
        """A vector of one, from 0 to 3."""
        total = self.add("ReduceSum", [vector], lambda v: v.sum(keepdims=True))
        size = self.add("Abs", [total], np.abs)
        return self.add("Mod", [size, self.constant(4, "f4")], np.fmod, fmod=1)

    def count(self) -> str:
        """An int64 vector of one, decided by a constant, a shape or data."""
        kind = self.rng.randrange(3)
        if kind == 0:
            return self.constant([self.rng.randrange(4)])
        if kind == 1:
            length = self.add("Shape", [self.pick()], lambda v: np.array(v.shape))
            return self.add("Mod", [length, self.constant(4)], np.mod)
        total = self.total(self.pick())
        return self.add("Cast", [total], lambda v: v.astype("i8"), to=TensorProto.INT64)

    def condition(self) -> str:
        return self.add("Greater", [self.count(), self.constant(1)], np.greater)

    def head(self, vector: str, length: str) -> str:
        return self.add("Slice", [vector, self.constant([0]), length], lambda v, _, n: v[: n[0]])

    def simple(self) -> str:
        kind, vector = self.rng.randrange(7), self.pick()
        if kind == 0:
            return self.constant(self.rng.choices(range(-3, 4), k=self.rng.randrange(4)), "f4")
        if kind == 1:
            return self.add("Neg", [self.constant([self.rng.randrange(9), -2], "f4")], np.negative)
        if kind == 2:
            return self.head(vector, self.count())
        if kind == 3:
            both = self.add("Concat", [self.pick(), vector], lambda *v: np.concatenate(v), axis=0)
            return self.head(both, self.constant([LONGEST]))
        if kind == 4:
            mask = self.add("Greater", [vector, self.constant(0, "f4")], np.greater)
            return self.add("Compress", [vector, mask], lambda v, keep: v[keep], axis=0)
        if kind == 5:
            return self.add("Neg", [vector], np.negative)
        return self.add("Add", [vector, self.total(self.pick())], np.add)

    def grow(self) -> None:
        for _ in range(self.rng.randrange(4) if self.depth else 12):
            if self.depth < 3 and self.rng.random() < 0.35:
                self.vectors += self.rng.choice([self.fork, self.loop, self.scan])()
            else:
                self.vectors.append(self.simple())

    def nest(self, vectors: list[str]) -> "Scope":
        # Its own inputs are picked more often than the many around it.
        inner = Scope(self.rng, self.names, self.vectors + vectors * 4, self.depth + 1)
        inner.grow()
        return inner

    def graph(self, inputs: list[str], outputs: list[str]) -> GraphProto:
        port = helper.make_empty_tensor_value_info
        return helper.make_graph(self.nodes, "body", [*map(port, inputs)], [*map(port, outputs)])

    def call(self, env: Env, inputs: Env, outputs: list[str]) -> list[Array]:
        env = env | inputs
        for step in self.steps:
            step(env)
        return [env[name] for name in outputs]

    def fresh(self, count: int) -> list[str]:
        return list(itertools.islice(self.names, count))

    def control(self, node: NodeProto, meaning: Callable[[Env], list[Array]]) -> list[str]:
        self.nodes.append(node)
        self.steps.append(lambda env: env.update(zip(node.output, meaning(env), strict=True)))
        return list(node.output)

    def flat(self, matrix: str) -> str:
        return self.add("Squeeze", [matrix, self.constant([1])], lambda m, _: m[:, 0])

    def fork(self) -> list[str]:
        condition, branches = self.condition(), [self.nest([]), self.nest([])]
        results = [[branch.vectors[-1], branch.pick()] for branch in branches]
        no, yes = (branches[i].graph([], results[i]) for i in range(2))

        def meaning(env: Env) -> list[Array]:
            taken = int(env[condition][0])
            return branches[taken].call(env, {}, results[taken])

        node = helper.make_node("If", [condition], self.fresh(2), else_branch=no, then_branch=yes)
        return self.control(node, meaning)

    def loop(self) -> list[str]:
        limit, start = self.count(), self.rng.choice(["", self.condition()])
        initial, ports = [self.pick(), self.pick()], self.fresh(4)
        body = self.nest(ports[2:])
        turn = body.add("Unsqueeze", [ports[0], body.constant([0])], lambda i, _: i[None])
        body.vectors.append(body.head(body.pick(), turn))
        going = body.condition() if start else body.constant(True, "?")
        results = [going, body.pick(), body.pick(), body.total(body.pick())]

        def meaning(env: Env) -> list[Array]:
            states, rows = [env[name] for name in initial], list[Array]()
            go = env[start] if start else np.array(True)
            while go.all() and len(rows) < env[limit][0]:
                given = dict(zip(ports, [np.array(len(rows)), go, *states], strict=True))
                go, *states, row = body.call(env, given, results)
                rows.append(row)
            return [*states, np.array(rows, "f4").reshape(-1, 1)]

        graph = body.graph(ports, results)
        graph.output[3].CopyFrom(value(results[3], [1]))
        node = helper.make_node("Loop", [limit, start, *initial], self.fresh(3), body=graph)
        *states, rows = self.control(node, meaning)
        return [*states, self.flat(rows)]

    def scan(self) -> list[str]:
        initial, ports = self.total(self.pick()), self.fresh(2)
        matrix = self.add("Unsqueeze", [self.pick(), self.constant([1])], lambda v, _: v[:, None])
        body, backwards = self.nest(ports), [self.rng.randrange(2) for _ in range(2)]
        results = [body.total(body.pick()), body.total(body.pick())]

        def meaning(env: Env) -> list[Array]:
            state, rows = env[initial], []
            for each in env[matrix][:: 1 - 2 * backwards[0]]:
                state, row = body.call(env, dict(zip(ports, [state, each], strict=True)), results)
                rows.append(row)
            return [state, np.array(rows[:: 1 - 2 * backwards[1]], "f4").reshape(-1, 1)]

        graph = body.graph(ports, results)
        graph.output[1].CopyFrom(value(results[1], [1]))
        ways = {"scan_input_directions": backwards[:1], "scan_output_directions": backwards[1:]}
        node = helper.make_node("Scan", [initial, matrix], self.fresh(2), num_scan_inputs=1)
        node.attribute.extend(helper.make_attribute(*a) for a in (ways | {"body": graph}).items())
        state, rows = self.control(node, meaning)
        return [state, self.flat(rows)]


def make(seed: int) -> tuple[ModelProto, Callable[[Feed], list[Array]]]:
    """A model of the vectors INPUTS, and a function that computes the same."""
    top = Scope(random.Random(seed), (f"v{i}" for i in itertools.count()), list(INPUTS))
    top.grow()
    outputs = top.vectors[len(INPUTS) :]
    inputs = [value(name, [f"{name}_length"]) for name in INPUTS]
    model = make_model(top.nodes, inputs, outputs, [], [("", 18)])
    return model, lambda feed: top.call({}, dict(feed), outputs)
