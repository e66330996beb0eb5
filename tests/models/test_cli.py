# SPDX-License-Identifier: MIT
"""The weft command: its forms, its reports, its exit statuses and its messages."""

import json
import os
import pty
import resource
import select
import signal
import subprocess
import time

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from harness import (
    BUILD,
    TIMEOUT_S,
    assert_close,
    assert_refused,
    load_outputs,
    run_weft,
    save_feed,
    weft,
)
from nested import graph, node
from tiny import echo_model, make_model, save, value

A = np.array([[1, -2, 3], [-4, 5, -6]], "f4")
B = np.ones((2, 3), "f4")
W = np.arange(12, dtype="f4").reshape(3, 4)


@pytest.fixture
def model(tmp_path):
    """z = (a + b) w, and y = a + b."""
    nodes = [
        make_node("Add", ["a", "b"], ["y"], "sum"),
        make_node("MatMul", ["y", "w"], ["z"], "mm"),
    ]
    inputs = [value("a", ["n", 3]), value("b", ["n", 3])]
    return save(make_model(nodes, inputs, ["z", "y"], [numpy_helper.from_array(W, "w")]), tmp_path)


@pytest.fixture
def feed(tmp_path):
    return save_feed({"b": B, "a": A}, tmp_path)


def output_of(*args, **options):
    result = weft(*args, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def report(*args):
    return json.loads(output_of(*args, "--json"))


def test_help_and_version():
    assert output_of("--version").startswith("weft 0.")
    for command in "run", "bench", "inspect", "devices":
        assert command in output_of("--help")
        assert output_of(command, "--help").startswith(f"Usage: weft {command} ")
    result = weft()
    assert (result.returncode, result.stdout, result.stderr) == (2, "", output_of("-h"))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("walk", '"walk"'),
        ("run", "no model"),
        ("run m n", '"n"'),
        ("run m --fast", '"--fast"'),
        ("run m -x", '"-x"'),
        ("run m --runs 3", '"--runs"'),
        ("bench m -o out", '"-o"'),
        ("devices m", '"m"'),
        ("run m -i", '"-i" needs a value'),
        ("run m -i x.npy", "NAME=FILE"),
        ("run m --output=", "folder"),
        ("run m --threads 0", "--threads"),
        ("run m --threads 2x", "--threads"),
        ("bench m --runs -1", "--runs"),
        ("bench m --runs 99999999999999999999", "--runs"),
        ("run m --shape x=1x2", "--random"),
        ("run m --dim n=2", "--random"),
        ("inspect m --dim n", "NAME=N"),
        ("inspect m --dim n=2x3", "NAME=N"),
        ("inspect m --dim n=2 --dim n=2", "twice"),
        *[
            (f"inspect m --shape {shape}", f'"{shape}"')
            for shape in ["1x2", "x=1x", "x=x1", "x=1,2", "x=-1", "x=2147483648", "x=1" + "x1" * 8]
        ],
    ],
)
def test_wrong_calls(call, cause):
    assert_refused(weft(*call.split()), cause, "--help", status=2)


def test_run_writes_outputs_in_order(model, feed, tmp_path):
    out = tmp_path / "new/folder"
    options = ["--device", "embedded", "--engine", "cpu", "--threads=2"]
    assert output_of("run", *feed, "-o", f"{out}/", *options, "--", model, umask=0o027) == ""
    assert sorted(os.listdir(out)) == ["0.npy", "1.npy"]
    assert (out / "0.npy").stat().st_mode & 0o777 == 0o640
    for got, want in zip(load_outputs(out), [(A + B) @ W, A + B], strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_run_prints_a_summary(model, feed):
    assert "1  y  float32[2,3]  min -5  max 6  mean 0.5\n" in output_of("run", model, *feed)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_summary_counts_what_is_not_finite(tmp_path, dtype):
    x = np.array([np.nan, -np.inf, -3, 2.0**-20, 9], dtype)
    path = save(echo_model(helper.np_dtype_to_tensor_dtype(x.dtype)), tmp_path)
    args = ["run", path, *save_feed({"x": x}, tmp_path)]
    (y,) = report(*args)["outputs"]
    assert (y["name"], y["shape"], y["min"], y["max"], y["nonfinite"]) == ("y", [5], -3, 9, 2)
    assert "[nan, -inf, -3, 9.53674e-07, 9]" in output_of(*args)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_missing_inputs(model, feed, tmp_path, command):
    assert_refused(weft(command, model), 'missing inputs "a" (float32[?,3]), "b"')
    assert_refused(weft(command, model, *feed[:2]), 'missing input "a"')
    assert_refused(weft(command, model, *feed, *feed[:2]), 'input "b" is given twice')
    assert_refused(weft(command, model, "-i", "c=c.npy"), model, 'no input "c"', '"a", "b"')
    for file, cause in (tmp_path / "absent.npy", "No such file"), (tmp_path, "Is a directory"):
        assert_refused(weft(command, model, *feed[:2], "-i", f"a={file}"), '"a"', file, cause)


@pytest.mark.parametrize(
    ("a", "words"),
    [
        (A.T, ['input "a"', "input0.npy", "wrong shape", "float32[3,2]", "float32[?,3]"]),
        (A[0], ['input "a"', "wrong shape", "float32[3]", "float32[?,3]"]),
        (A.astype("f8"), ['input "a"', "element type", "float64[2,3]", "float32[?,3]", "--cast"]),
        (np.zeros((5, 3), "f4"), ["model.onnx", '"sum"']),
    ],
)
def test_wrong_inputs(model, tmp_path, a, words):
    feed = save_feed({"a": a, "b": B}, tmp_path)
    assert_refused(weft("run", model, *feed, "-o", tmp_path / "out"), *words)
    assert not (tmp_path / "out").exists()


def test_failure_on_the_device_names_the_node(tmp_path):
    nodes = [make_node("Gather", ["w", "i"], ["y"], "lookup")]
    inputs, weights = [value("i", [1], TensorProto.INT64)], [numpy_helper.from_array(W, "w")]
    path = save(make_model(nodes, inputs, ["y"], weights), tmp_path)
    feed = save_feed({"i": np.array([3])}, tmp_path)
    assert_refused(weft("run", path, *feed, "-o", tmp_path / "out"), path, "lookup", "range")
    assert not (tmp_path / "out").exists()


def test_a_named_device_never_falls_back(model, feed):
    assert_refused(weft("run", model, *feed, "--device", "accel999"), "accel999")
    assert_refused(weft("run", model, *feed, "--engine", "steam"), "steam")
    env = os.environ | {"WEFT_DEVICE": "accel999"}
    assert_refused(weft("run", model, *feed, env=env), "accel999")
    assert output_of("run", model, *feed, "--device", "embedded", env=env)


def test_names_and_paths_with_equals_signs(tmp_path):
    names = ["a", "a=b", "/scope/in:0"]
    path = save(make_model([], [value(name) for name in names], names), tmp_path)
    (tmp_path / "k=v").mkdir()
    feed = save_feed({name: A + i for i, name in enumerate(names)}, tmp_path / "k=v")
    output_of("run", path, *feed, "-o", tmp_path / "out")
    np.testing.assert_array_equal(load_outputs(tmp_path / "out"), [A, A + 1, A + 2])
    assert output_of("run", path, "--random", "--shape", "a=b=2x3")


@pytest.mark.parametrize(
    ("name", "in_json"),
    [
        (b'\x1b[2J\n"\\\xc2\x9b', '\x1b[2J\n"\\\x9b'),
        (b"caf\xe9\x9b\xed\xa0\x80", r"caf\xe9\x9b\xed\xa0\x80"),
        ("größe%s".encode(), "größe%s"),
    ],
)
def test_names_stay_text(tmp_path, name, in_json):
    def save_with_name(op):
        blank = "@" * len(name)
        model = make_model(
            [make_node(op or blank, [blank], ["y"], blank)], [value(blank)], ["y", blank]
        )
        path = save(model, tmp_path)
        path.write_bytes(path.read_bytes().replace(blank.encode(), name))
        return path

    path = save_with_name("Relu")
    feed = save_feed({os.fsdecode(name): A}, tmp_path)
    for text in output_of("run", path, *feed), output_of("inspect", path):
        assert text.replace("\n", "").isprintable()
        assert "größe%s" in text or "\\x9b" in text
    assert report("inspect", path)["inputs"][0]["name"] == in_json
    assert report("run", path, *feed)["outputs"][1]["name"] == in_json
    assert_refused(weft("run", path), "missing input")

    result = weft("inspect", save_with_name(None), "--json")
    assert_refused(result, "unsupported")
    assert json.loads(result.stdout)["operators"] == {in_json: 1}


def test_failed_write_keeps_the_old_outputs(tmp_path):
    path = save(make_model([], [value("a", [1]), value("b", [1 << 16])], ["a", "b"]), tmp_path)
    out = tmp_path / "out"
    out.mkdir()
    (out / "0.npy").write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    result = weft("run", path, "--random", "-o", out, preexec_fn=limit)
    assert_refused(result, out / "1.npy", "File too large")
    assert os.listdir(out) == ["0.npy"]
    assert (out / "0.npy").read_text() == "old"


def test_output_folder_is_a_file(model, feed):
    for folder in model, model / "out":
        assert_refused(weft("run", model, *feed, "-o", folder), folder, "Not a directory")


def test_full_standard_output():
    with open("/dev/full", "w") as full:
        command = [BUILD / "weft", "--help"]
        result = subprocess.run(
            command, stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert_refused(result, "standard output", "No space")


@pytest.mark.parametrize("dtype", [1, 2, 6, 7, 9, 10, 11, 16])
def test_random_inputs_are_seeded_and_tame(tmp_path, dtype):
    path = save(make_model([], [value(name, None, dtype) for name in "ab"], "ab"), tmp_path)
    for out in "first", "second":
        shapes = ["--shape", "a=4x500", "--shape", "b=4x500"]
        output_of("run", path, "--random", *shapes, "-o", tmp_path / out)
    a, b = load_outputs(tmp_path / "first")
    np.testing.assert_array_equal(load_outputs(tmp_path / "second"), [a, b])
    assert a.shape == (4, 500)
    assert (a != b).any()
    assert a.min() > 0 if a.dtype.kind == "f" else a.min() == 0
    assert a.max() <= 1
    assert 0.45 < a.astype("f8").mean() < 0.55


def test_shapes_of_random_inputs(model, feed, tmp_path):
    mixed = report("run", model, *feed[:2], "--random", "--shape", "a=2x3")
    assert mixed["outputs"][0]["shape"] == [2, 4]
    result = weft("run", model, "--random")
    assert result.returncode == 0
    assert 'taking input "a" as float32[1,3]' in result.stderr
    assert_refused(weft("run", model, "--random", "--shape", "a=2x4"), '"a"', "[2,4]", "[?,3]")
    assert_refused(weft("run", model, "--random", "--shape", "c=2"), 'no input "c"')

    path = save(echo_model(), tmp_path, "echo.onnx")
    assert report("run", path, "--random", "--shape", "x=")["outputs"][0]["shape"] == []
    assert_refused(weft("run", path, "--random"), 'input "x"', "--shape")
    assert_refused(weft("run", path, "--random", "--shape", "x=9999999x9999999"), '"x"', "limit")


def test_named_axes(tmp_path):
    inputs = [value("a", ["batch", "k=v"]), value("b", ["k=v", "batch", None])]
    path = save(make_model([], inputs, "ab"), tmp_path)

    def shapes(*args):
        result = weft("run", path, "--random", "--json", *args)
        return [output["shape"] for output in json.loads(result.stdout)["outputs"]]

    assert shapes() == [[1, 128], [128, 1, 128]]
    assert shapes("--dim", "batch=0", "--dim", "k=v=5") == [[0, 5], [5, 0, 128]]
    assert shapes("--shape", "b=2x3x4") == [[3, 2], [2, 3, 4]]
    assert shapes(*save_feed({"a": A}, tmp_path)) == [[2, 3], [3, 2, 128]]
    setup = report("inspect", path, "--dim", "batch=2", "--dim", "k=v=5")["setup"]
    assert [each["assumed"] for each in setup["inputs"]] == [False, True]
    assert_refused(weft("inspect", path, "--dim", "n=2", "--json"), '"n"; it has "batch", "k=v"\n')
    result = weft("run", path, "--random", "--dim", "batch=9", "--shape", "a=2x3")
    assert_refused(result, 'input "a"', "[2,3]", '"batch" 9')


def cast(values, dtype):
    return run_weft(echo_model(dtype), {"x": values}, "--cast")[0]


@pytest.mark.parametrize("source", ["?", "i1", ">i4", "u8", "f2", "f8"])
@pytest.mark.parametrize("target", ["?", "u1", "i2", "i8", "f2", "f4"])
def test_cast(source, target):
    values = np.array([[0, 1, 1], [1, 0, 0]] if "?" in (source, target) else [[0, 127], [3, 1]])
    got = cast(values.astype(source), helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    np.testing.assert_array_equal(got, values.astype(target), strict=True)


def test_cast_rounds_floats_and_keeps_integers():
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate([halves, -ties, np.nextafter(ties, 1), [-0.0, np.inf, -np.inf, np.nan]])
    assert cast(values, TensorProto.FLOAT16).tobytes() == values.astype("f2").tobytes()
    values = np.append(ties * 2.0**100, ties * 2.0**-120).astype("f4")
    expected = values.astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)).astype("f4")
    np.testing.assert_array_equal(cast(values, TensorProto.BFLOAT16), expected)
    assert cast(np.uint64(2**63 - 1), TensorProto.INT64) == 2**63 - 1
    assert cast(np.int32(-7), TensorProto.INT64) == -7


@pytest.mark.parametrize(
    ("element", "dtype", "cause"),
    [
        (2**31, TensorProto.INT32, "2147483648, which int32"),
        (-1, TensorProto.UINT64, "-1, which uint64"),
        (2, TensorProto.BOOL, "2, which bool"),
        (0.5, TensorProto.INT64, "0.5, which int64"),
        (np.nan, TensorProto.INT64, "nan, which int64"),
        (1e300, TensorProto.FLOAT, "300, which float32"),
        (65520, TensorProto.FLOAT16, "65520, which float16"),
    ],
)
def test_cast_refuses_to_change_a_value(element, dtype, cause):
    with pytest.raises(RuntimeError, match=f'with 1: .*input "x".*element 1 is .*{cause} cannot'):
        cast(np.array([0, element]), dtype)


def test_shapes_that_depend_on_data(tmp_path):
    path = save(make_model([make_node("NonZero", ["x"], ["y"])], [value("x")]), tmp_path)
    for x in A > 0, A > 9:
        np.testing.assert_array_equal(run_weft(path, {"x": x.astype("f4")})[0], np.nonzero(x))
    assert report("bench", path, "--random", "--runs", 3)["runs"] == 3
    assert report("inspect", path)["setup"]["outputs"][0]["shape"] is None


def read_until(screen, wanted):
    text, deadline = b"", time.monotonic() + TIMEOUT_S
    while wanted not in text:
        assert select.select([screen], [], [], max(deadline - time.monotonic(), 0))[0], text
        assert time.monotonic() < deadline, text[-999:]
        text += os.read(screen, 999)
    return text


@pytest.mark.parametrize(("command", "shown"), [("run", b"running"), ("bench", b"warming up")])
def test_endless_loop_shows_progress_and_is_cancelled(tmp_path, command, shown):
    body = graph("i,go,v", "go,next", node("Neg", "v", "next"))
    model = make_model([node("Loop", ",,x", "y", body=body)], [value("x")])
    screen, terminal = pty.openpty()
    args = [BUILD / "weft", command, save(model, tmp_path), "--random", "--device", "embedded"]
    # A signal that the test's own process ignores would stay ignored.
    args = ["env", "--default-signal=INT", *args]

    with subprocess.Popen(args, stderr=terminal) as process:
        os.close(terminal)
        try:
            text = read_until(screen, shown)
            process.send_signal(signal.SIGINT)
            text += read_until(screen, b"\n")
            process.wait(TIMEOUT_S)
        finally:
            process.kill()
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    *_, blank, message = text.rstrip().split(b"\r")
    assert blank.isspace()
    assert b"cancelled" in message


@pytest.mark.parametrize("runs", [1, 2, 101])
def test_bench(model, feed, runs):
    result = report("bench", model, *feed, "--runs", runs, "--threads", 1)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"]
    assert result["load_ms"] > 0
    assert (result["runs"], result["submits_per_run"], result["device"]["units"]) == (runs, 1, 1)
    assert "median" in output_of("bench", model, *feed, "--runs", runs)


def test_inspect(model):
    args = ["inspect", model, "--shape", "a=7x3", "--shape", "b=7x3"]
    result = report(*args)
    assert result["opset"] == 18
    assert result["inputs"][0] == {
        "name": "a",
        "dtype": "float32",
        "shape": [None, 3],
        "axes": ["n", None],
    }
    assert (result["operators"], result["unsupported"]) == ({"Add": 1, "MatMul": 1}, [])
    setup = result["setup"]
    assert [output["shape"] for output in setup["outputs"]] == [[7, 4], [7, 3]]
    assert ("matmul", "mm") in [(kernel["kernel"], kernel["name"]) for kernel in setup["kernels"]]
    assert setup["memory"]["constant_bytes"] >= W.nbytes

    text = output_of(*args)
    for word in "float32[n,3]", "float32[7,4]", "MatMul", "matmul", "workspace":
        assert word in text
    assert "assumed" not in text
    assert "assumed" in output_of("inspect", model)
    assert_refused(weft("inspect", model, "--shape", "a=7x3", "--shape", "b=6x3"), '"sum"')


@pytest.mark.parametrize("shape", [None, ["n", "k"]])
def test_inspect_when_assumed_lengths_do_not_fit(tmp_path, shape):
    nodes, weights = [make_node("MatMul", ["x", "w"], ["y"])], [numpy_helper.from_array(W, "w")]
    path = save(make_model(nodes, [value("x", shape)], ["y"], weights), tmp_path)
    assert "Not set up. Without --shape" in output_of("inspect", path)
    assert "setup_error" in report("inspect", path)
    assert "setup" in report("inspect", path, "--shape", "x=2x3")


def test_inputs_that_do_not_fit_each_other_are_named(model, tmp_path):
    result = weft("run", model, *save_feed({"a": A, "b": np.ones((5, 3), "f4")}, tmp_path))
    assert_refused(result, 'node "sum"', '"a" float32[2,3], "b" float32[5,3]')


def test_inspect_needs_no_values(tmp_path):
    inputs = [value("x"), value("to", [1], TensorProto.INT64)]
    path = save(make_model([make_node("Reshape", ["x", "to"], ["y"])], inputs), tmp_path)
    assert 'input "to" decides a shape' in report("inspect", path)["setup_error"]


def test_devices():
    assert output_of("devices").split()[:2] == ["embedded", "ready"]
    device = report("devices")["devices"][0]
    assert (device["name"], device["state"], device["engine"]) == ("embedded", "ready", "cpu")


def test_no_winograd_keeps_an_infinity_within_its_windows():
    w = np.random.default_rng(0).uniform(1, 2, (64, 64, 3, 3)).astype("f4")
    x = np.ones((1, 64, 18, 18), "f4")
    x[0, 0, 8, 8] = np.inf
    conv = make_node("Conv", ["x", "w"], ["y"])
    model = make_model([conv], [value("x", x.shape)], ["y"], [numpy_helper.from_array(w, "w")])
    [y] = run_weft(model, {"x": x}, "--no-winograd")
    assert np.isinf(y[0, :, 6:9, 6:9]).all()
    assert np.isfinite(y).sum() == 64 * (16 * 16 - 9)


def test_float64_is_narrowed_only_if_that_is_allowed():
    x = np.random.default_rng(0).standard_normal((1, 2, 5, 8))
    attention = make_node("Attention", ["x", "x", "x"], ["y"])
    model = make_model(
        [attention], [value("x", x.shape, TensorProto.DOUBLE)], ["y"], [], [("", 23)]
    )
    [wide], [narrow] = run_weft(model, {"x": x}), run_weft(model, {"x": x}, "--allow-narrowing")
    assert not np.array_equal(wide, wide.astype("f4"))
    assert np.array_equal(narrow, narrow.astype("f4"))
    assert_close([narrow], [wide], 1e-6)
