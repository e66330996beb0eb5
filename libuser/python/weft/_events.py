# SPDX-License-Identifier: MIT
"""Listeners, and the events of <weft/event.h> that they are told of."""

import atexit
import enum
import itertools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from . import _native
from ._dtypes import DTYPES, Array
from ._errors import invalid


class EventKind(enum.IntEnum):
    SUBGRAPH = 1
    NODE_START = 2
    KERNEL_START = 3
    KERNEL_END = 4
    NODE_FINISHED = 5
    ORDER_DETERMINED = 6
    MEMORY_PLANNED = 7
    RUN_STARTING = 8
    AFTER_WAIT = 9
    BEFORE_KERNEL = 10
    AFTER_KERNEL = 11
    TAPPED = 12
    RUN_FINISHED = 13
    RUN_FAILED = 14
    HOST_SPAN = 15


class Node(NamedTuple):
    id: str
    op: str
    number: int


class Kernel(NamedTuple):
    name: str
    node: str
    number: int
    stream: int
    flops: int
    bytes: int


@dataclass
class Event:
    """What happened. A member that the kind does not set is None, empty or 0."""

    kind: EventKind
    node: Node | None
    kernel: Kernel | None
    kernels: tuple[Kernel, ...]
    data: Array | None
    operation: str | None
    name: str | None
    run: int
    start_ns: int
    end_ns: int
    bytes: int
    workspace_bytes: int
    port: int
    is_output: bool
    errno: int
    message: str | None
    _handle: _native.Handle | None = field(default=None, repr=False, compare=False)

    def tap(self, port: int = 0, *, output: bool = True) -> None:
        """While a node is set up: has each run send one of its tensors as a TAPPED event."""
        if self._handle is None:
            raise invalid("an event can be tapped only during its callback")
        _native.event_tap(self._handle, port, output)


# Their sessions keep them.
_listeners: "weakref.WeakValueDictionary[int, Listener]" = weakref.WeakValueDictionary()
_numbers = itertools.count(1)


class Listener:
    """A subscription, from Session.listen(). It lasts until it, or its session, is closed."""

    def __init__(self, callback: Callable[[Event], object], kinds: Iterable[EventKind]) -> None:
        self._callback = callback
        self._kinds = sum({1 << EventKind(kind) for kind in kinds})
        self._number = next(_numbers)
        self._handles: list[_native.Handle] = []

    def _attach(self, graph: _native.Handle) -> None:
        self._handles.append(_native.graph_listen(graph, self._kinds, self._number))
        _listeners[self._number] = self

    def _flush(self) -> None:
        for handle in self._handles.copy():
            _native.listener_flush(handle)

    @property
    def closed(self) -> bool:
        return self._number not in _listeners

    def close(self) -> None:
        """No call of the callback starts after this."""
        _listeners.pop(self._number, None)
        self._handles = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def dispatch(number: int, handle: _native.Handle, members: tuple[Any, ...]) -> None:
    listener = _listeners.get(number)
    if not listener:
        return
    kind, node, kernel, kernels, tapped, rest = members
    event = Event(
        EventKind(kind),
        node and Node(*node),
        kernel and Kernel(*kernel),
        tuple(Kernel(*each) for each in kernels),
        tapped and np.frombuffer(tapped[2], DTYPES[tapped[0]]).reshape(tapped[1]),
        **rest,
    )
    try:
        event._handle = handle
        listener._callback(event)
    finally:
        event._handle = None


@atexit.register
def _close_all() -> None:
    """A thread of the library must not ask for the GIL while the interpreter is ending."""
    for listener in list(_listeners.values()):
        listener.close()
