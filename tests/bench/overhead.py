# SPDX-License-Identifier: MIT
"""What a call from Python costs, beside ONNX Runtime's, for a model of one Relu."""

from functools import partial

import numpy as np
import onnxruntime
from onnx import helper

from binding import weft
from timing import time_in_turns
from tiny import make_model, value


def python_calls() -> None:
    model = make_model([helper.make_node("Relu", ["x"], ["y"])], [value("x", ("n",))], ["y"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = {
        "Weft": weft.Session(model.SerializeToString(), threads=1),
        "ORT": onnxruntime.InferenceSession(model.SerializeToString(), options),
    }
    for count in (4, 1 << 18):
        feed = {"x": np.ones(count, np.float32)}
        times = time_in_turns({name: partial(s.run, None, feed) for name, s in sessions.items()})
        row = ", ".join(f"{name} {t.median_ms * 1e3:.1f} us" for name, t in times.items())
        print(f"  {4 * count:8} bytes: {row}")
