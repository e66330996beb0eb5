# SPDX-License-Identifier: MIT
"""The result of a run that is still under way."""

import atexit
import concurrent.futures
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")
_SLICE_S = 0.1


class Future(concurrent.futures.Future[T]):
    """A standard future that asyncio can await, and that can be cancelled while its job runs.

    Ctrl-C in result() or exception() cancels it too.
    """

    def __init__(self) -> None:
        super().__init__()
        self._runner_lock = threading.Lock()
        self._runner: _native.Handle | None = None

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        with self._runner_lock:
            if self._runner is not None:
                _native.runner_cancel(self._runner)
        return True

    def running(self) -> bool:
        return self._runner is not None and not self.done()

    def result(self, timeout: float | None = None) -> T:
        self._wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._wait(timeout)
        return super().exception(0)

    def __await__(self) -> Generator[Any, None, T]:
        # Whoever awaits has imported it, and the others need not wait for that.
        import asyncio

        return asyncio.wrap_future(self).__await__()

    def _wait(self, timeout: float | None) -> None:
        """In slices, since a signal that another thread catches does not wake this one."""
        try:
            deadline = time.monotonic() + (math.inf if timeout is None else timeout)
            while not self.done() and (left := deadline - time.monotonic()) > 0:
                with suppress(TimeoutError, concurrent.futures.CancelledError):
                    super().exception(min(left, _SLICE_S))
        except KeyboardInterrupt:
            self.cancel()
            raise

    @contextmanager
    def _using(self, runner: _native.Handle) -> Iterator[None]:
        with self._runner_lock:
            self._runner = runner
            if self.cancelled():
                _native.runner_cancel(runner)
        try:
            yield
        finally:
            with self._runner_lock:
                self._runner = None
                _native.runner_resume(runner)

    def _fulfil(self, work: Callable[[], T]) -> None:
        """The base class takes it for pending until the end, or would refuse to cancel it."""
        if self.cancelled():
            self.set_running_or_notify_cancel()
            return
        try:
            result = work()
        except BaseException as error:
            if self.set_running_or_notify_cancel():
                self.set_exception(error)
        else:
            if self.set_running_or_notify_cancel():
                self.set_result(result)


_busy: set["Worker"] = set()
os.register_at_fork(after_in_child=_busy.clear)


class Worker:
    """Fulfils futures in order, on a thread that lasts for as long as there are any."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, future: Future[T], work: Callable[[], T]) -> None:
        with self._changed:
            if self not in _busy:
                threading.Thread(target=self._serve, name="weft", daemon=True).start()
                _busy.add(self)
            self._queue.append((future, work))

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._queue:
                    _busy.discard(self)
                    self._changed.notify_all()
                    return
                future, work = self._queue[0]
            future._fulfil(work)
            with self._changed:
                self._queue.popleft()

    def abandon(self) -> None:
        with self._changed:
            futures = [future for future, _ in self._queue]
        for future in reversed(futures):
            future.cancel()
        with self._changed:
            self._changed.wait_for(lambda: not self._queue)


@atexit.register
def _abandon_all() -> None:
    """What nobody has waited for must not keep a process that Ctrl-C is ending."""
    for worker in _busy.copy():
        worker.abandon()
