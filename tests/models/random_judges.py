# SPDX-License-Identifier: MIT
"""The two runtimes that random graphs are compared with. Either may refuse a model."""

import faulthandler
import functools
import multiprocessing
import resource
import signal
import warnings
from multiprocessing.connection import Connection

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from harness import Array, Feed


def run_in_worker(model: bytes, feed: Feed) -> list[Array] | None:
    # This much processor time ends the worker.
    signal.setitimer(signal.ITIMER_PROF, 1)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(model, options)
        return list(session.run(None, dict(feed)))
    except Exception:  # Its errors share no other base.
        return None


def serve(pipe: Connection, other_end: Connection) -> None:
    other_end.close()
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        pipe.send(run_in_worker(*pipe.recv()))


@functools.cache
def worker() -> Connection:
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    context.Process(target=serve, args=[theirs, ours], daemon=True).start()
    theirs.close()
    return ours


def run_runtime(model: onnx.ModelProto, feed: Feed) -> list[Array] | None:
    """ONNX Runtime's outputs, or None if it refuses, or crashes or spins on empty tensors."""
    worker().send((model.SerializeToString(), feed))
    try:
        outputs: list[Array] | None = worker().recv()
    except EOFError:
        worker.cache_clear()
        return None
    return outputs


def run_reference(model: onnx.ModelProto, feed: Feed) -> list[Array] | None:
    """The outputs of onnx.reference, or None if it refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [np.asarray(value) for value in ReferenceEvaluator(model).run(None, dict(feed))]
    except Exception:  # It refuses with whatever numpy raises.
        return None
