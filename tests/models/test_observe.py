# SPDX-License-Identifier: MIT
"""--trace, --profile, --dump and --dot, with names that would break each format."""

import json
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper

import nested
from harness import assert_refused, save_feed, weft
from tiny import make_model, save, value

NAMES = ['../../up "q" \\N &lt; <b>', "\x1b[2J\n\u00e9", "x" * 5000]
SIZE = 256


@pytest.fixture
def branches(tmp_path):
    """The arguments for sin(x) x + cos(x) x, and that x."""
    nodes = [
        helper.make_node("Sin", ["x"], ["s"], NAMES[0]),
        helper.make_node("Cos", ["x"], ["c"], NAMES[1]),
        helper.make_node("MatMul", ["s", "x"], ["a"], "left"),
        helper.make_node("MatMul", ["c", "x"], ["b"], NAMES[2]),
        helper.make_node("Max", ["a", "b"], ["y"], "meet"),
    ]
    shape = (SIZE, SIZE)
    model = save(make_model(nodes, [value("x", shape)], ["y"]), tmp_path)
    x = np.random.default_rng(1).random(shape, np.float32)
    return [model, *save_feed({"x": x}, tmp_path)], x


def succeed(*args):
    result = weft(*args)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("verb", ["run", "bench"])
def test_a_trace_has_host_spans_and_kernels_that_nest_on_named_tracks(branches, tmp_path, verb):
    succeed(verb, *branches[0], "--threads", 2, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    spans = [e for e in events if e["ph"] == "X"]
    kernels = [e for e in spans if e["cat"] != "host"]
    assert {e["name"] for e in spans if e["cat"] == "host"} == {"setup", "prepare", "run"}
    assert {e["name"] for e in kernels} == {f"graph/{n}" for n in [*NAMES, "left", "meet"]}
    assert {tracks[e["tid"]] for e in kernels} <= {"worker 0", "worker 1"}
    assert all(e["args"]["device_end_ns"] >= e["args"]["device_start_ns"] > 0 for e in kernels)
    for track in tracks:
        ordered = sorted((e["ts"], e["ts"] + e["dur"]) for e in spans if e["tid"] == track)
        assert all(a[1] <= b[0] + 1e-3 for a, b in pairwise(ordered))


def test_a_trace_that_cannot_be_written_is_an_error(branches, tmp_path):
    assert_refused(weft("run", *branches[0], "--trace", tmp_path / "no/trace"), "no/trace")
    assert_refused(weft("run", *branches[0], "--trace", "/dev/full"), "/dev/full", "No space")


def test_the_profile_gives_time_arithmetic_and_traffic_per_node(branches):
    report = json.loads(succeed("bench", *branches[0], "--runs", 3, "--profile", "--json"))
    row = next(row for row in report["profile"] if row["node"] == "graph/left")
    assert (row["op"], row["kernel"], row["calls"]) == ("MatMul", "matmul", 1)
    assert row["gflops"] * row["ms"] * 1e6 == pytest.approx(2 * SIZE**3)
    assert row["gbytes_per_s"] * row["ms"] * 1e6 == pytest.approx(3 * 4 * SIZE**2)
    text = succeed("bench", *branches[0], "--runs", 1, "--profile")
    assert "GFLOP/s" in text
    assert "graph/\\x1b[2J\\x0a" in text
    assert "\x1b" not in text


def read_dump(folder):
    index = [json.loads(line) for line in (folder / "index.jsonl").read_text().splitlines()]
    assert {path.name for path in folder.iterdir()} == {"index.jsonl", *(e["file"] for e in index)}
    return [(e["node"], e["side"], np.load(folder / e["file"])) for e in index]


def test_a_dump_has_every_node_and_stays_in_its_folder(branches, tmp_path):
    args, x = branches
    succeed("run", *args, "--dump", tmp_path / "a/b")
    dumped = {node: array for node, _, array in read_dump(tmp_path / "a/b")}
    assert len(dumped) == 5
    np.testing.assert_allclose(dumped[f"graph/{NAMES[0]}"], np.sin(x), rtol=1e-5)
    np.testing.assert_allclose(dumped[f"graph/{NAMES[2]}"], np.cos(x) @ x, rtol=1e-5)


def test_a_chosen_node_is_dumped_with_its_inputs(branches, tmp_path):
    args = "run", *branches[0], "--dump", tmp_path / "d", "--dump-node"
    succeed(*args, "meet")
    (_, _, a), (_, _, b), (node, side, y) = read_dump(tmp_path / "d")
    assert (node, side) == ("graph/meet", "out")
    np.testing.assert_array_equal(y, np.maximum(a, b))
    assert_refused(weft(*args, "nobody"), "nobody")


def test_each_turn_of_a_loop_is_dumped(tmp_path):
    body = nested.graph("i,go,v", "go,w", helper.make_node("Neg", ["v"], ["w"], "flip"))
    loop = helper.make_node("Loop", ["n", "", "x"], ["y"], "loop", body=body)
    model = save(nested.model([loop], n=np.array(3)), tmp_path)
    x = np.ones((2, 3), np.float32)
    succeed("run", model, *save_feed({"x": x}, tmp_path), "--dump", tmp_path / "d")
    turns = [a[0, 0] for node, _, a in read_dump(tmp_path / "d") if node == "graph/loop/flip"]
    assert turns == [-1, 1, -1]


def test_graphviz_draws_the_streams_and_shows_names_as_text(branches):
    source = succeed("inspect", branches[0][0], "--dot", "--streams", 2)
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=source, text=True, capture_output=True, check=True
    )
    assert not drawn.stderr
    texts = {e.text for e in ElementTree.fromstring(drawn.stdout).iter() if e.tag.endswith("text")}
    assert {"stream 0", "stream 1", "wait", NAMES[0], "left"} <= texts
    assert any(text.startswith("\\x1b[2J\\x0a") for text in texts)
