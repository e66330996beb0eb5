# SPDX-License-Identifier: MIT
"""The cost of replaying tiny kernels, beside ONNX Runtime's for the same chain."""

import numpy as np
import onnxruntime
from onnx import helper

from firmware import build, run
from timing import time_in_turns
from tiny import make_model, value

LENGTH = 1000


def tiny_kernels() -> None:
    run(build("replay"))

    nodes = [
        helper.make_node("Abs" if i % 2 else "Neg", [f"t{i}"], [f"t{i + 1}"]) for i in range(LENGTH)
    ]
    model = make_model(nodes, [value("t0", (4,))], [f"t{LENGTH}"])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"t0": np.zeros(4, np.float32)}
    timing = time_in_turns({"ORT": lambda: session.run(None, feed)})["ORT"]
    print(f"  the same chain in ORT: {timing.median_ms * 1e3 / LENGTH:.3f} us a node")
