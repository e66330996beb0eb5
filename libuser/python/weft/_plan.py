# SPDX-License-Identifier: MIT
"""The memory planner of <weft/plan.h>, which needs no model or device."""

import threading
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import _native
from ._errors import invalid, unsigned


class Plan(NamedTuple):
    offsets: list[int]
    arena_bytes: int
    lower_bound_bytes: int  # the most bytes alive at once
    proven_bound_bytes: int  # no arena is smaller
    unshared_bytes: int  # the arena with no reuse


class Planner:
    """Places buffers in one arena. They are in use for lifetimes, or in steps that run on streams.

    Buffers and steps are each numbered from 0, in the order in which they were added.
    """

    def __init__(self) -> None:
        self._handle = _native.plan_create()
        self._lock = threading.RLock()
        self._nr_buffers = 0

    def add_buffer(self, size: int, alignment: int = 1) -> int:
        numbers = unsigned("size", size), unsigned("alignment", alignment)
        with self._lock:
            return self._count(_native.plan_add_buffer(self._handle, *numbers))

    def add_alias(self, source: int, offset: int, size: int) -> int:
        """Adds a buffer that is part of `source`, all of which lives for as long as it does."""
        numbers = unsigned("source", source, 32), unsigned("offset", offset), unsigned("size", size)
        with self._lock:
            return self._count(_native.plan_add_alias(self._handle, *numbers))

    def add_group(self, buffers: Iterable[int]) -> None:
        """Lays the buffers out like the members of a struct."""
        numbers = array("I", (unsigned("a buffer", buffer, 32) for buffer in buffers))
        with self._lock:
            _native.plan_add_group(self._handle, numbers)

    def add_lifetime(self, buffer: int, lower: int, upper: int) -> None:
        """Extends the buffer's life to the times from `lower` up to but not including `upper`."""
        with self._lock:
            _native.plan_add_lifetime(self._handle, unsigned("buffer", buffer, 32), lower, upper)

    def add_step(self, uses: Iterable[int], stream: int = 0, waits: Iterable[int] = ()) -> int:
        """Adds a step that uses some buffers, after those of its stream and those in `waits`."""
        buffers = [unsigned("a buffer", buffer, 32) for buffer in uses]
        steps = array("I", (unsigned("a step", step, 32) for step in waits))
        with self._lock:
            if buffers and max(buffers) >= self._nr_buffers:
                raise invalid(f"the plan has no buffer {max(buffers)}")
            step = _native.plan_add_step(self._handle, unsigned("stream", stream, 32), steps)
            for buffer in buffers:
                _native.plan_add_use(self._handle, buffer, step)
        return step

    def solve(
        self, *, capacity: int = 0, time_limit: float = 0, effort: int = 0, tolerance: float = 0
    ) -> Plan:
        """Searches until the arena fits `capacity`, or else for the smallest, within the limits.

        `time_limit` is in seconds. Without it, equal calls give equal plans. A capacity that is not
        met is no error: the plan's arena is then larger.
        """
        if not 0 <= time_limit <= 1e9:
            raise invalid(f"time_limit must be from 0 to 1e9 seconds, not {time_limit}")
        limits = unsigned("capacity", capacity), unsigned("effort", effort), int(time_limit * 1e9)
        with self._lock:
            offsets, *sizes = _native.plan_solve(self._handle, *limits, tolerance)
        return Plan(array("Q", offsets).tolist(), *sizes)

    def verify(self, offsets: Iterable[int], arena_bytes: int) -> None:
        """Raises InvalidArgument, naming the buffers at fault, unless `offsets` are a plan."""
        numbers = array("Q", (unsigned("an offset", offset) for offset in offsets))
        with self._lock:
            if len(numbers) != self._nr_buffers:
                raise invalid(f"there are {len(numbers)} offsets for {self._nr_buffers} buffers")
            _native.plan_verify(self._handle, numbers, unsigned("arena_bytes", arena_bytes))

    def _count(self, buffer: int) -> int:
        self._nr_buffers = buffer + 1
        return buffer


def plan(
    buffers: Iterable[Sequence[int]],
    *,
    alignment: int = 1,
    capacity: int = 0,
    time_limit: float = 0,
) -> Plan:
    """Plans buffers that are each (lower, upper, size), as the rows of `weft plan`'s CSV are."""
    planner = Planner()
    for lower, upper, size in buffers:
        planner.add_lifetime(planner.add_buffer(size, alignment), lower, upper)
    return planner.solve(capacity=capacity, time_limit=time_limit)
