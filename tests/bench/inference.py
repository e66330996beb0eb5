# SPDX-License-Identifier: MIT
"""Times whole inferences, from numpy inputs to numpy outputs, beside the peers."""

import statistics
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import zoo
from binding import Session
from harness import TOLERANCE, Feed, assert_close, relative_l2, run_ort
from machine import Ceiling, arithmetic, time_beside
from peers import openvino_contenders, ort_contenders
from timing import THREADS, Timing
from tiny import parse


@dataclass(frozen=True)
class Case:
    model: Path
    feed: Feed
    tolerance: float = TOLERANCE


def exported(name: str, feed: Feed) -> Case:
    return Case(zoo.exported(name, "torchscript"), feed)


def minilm_int8(length: int) -> Case:
    """One flipped rounding spreads, so the tolerance is the error that quantising has brought."""
    model, feed = zoo.minilm("model_quantized"), zoo.typed_tokens(1, length)
    errors = map(relative_l2, run_ort(model, feed), run_ort(zoo.minilm(), feed))
    return Case(model, feed, max(errors))


Cases = Mapping[str, Callable[[], Case]]
HEADLINE: Cases = {
    "resnet18": lambda: exported("resnet18", zoo.images(1)),
    "resnet50": lambda: exported("resnet50", zoo.images(1)),
    "mobilenetv2": lambda: exported("mobilenetv2", zoo.images(1)),
    "vit": lambda: exported("vit", zoo.images(1)),
    "minilm-16": lambda: Case(zoo.minilm(), zoo.typed_tokens(1, 16)),
    "minilm-128": lambda: Case(zoo.minilm(), zoo.typed_tokens(1, 128)),
}
OTHERS: Cases = {
    "resnet18-batch": lambda: exported("resnet18", zoo.images(8)),
    "minilm-batch": lambda: Case(zoo.minilm(), zoo.typed_tokens(8, 50)),
    "distilbert": lambda: exported("distilbert", zoo.tokens(1, 384)),
    "t5": lambda: exported("t5", zoo.translation(1, 100, 30)),
    "whisper": lambda: exported("whisper", zoo.speech(1, 8)),
    "detr": lambda: exported("detr", zoo.images(1, 320, 480)),
}
INT8: Cases = {f"minilm-int8-{length}": partial(minilm_int8, length) for length in (16, 128)}


def show(timing: Timing) -> str:
    return f"{timing.median_ms:8.2f} {timing.spread:6.1%}"


def measure(case: Case, threads: int, ceiling: Ceiling) -> tuple[list[Timing], float, float]:
    """The times of Weft, ONNX Runtime and OpenVINO; Weft's error; and the ceiling's rate."""
    expected = run_ort(case.model, case.feed)
    with Session(case.model, threads) as session:
        contenders = ort_contenders(case.model, case.feed, threads)
        contenders |= openvino_contenders(case.model, case.feed, threads)
        contenders["weft"] = partial(session.run, case.feed)
        for run in contenders.values():
            assert_close(run(), expected, case.tolerance)
        error = max(map(relative_l2, session.run(case.feed), expected))
        timings, rate = time_beside(ceiling, contenders)
    ours, openvino = timings.pop("weft"), timings.pop("openvino")
    ort = min(timings.values(), key=lambda timing: timing.median_ms)
    return [ours, ort, openvino], error, rate


def compare(cases: Cases) -> None:
    """Prints a row per case and thread count. A ratio above 1 means that Weft is the faster."""
    print(
        f"  {'':16}threads  Weft ms spread   ORT ms spread    OV ms spread  x ORT   x OV  L2 error"
    )
    gains = []
    for name, make in cases.items():
        case = make()
        for threads in THREADS:
            (ours, *peers), error, _ = measure(case, threads, {})
            gains.append([peer.median_ms / ours.median_ms for peer in peers])
            times = " ".join(map(show, (ours, *peers)))
            ratios = " ".join(f"{gain:6.2f}" for gain in gains[-1])
            print(f"  {name:16}{threads:7} {times} {ratios} {error:9.1e}", flush=True)
    means = (statistics.geometric_mean(column) for column in zip(*gains, strict=True))
    print(f"  {'geometric mean':71}", *(f"{mean:6.2f}" for mean in means))


def matmul(size: int = 1024) -> None:
    """With the second factor as a constant, which each runtime packs at load, and as an input."""
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((2, size, size), np.float32)
    square = f"float[{size},{size}]"
    print("  factor    threads  peak GFLOP/s   Weft    ORT     OV, as shares of the peak")
    for form, feed in (("constant", {"x": x}), ("input", {"x": x, "w": w})):
        inputs = ", ".join(f"{square} {name}" for name in feed)
        model = parse(f"({inputs}) => ({square} y)", "y = MatMul(x, w)")
        if "w" not in feed:
            model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(model, file.name)
            for threads in THREADS:
                case = Case(Path(file.name), feed)
                timings, _, peak = measure(case, threads, arithmetic(threads))
                shares = (f"{2e-6 * size**3 / each.median_ms / peak:6.1%}" for each in timings)
                print(f"  {form:9} {threads:7} {peak:13.1f}", *shares, flush=True)
