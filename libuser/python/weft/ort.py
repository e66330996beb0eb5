# SPDX-License-Identifier: MIT
"""Runs an ONNX Runtime session on Weft, as an execution provider.

>>> session = onnxruntime.InferenceSession("model.onnx", weft.ort.select())
"""

import errno
import threading
from pathlib import Path
from typing import Literal

import onnxruntime

from ._device import Device, priority_code
from ._errors import NoSuchFile, unsigned

__all__ = ["LIBRARY", "PROVIDER", "select"]

PROVIDER = "WeftExecutionProvider"
LIBRARY = Path(__file__).with_name("libweft-ort.so")

_registering = threading.Lock()


def _devices() -> list[onnxruntime.OrtEpDevice]:
    return [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]


def select(
    options: onnxruntime.SessionOptions | None = None,
    *,
    device: str | None = None,
    engine: str | None = None,
    threads: int = 0,
    priority: Literal["low", "normal", "high"] = "normal",
    max_setups: int = 0,
    winograd: bool = True,
    allow_narrowing: bool = False,
) -> onnxruntime.SessionOptions:
    """Registers the provider and adds it to `options`, or to new ones, which it returns.

    The keywords are those of `weft.Session`. With no device named, `threads` defaults to the
    options' `intra_op_num_threads`, if that is set.
    """
    with _registering:
        if not _devices():
            if not LIBRARY.exists():
                message = "this Weft was built without ONNX Runtime's headers: see `make ort`"
                raise NoSuchFile(errno.ENOENT, message)
            onnxruntime.register_execution_provider_library(PROVIDER, str(LIBRARY.resolve()))
    options = options or onnxruntime.SessionOptions()
    if not threads and device is None:
        threads = options.intra_op_num_threads
    # If these failed only in the session, ONNX Runtime would print a note and go on without Weft.
    priority_code(priority)
    unsigned("max_setups", max_setups, 32)
    Device(device, engine=engine, threads=threads)
    settings = {
        "device": device,
        "engine": engine,
        "threads": threads,
        "priority": priority,
        "max_setups": max_setups,
        "winograd": int(winograd),
        "allow_narrowing": int(allow_narrowing),
    }
    chosen = {key: str(value) for key, value in settings.items() if value is not None}
    options.add_provider_for_devices(_devices(), chosen)
    return options
