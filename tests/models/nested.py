# SPDX-License-Identifier: MIT
"""Models with local functions, subgraphs and sparse tensors. Each maps x, float32[2,3], to y."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    helper,
    numpy_helper,
)

from tiny import make_model, value

OPSETS = [("", 18), ("local", 1)]
MODELS: dict[str, Callable[[], ModelProto]] = {}


def register(make: Callable[[], ModelProto]) -> Callable[[], ModelProto]:
    MODELS[make.__name__] = make
    return make


def node(op: str, inputs: str, outputs: str, **attributes: Any) -> NodeProto:
    """Names are separated by commas. An operator in lower case is a local function."""
    domain = "local" if op.islower() else ""
    names = inputs.split(",") if inputs else []
    return helper.make_node(op, names, outputs.split(","), domain=domain, **attributes)


def refer(to: NodeProto, name: str, target: str, kind: Any = AttributeProto.FLOAT) -> NodeProto:
    to.attribute.add(name=name, ref_attr_name=target, type=kind)
    return to


def function(
    name: str, inputs: str, outputs: str, *nodes: NodeProto, opset: int = 18, **defaults: Any
) -> FunctionProto:
    """An attribute whose default is None has none."""
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    bare = [key for key, default in defaults.items() if default is None]
    given = [helper.make_attribute(key, defaults[key]) for key in defaults if key not in bare]
    ports = inputs.split(","), outputs.split(",")
    return helper.make_function("local", name, *ports, nodes, opsets, bare, given)


def graph(inputs: str, outputs: str, *nodes: NodeProto, **fields: Any) -> GraphProto:
    """A body. Its ports are float32, but for a loop's counter, "i", and its condition, "go"."""

    def ports(names: str) -> list[Any]:
        types = {"i": TensorProto.INT64, "go": TensorProto.BOOL}
        return [
            value(name, [], types[name]) if name in types else value(name, None)
            for name in filter(None, names.split(","))
        ]

    return helper.make_graph(nodes, "body", ports(inputs), ports(outputs), **fields)


def model(nodes: Sequence[NodeProto], *functions: FunctionProto, **weights: Any) -> ModelProto:
    tensors = [numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items()]
    result = make_model(nodes, [value("x")], ["y"], tensors, OPSETS, functions=functions)
    result.graph.output[0].CopyFrom(value("y", None))
    return result


def sparse(values: Any, indices: Any, dims: Sequence[int] = (2, 3)) -> SparseTensorProto:
    entries = numpy_helper.from_array(np.array(values, "f4"), "w")
    return helper.make_sparse_tensor(entries, numpy_helper.from_array(np.asarray(indices)), dims)


def is_positive(name: str) -> list[NodeProto]:
    """Defines c, from the data, so that no branch can be chosen before the run."""
    return [
        node("ReduceSum", name, "sum", keepdims=0),
        node("Cast", "sum", "c", to=TensorProto.BOOL),
    ]


@register
def calls_share_names_and_constants() -> ModelProto:
    weight = numpy_helper.from_array(np.array([1, 2, 3], "f4"))
    body = node("Constant", "", "w", value=weight), node("Mul", "y,w", "x"), node("Neg", "x", "a")
    calls = [node("f", "x", "a,b"), node("f", "a", "c"), node("Sub", "c,b", "y")]
    return model(calls, function("f", "y", "x,a", *body))


@register
def attributes_given_defaulted_and_absent() -> ModelProto:
    line = refer(refer(node("HardSigmoid", "x", "y"), "alpha", "slope"), "beta", "offset")
    calls = [node("f", "x", "a", slope=0.01, offset=0.3), node("f", "x", "b")]
    f = function("f", "x", "y", line, slope=0.05, offset=None)
    return model([*calls, node("Concat", "a,b", "y", axis=0)], f)


@register
def references_pass_through_calls() -> ModelProto:
    leaky = refer(node("LeakyRelu", "x", "y"), "alpha", "a")
    inner = function("inner", "x", "y", leaky, a=0.5)
    outer = function("outer", "x", "y", refer(node("inner", "x", "y"), "a", "b"), a=7.0, b=0.25)
    return model([node("outer", "x", "t", b=3.0), node("outer", "t", "y")], outer, inner)


@register
def tensors_by_reference() -> ModelProto:
    constant = refer(node("Constant", "", "w"), "value", "t", AttributeProto.TENSOR)
    default, given = (numpy_helper.from_array(np.array(each, "f4")) for each in (2, 5))
    f = function("f", "x", "y", constant, node("Mul", "x,w", "y"), t=default)
    return model([node("f", "x", "a"), node("f", "a", "b", t=given), node("f", "b", "y")], f)


@register
def overloads() -> ModelProto:
    first, second = (function("f", "x", "y", node(op, "x", "y")) for op in ("Neg", "Relu"))
    second.overload = "other"
    return model([node("f", "x", "a"), node("f", "a", "y", overload="other")], second, first)


@register
def inputs_and_outputs_left_out() -> ModelProto:
    f = function("f", "x,low,high", "a,b", node("Neg", "x", "a"), node("Clip", "x,low,high", "b"))
    calls = [node("f", "x,,w", ",a"), node("f", "x,w", "unread,b"), node("Sub", "a,b", "y")]
    return model(calls, f, w=np.float32(2))


@register
def branches_read_what_comes_later() -> ModelProto:
    own = [numpy_helper.from_array(np.array(3, "f4"), "own")]
    then = graph("", "y", node("Mul", "late,own", "t"), node("Add", "t,w", "y"), initializer=own)
    fork = node("If", "c", "y", then_branch=then, else_branch=graph("", "e", node("Neg", "x", "e")))
    return model([*is_positive("x"), node("Abs", "x", "late"), fork], w=np.float32(10))


@register
def loop_in_a_function() -> ModelProto:
    step = refer(node("LeakyRelu", "v", "t"), "alpha", "a"), node("g", "t,x", "next")
    loop = node("Loop", "n,,x", "y", body=graph("i,go,v", "go,next", *step))
    f, g = (
        function("f", "x,n", "y", loop, a=0.5),
        function("g", "a,b", "c", node("Add", "a,b", "c")),
    )
    return model([node("f", "x,n", "t"), node("f", "t,n", "y", a=2.0)], f, g, n=np.int64(3))


@register
def scan_in_a_branch() -> ModelProto:
    body = graph("s,row", "next,out", node("Add", "s,row", "next"), node("Mul", "next,w", "out"))
    then = graph("", "rows", node("Scan", "w,x", "last,rows", body=body, num_scan_inputs=1))
    fork = node("If", "c", "y", then_branch=then, else_branch=graph("", "e", node("Neg", "x", "e")))
    return model([*is_positive("x"), fork], w=np.array([1, 2, 3], "f4"))


@register
def a_body_lists_its_initialisers_as_inputs() -> ModelProto:
    """As IR version 3 demands."""
    own = [numpy_helper.from_array(np.array(2, "f4"), "own")]
    body = graph("i,go,v,own", "go,next", node("Add", "v,own", "next"), initializer=own)
    result = model([node("Loop", "n,,x", "y", body=body)], n=np.int64(2))
    result.graph.input.append(value("n", [], TensorProto.INT64))
    result.ir_version = 3
    return result


@register
def sparse_tensors() -> ModelProto:
    constant = node("Constant", "", "c", sparse_value=sparse([7, 8], [[0, 2], [1, 0]]))
    result = model([constant, node("Sum", "x,w,c", "y")])
    result.graph.sparse_initializer.append(sparse([10, 20], [1, 5]))
    return result
