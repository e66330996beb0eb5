# SPDX-License-Identifier: MIT
"""The other runtimes, each at its best settings for one request at a time."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import cast

import onnxruntime as ort

from harness import Array, Feed

# OpenVINO's model converter reports its use over the network as soon as it is imported.
sys.modules["openvino.tools.ovc"] = cast(ModuleType, None)
import openvino as ov  # noqa: E402

Contenders = dict[str, Callable[[], list[Array]]]
VERSIONS = f"ONNX Runtime (ORT) {ort.__version__}, OpenVINO (OV) {ov.__version__.split('-')[0]}"


def ort_options(threads: int) -> ort.SessionOptions:
    """All optimisations and spinning threads."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.log_severity_level = 3
    return options


def ort_contenders(model: Path, feed: Feed, threads: int) -> Contenders:
    """Fixing the shapes helps only some models."""
    options = ort_options(threads)
    dynamic = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    for each in dynamic.get_inputs():
        for axis, length in zip(each.shape, feed[each.name].shape, strict=True):
            if isinstance(axis, str):
                options.add_free_dimension_override_by_name(axis, length)
    fixed = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    return {"dynamic": partial(dynamic.run, None, feed), "fixed": partial(fixed.run, None, feed)}


def openvino_contenders(model: Path, feed: Feed, threads: int) -> Contenders:
    """Fixed shapes, float32, and inputs and outputs that are not copied."""
    core = ov.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(value.shape) for name, value in feed.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    run = partial(request.infer, dict(feed), share_inputs=True, share_outputs=True)
    return {"openvino": lambda: list(run().to_tuple())}
