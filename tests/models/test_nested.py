# SPDX-License-Identifier: MIT
"""Local functions, subgraphs and sparse tensors: their meaning, their faults and their limits."""

import json
import random

import numpy as np
import pytest
from onnx import AttributeProto, numpy_helper

from harness import assert_close, assert_refused, run_ort, run_weft, weft
from nested import MODELS, function, graph, is_positive, model, node, refer, sparse
from tiny import save

X = np.array([[1, -2, 3], [-4, 5, -6]], "f4")
GRAPH = AttributeProto.GRAPH
# ONNX Runtime 1.26 ignores overloads, and aborts on a call with fewer outputs than its function.
EXPECTED = {
    "overloads": np.maximum(-X, 0),
    "calls_share_names_and_constants": X * np.array([2, 6, 12], "f4"),
}


def assert_gives(subject, expected):
    np.testing.assert_allclose(run_weft(subject, {"x": X})[0], expected, rtol=1e-6)


def fork(output, then, otherwise=None):
    otherwise = otherwise or graph("", "e", node("Identity", "x", "e"))
    return node("If", "c", output, then_branch=then, else_branch=otherwise)


@pytest.mark.parametrize("name", MODELS)
def test_meaning_in_any_order(name):
    subject = MODELS[name]()
    expected = [EXPECTED[name]] if name in EXPECTED else run_ort(subject, {"x": X})
    assert_close(run_weft(subject, {"x": X}), expected, 1e-6)
    for body in subject.graph, *subject.functions:
        body.node.reverse()
    assert_close(run_weft(subject, {"x": X}), expected, 1e-6)


def test_a_function_has_its_own_opset():
    old = function("f", "x", "y", node("Softmax", "x", "y", axis=0), opset=11)
    nodes = [node("f", "x", "a"), node("Softmax", "x", "b", axis=0), node("Add", "a,b", "y")]
    assert_gives(model(nodes, old), np.exp(X) / np.exp(X).sum() + np.exp(X) / np.exp(X).sum(0))


def test_an_absent_reference_gives_the_inner_default():
    inner = function("g", "x", "y", refer(node("LeakyRelu", "x", "y"), "alpha", "a"), a=0.5)
    outer = function("f", "x", "y", refer(node("g", "x", "y"), "a", "b"), b=None)
    assert_gives(model([node("f", "x", "y")], outer, inner), np.where(X > 0, X, X / 2))


def test_a_graph_given_to_a_function_sees_the_callers_names():
    choose = node("If", "c", "y", else_branch=graph("", "t"))
    choose = refer(choose, "then_branch", "g", GRAPH)
    f = function("f", "c,t", "y", choose, g=None)
    # Calling f from the graph that f is given is not recursion.
    inner = graph("", "u", node("f", "c,x", "u", g=graph("", "v", node("Neg", "t", "v"))))
    nodes = [node("f", "c,x", "y", g=inner), *is_positive("x"), node("Abs", "x", "t")]
    assert_gives(model(nodes, f), -abs(X))


def test_outputs_that_are_inputs_constants_or_outer_values():
    swap = function("f", "a,b", "b,a")
    branch = graph("", "w,x")
    nodes = [*is_positive("x"), fork("p,q", branch, branch), node("f", "p,q", "r,s")]
    assert_gives(model([*nodes, node("Sub", "r,s", "y")], swap, w=np.float32(2)), X - 2)


def test_a_subgraph_may_reuse_an_outer_name():
    then = graph("", "b", node("Neg", "x", "a"), node("Relu", "a", "b"))
    nodes = [*is_positive("x"), node("Abs", "x", "a"), fork("b", then), node("Add", "a,b", "y")]
    assert_gives(model(nodes), abs(X) + np.maximum(-X, 0))


NEG = node("Neg", "x", "y")
CALL = [node("f", "x", "y", name="call")]
MALFORMED = {
    "recursion": (model(CALL, function("f", "x", "y", node("f", "x", "y"))), '"f" is recursive'),
    "recursion through a subgraph": (
        model(
            CALL,
            function("f", "x", "y", node("g", "x", "y")),
            function("g", "x", "y", *is_positive("x"), fork("y", graph("", "y", *CALL))),
        ),
        '"f" is recursive',
    ),
    "function twice": (model(CALL, *[function("f", "x", "y", NEG)] * 2), '"f" is defined twice'),
    "no such overload": (
        model([node("f", "x", "y", overload="o")], function("f", "x", "y", NEG)),
        'overload "o"',
    ),
    "too many inputs": (
        model([node("f", "x,x", "y")], function("f", "x", "y", NEG)),
        'node "f#0": it has 2 inputs',
    ),
    "function reads the caller's name": (
        model(CALL, function("f", "a", "y", NEG)),
        'function "f": node "Neg#0" reads "x"',
    ),
    "required input left out": (
        model(CALL, function("f", "x,b", "y", node("Add", "x,b", "y"))),
        'node "call/Add#0"',
    ),
    "reference outside a function": (
        model([refer(node("LeakyRelu", "x", "y"), "alpha", "a")]),
        'refers to "a"',
    ),
    "cycle through a subgraph": (
        model([*is_positive("x"), fork("a", graph("", "y")), node("Neg", "a", "y")]),
        "cycle",
    ),
    "subgraph's name read outside": (
        model([*is_positive("x"), fork("a", graph("", "x")), node("Neg", "e", "y")]),
        'reads "e"',
    ),
    "undefined in a subgraph": (
        model([*is_positive("x"), fork("y", graph("", "ghost"))]),
        'subgraph "then_branch" of node "If#2": nothing defines output "ghost"',
    ),
    "outer name read and then redefined": (
        model([*is_positive("x"), fork("y", graph("", "y", NEG, node("Abs", "sum", "x")))]),
        'redefines "x"',
    ),
}


@pytest.fixture
def refuses(tmp_path):
    def check(subject, *words):
        assert_refused(weft("run", save(subject, tmp_path), "--random"), *words)

    return check


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed(refuses, case):
    refuses(*MALFORMED[case])


def test_unsupported_nodes_are_found_at_any_depth(tmp_path):
    f = function("f", "x", "y", node("Unheard", "x", "y", name="inner"))
    then = graph("", "b", node("Strange", "x", "a"), node("f", "a", "b", name="deep"))
    nodes = [*is_positive("x"), node("f", "x", "t", name="top"), fork("y", then)]
    result = weft("inspect", save(model(nodes, f), tmp_path), "--json")
    assert_refused(result, 'Unheard (2 nodes, first "top/inner"', "Strange (1 node")
    names = [item["name"] for item in json.loads(result.stdout)["unsupported"]]
    assert names == ["top/inner", "If#3/then_branch/Strange#0", "deep/inner"]


def tower(levels, width, *last):
    """Each function calls the next `width` times."""
    functions = [function(f"f{levels}", "t0", "y", *(last or [node("Neg", "t0", "y")]))]
    for level in range(levels):
        calls = [node(f"f{level + 1}", f"t{i}", f"t{i + 1}") for i in range(width)]
        functions.append(function(f"f{level}", "t0", f"t{width}", *calls))
    return model([node("f0", "x", "y")], *functions)


def test_calls_up_to_the_limit(refuses):
    assert_gives(tower(63, 1), -X)
    assert_gives(tower(5, 3), -X)
    refuses(tower(64, 1), "nested past the limit of 64")
    refuses(tower(5000, 1), "nested past the limit of 64")


def test_subgraphs_up_to_the_limit(refuses):
    def nest(levels):
        inner = node("Neg", "x", "y")
        for _ in range(levels):
            outer = node("If", "c", "y", else_branch=graph("", "x"))
            # In place, since protobuf copies a message by parsing it, to a limited depth.
            branch = outer.attribute.add(name="then_branch", type=GRAPH).g
            branch.CopyFrom(graph("", "y"))
            branch.node.add().CopyFrom(inner)
            inner = outer
        subject = model(is_positive("x"))
        subject.graph.node.add().CopyFrom(inner)
        return subject

    assert_gives(nest(32), -X)
    refuses(nest(33), "32 deep")


def test_exponential_expansion(refuses):
    refuses(tower(60, 2), "past the limit of 1000000")
    refuses(tower(15, 2, node("Constant", "", "y", value_ints=range(9999))), "limit of 256 MiB")
    refuses(tower(15, 2, node("Neg", "t0", "y", name="n" * 9999)), "limit of 256 MiB")

    # Each function uses its graph twice, in the graph that it gives to the next.
    twice = refer(refer(node("If", "c", "y"), "then_branch", "g", GRAPH), "else_branch", "g", GRAPH)
    passes = [node(f"f{i + 1}", "c", "y", g=graph("", "y", twice)) for i in range(28)]
    functions = [
        function(f"f{i}", "c", "y", each, g=None) for i, each in enumerate([*passes, twice])
    ]
    nodes = [*is_positive("x"), node("f0", "c", "y", g=graph("", "x"))]
    refuses(model(nodes, *functions), "past the limit")


def with_sparse(*args):
    subject = model([node("Add", "x,w", "y")])
    subject.graph.sparse_initializer.append(sparse(*args))
    return subject


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
@pytest.mark.parametrize("count", [0, 1, 6])
def test_sparse_indices(dtype, count):
    places = np.array(random.Random(count).sample(range(6), count), dtype)
    values, dense = np.arange(count) + 10, np.zeros(6)
    dense[places] = values
    for indices in places, np.stack(np.divmod(places, 3), 1):
        assert_gives(with_sparse(values, indices), X + dense.reshape(2, 3))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (([1], [6]), "index 6 is out of range"),
        (([1], [-1]), "index -1 is out of range"),
        (([1], [[0, 3]]), "index 3 is out of range"),
        (([1, 2], [0]), "do not make a sparse tensor"),
        (([1], [[0, 0, 0]]), "do not make a sparse tensor"),
        (([1], [0.0]), "do not make a sparse tensor"),
        (([1], [0], [1 << 19, 1 << 19]), "limit of 2 GiB"),
    ],
)
def test_malformed_sparse_tensors(refuses, args, cause):
    refuses(with_sparse(*args), 'initialiser "w"', cause)


def test_unsupported_initialiser_given_to_a_function(refuses):
    subject = model([node("f", "w", "y", name="call")], function("f", "x", "y", NEG))
    subject.graph.initializer.append(numpy_helper.from_array(np.array(["a"]), "w"))
    refuses(subject, '"call": initialiser "w": element type string')
