# SPDX-License-Identifier: MIT
"""Times whole inferences, from numpy inputs to numpy outputs, beside ONNX Runtime."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime as ort

from binding import Session
from harness import TOLERANCE, Array, Feed, assert_close, relative_l2, run_ort
from timing import Timing, time_in_turns

THREADS = (1, 2)


def ort_contenders(model: Path, feed: Feed, threads: int) -> dict[str, Callable[[], list[Array]]]:
    """All optimisations and spinning threads. Fixing the shapes helps only some models."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.log_severity_level = 3
    dynamic = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    for each in dynamic.get_inputs():
        for axis, length in zip(each.shape, feed[each.name].shape, strict=True):
            if isinstance(axis, str):
                options.add_free_dimension_override_by_name(axis, length)
    fixed = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    return {"dynamic": partial(dynamic.run, None, feed), "fixed": partial(fixed.run, None, feed)}


def show(timing: Timing) -> str:
    return f"{timing.median_ms:9.2f} {timing.spread:7.1%}"


def compare(model: Path, feed: Feed, tolerance: float = TOLERANCE) -> None:
    """Prints a row per thread count. A ratio below 1 means that Weft is the faster."""
    expected = run_ort(model, feed)
    print("  threads   Weft ms  spread    ORT ms  spread  Weft/ORT  Weft's L2 error")
    for threads in THREADS:
        with Session(model, threads) as session:
            contenders = ort_contenders(model, feed, threads)
            contenders["weft"] = partial(session.run, feed)
            for run in contenders.values():
                assert_close(run(), expected, tolerance)
            error = max(map(relative_l2, session.run(feed), expected))
            timings = time_in_turns(contenders)
        ours = timings.pop("weft")
        peer = min(timings.values(), key=lambda timing: timing.median_ms)
        ratio = ours.median_ms / peer.median_ms
        print(f"  {threads:7} {show(ours)} {show(peer)} {ratio:9.2f} {error:16.1e}", flush=True)


def compare_quantised(model: Path, original: Path, feed: Feed) -> None:
    """One flipped rounding spreads, so the tolerance is the error that quantising has brought."""
    compare(model, feed, max(map(relative_l2, run_ort(model, feed), run_ort(original, feed))))
