# SPDX-License-Identifier: MIT
"""Times ONNX Runtime with Weft as its provider, beside Weft alone."""

from functools import partial

import onnxruntime as ort

from binding import Session
from harness import assert_close, run_ort
from inference import HEADLINE, show
from timing import THREADS, time_in_turns


def overhead() -> None:
    from weft.ort import select

    print(f"  {'':16}threads  Weft ms spread  provider ms spread  provider/Weft")
    for name in ("minilm-16", "minilm-128", "resnet50"):
        case = HEADLINE[name]()
        for threads in THREADS:
            options = select(device="embedded", threads=threads)
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            session = ort.InferenceSession(case.model, options, enable_fallback=0)
            through = partial(session.run, None, case.feed)
            assert_close(through(), run_ort(case.model, case.feed))
            with Session(case.model, threads) as alone:
                times = time_in_turns({"weft": partial(alone.run, case.feed), "ort": through})
            ratio = times["ort"].median_ms / times["weft"].median_ms
            row = f"{show(times['weft'])}     {show(times['ort'])} {ratio:14.3f}"
            print(f"  {name:16}{threads:7} {row}", flush=True)
