# SPDX-License-Identifier: MIT
"""If, Loop, Scan and the cuts between segments, with one operation that runs many times."""

import numpy as np
import pytest
from onnx import TensorProto

import random_control
from binding import Session
from harness import assert_close, run_ort
from nested import graph, model, node
from tiny import save, value


def of_vector(nodes, **weights):
    subject = model(nodes, **weights)
    subject.graph.input[0].CopyFrom(value("x", ["length"]))
    return subject


def assert_agrees(subject, folder, *vectors):
    with Session(save(subject, folder), threads=1) as session:
        for vector in vectors:
            feed = {"x": np.array(vector, "f4")}
            assert_close(session.run(feed), run_ort(subject, feed), 0)


def positives(name, result):
    return node("Cast", name, "m", to=TensorProto.BOOL), node("Compress", f"{name},m", result)


def twice(initial, result, addend):
    body = graph("i,go,v", "go,next", node("Add", f"v,{addend}", "next"))
    for port in body.input[2], body.output[1]:
        port.ClearField("type")
    return node("Loop", f"two,,{initial}", result, body=body)


@pytest.mark.parametrize("seed", range(30))
def test_random_nests(seed, tmp_path):
    subject, meaning = random_control.make(seed)
    rng = np.random.default_rng(seed)
    with Session(save(subject, tmp_path), threads=1) as session:
        for _ in range(8):
            feed = {
                name: rng.integers(-3, 4, rng.integers(6)).astype("f4")
                for name in random_control.INPUTS
            }
            assert_close(session.run(feed), meaning(feed), 0)


@pytest.mark.parametrize(
    "steps",
    [
        [node("Gather", "x,i", "row")],
        [*positives("x", "some"), node("ReduceSum", "some", "row", keepdims=0)],
    ],
    ids=["body does not fit an empty tensor", "body has a cut"],
)
def test_no_turn_gives_the_declared_type(steps, tmp_path):
    body = graph("i,go", "go,row", *steps)
    body.output[1].CopyFrom(value("row", []))
    subject = of_vector([node("Size", "x", "n"), node("Loop", "n,", "y", body=body)])
    assert_agrees(subject, tmp_path, [], [1, 0, 2], [])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("output_axis", [0, 1, -1])
def test_scan_along_any_axis(axis, output_axis, tmp_path):
    body = graph("s,row", "next,out", node("Add", "s,row", "next"), node("Neg", "next", "out"))
    axes = {"scan_input_axes": [axis], "scan_output_axes": [output_axis]}
    nodes = [
        node("Reshape", "x,shape", "block"),
        node("ReduceMax", "block,axis", "first", keepdims=0),
        node("Scan", "first,block", "last,y", body=body, num_scan_inputs=1, **axes),
    ]
    assert_agrees(of_vector(nodes, shape=[2, 3, 4], axis=[axis]), tmp_path, range(24))


def test_no_turn_and_no_declared_type_is_an_error(tmp_path):
    body = graph("i,go", "go,some", *positives("x", "some"))
    body.output[1].ClearField("type")
    subject = of_vector([node("Size", "x", "n"), node("Loop", "n,", "y", body=body)])
    with Session(save(subject, tmp_path)) as session, pytest.raises(OSError, match="no turn"):
        session.run({"x": np.zeros(0, "f4")})


def test_a_folded_constant_reaches_a_body_whichever_way_the_run_came(tmp_path):
    # Only for a long x is the If left to the host, which needs w computed for it.
    then = graph("", "t", *positives("x", "some"), node("Add", "some,w", "t"))
    otherwise = graph("", "e", node("Neg", "x", "e"))
    nodes = [
        node("Neg", "three", "w"),
        node("Size", "x", "n"),
        node("Greater", "n,two", "c"),
        node("If", "c", "a", then_branch=then, else_branch=otherwise),
        twice("a", "b", "three"),
        twice("b", "y", "w"),
    ]
    subject = of_vector(nodes, two=np.int64(2), three=np.float32(3))
    assert_agrees(subject, tmp_path, [1, 0, 2], [1, 2], [1, 0, 2])


def test_a_folded_constant_stays_one_after_a_loop_has_read_its_operand(tmp_path):
    nodes = [
        node("Neg", "minus", "sizes"),
        node("Reshape", "sizes,flat", "shape"),
        node("ConstantOfShape", "shape", "zeros"),
        twice("sizes", "more", "sizes"),
        node("Add", "more,sizes", "sum"),
        node("Cast", "sum", "floats", to=TensorProto.FLOAT),
        node("Sum", "floats,zeros,x", "y"),
    ]
    subject = of_vector(nodes, two=np.int64(2), minus=np.array([[-3]]), flat=np.array([1]))
    assert_agrees(subject, tmp_path, [1, 2, 3])
