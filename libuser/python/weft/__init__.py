# SPDX-License-Identifier: MIT
"""Runs ONNX models on Weft devices.

>>> session = weft.Session("model.onnx")
>>> (logits,) = session.run(None, {"pixels": image})
"""

import numpy as np

from . import _dtypes, _errors, _events, _native
from ._cache import Cache, CacheInfo
from ._device import Device, DeviceInfo, devices
from ._errors import Cancelled, Error, InvalidArgument, NoSuchFile, OutOfMemory, Unsupported
from ._events import Event, EventKind, Kernel, Listener, Node
from ._future import Future
from ._plan import Plan, Planner, plan
from ._program import NodeArg
from ._session import Session, Setup, Stats
from ._tensor import Tensor

__all__ = [
    "Cache",
    "CacheInfo",
    "Cancelled",
    "Device",
    "DeviceInfo",
    "Error",
    "Event",
    "EventKind",
    "Future",
    "InvalidArgument",
    "Kernel",
    "Listener",
    "NoSuchFile",
    "Node",
    "NodeArg",
    "OutOfMemory",
    "Plan",
    "Planner",
    "Session",
    "Setup",
    "Stats",
    "Tensor",
    "Unsupported",
    "devices",
    "plan",
]

__version__: str = _native.init(
    _errors.make_error, _events.dispatch, np.ndarray, np.empty, _dtypes.DTYPES, _dtypes.CODES
)
