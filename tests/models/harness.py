# SPDX-License-Identifier: MIT
"""Runs a model through `weft` and through ONNX Runtime, and compares the two."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = Mapping[str, Array]
Model = onnx.ModelProto | Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
TOLERANCE = 1e-4
# Only a hang takes this long.
TIMEOUT_S = 600


def weft(*args: object, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command line, whatever its exit status. `options` go to subprocess.run."""
    options.setdefault("env", os.environ | {"WEFT_DEVICE": "embedded"})
    options.setdefault("timeout", TIMEOUT_S)
    command = [str(BUILD / "weft"), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def assert_refused(
    result: subprocess.CompletedProcess[str], *words: object, status: int = 1
) -> None:
    """The command failed with one printable line, which has all of `words`."""
    assert result.returncode == status, result.stderr
    assert result.stderr.startswith("weft: "), result.stderr
    assert result.stderr.endswith("\n"), result.stderr
    assert result.stderr[:-1].isprintable(), result.stderr
    for word in words:
        assert str(word) in result.stderr, f"{word!r} is not in: {result.stderr}"


def save_feed(feed: Feed, folder: Path) -> list[str]:
    """Writes the inputs into `folder`, and returns the arguments that name them."""
    args = []
    for index, (name, value) in enumerate(feed.items()):
        path = folder / f"input{index}.npy"
        np.save(path, np.asarray(value, order="C"))
        args += ["-i", f"{name}={path}"]
    return args


def load_outputs(folder: Path) -> list[Array]:
    """Reads what `weft run -o folder` wrote."""
    count = len(list(folder.glob("*.npy")))
    return [np.load(folder / f"{index}.npy") for index in range(count)]


def run_weft(model: Model, feed: Feed, *args: object) -> list[Array]:
    """The outputs of `weft run`, given `args` as well. A failure raises with its message."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, folder / "model.onnx")
            model = folder / "model.onnx"
        result = weft("run", model, *save_feed(feed, folder), "-o", folder / "out", *args)
        if result.returncode:
            raise RuntimeError(f"weft run exited with {result.returncode}: {result.stderr}")
        return load_outputs(folder / "out")


def kernels_of(model: Path, **shapes: Sequence[int]) -> list[str]:
    """The kernels that `weft inspect` lists, in order, for inputs of these shapes."""
    args = [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]
    result = weft("inspect", model, "--json", *args)
    assert result.returncode == 0, result.stderr
    return [kernel["kernel"] for kernel in json.loads(result.stdout)["setup"]["kernels"]]


def ort_session(model: Model) -> Any:
    """ONNX Runtime, with its rewrites off so that it computes the graph as written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def run_ort(model: Model, feed: Feed) -> list[Array]:
    return list(ort_session(model).run(None, dict(feed)))


def relative_l2(actual: Array, expected: Array) -> float:
    """|actual - expected| / |expected|, or the absolute error if `expected` is all zero."""
    error = np.linalg.norm((actual.astype(np.float64) - expected.astype(np.float64)).ravel())
    return float(error / (np.linalg.norm(expected.astype(np.float64).ravel()) or 1.0))


def assert_close(
    actual: Sequence[Array], expected: Sequence[Array], tolerance: float = TOLERANCE
) -> None:
    """Finite floats are within `tolerance` in relative L2 error; all else is equal."""
    assert len(actual) == len(expected), f"{len(actual)} outputs, not {len(expected)}"
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (
            f"output {index} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        )
        inexact = np.isfinite(want) & (want.dtype.kind == "f")
        np.testing.assert_array_equal(got[~inexact], want[~inexact], err_msg=f"output {index}")
        error = relative_l2(got[inexact], want[inexact])
        assert error <= tolerance, f"output {index} has a relative L2 error of {error:.3g}"
