# SPDX-License-Identifier: MIT
"""Devices, which the child of a fork opens anew."""

import os
from typing import NamedTuple

from . import _native
from ._errors import invalid, unsigned

# What the library made before the latest fork is of no use after it.
forks = 0


def _count_fork() -> None:
    global forks  # noqa: PLW0603
    forks += 1


os.register_at_fork(after_in_child=_count_fork)


class DeviceInfo(NamedTuple):
    """The members of `weft devices --json`."""

    name: str
    link: str
    state: str
    engine: str
    target: str
    units: int
    job_timeout_ms: int
    shared_memory_bytes: int
    engine_memory_bytes: int


class Device:
    """An open device. Sessions that are given the same one share its threads and its tensors.

    `name` is "embedded" or "accelN". The default is $WEFT_DEVICE, then the first accel node that
    works, then the embedded device, which asking for an `engine` or for `threads` also selects.
    """

    def __init__(
        self, name: str | None = None, *, engine: str | None = None, threads: int = 0
    ) -> None:
        self._options = (engine, unsigned("threads", threads, 31))
        handle = _native.device_open(name, *self._options)
        self.name: str = _native.device_info(handle)[0]
        self._opened = {forks: handle}

    def info(self) -> DeviceInfo:
        """What the device is, and its state now."""
        return DeviceInfo(*_native.device_info(self._handle))

    @property
    def _handle(self) -> _native.Handle:
        if forks not in self._opened:
            self._opened.setdefault(forks, _native.device_open(self.name, *self._options))
        return self._opened[forks]

    def __repr__(self) -> str:
        return f"weft.Device({self.name!r})"


def priority_code(name: str) -> int:
    """As in enum weft_priority."""
    codes = {"low": -1, "normal": 0, "high": 1}
    if name not in codes:
        raise invalid(f"priority is 'low', 'normal' or 'high', not {name!r}")
    return codes[name]


def devices() -> list[str]:
    """The names of this host's devices, usable or not, "embedded" first."""
    return _native.device_list()
