# SPDX-License-Identifier: MIT
"""The machine's two ceilings. They drift, so they take turns with what is read against them."""

import ctypes
from collections.abc import Callable, Mapping
from functools import cache, partial

from firmware import build
from timing import THREADS, Timing, time_in_turns

# Ways to reach a ceiling. Each returns how much it did, in operations or in bytes.
Ceiling = Mapping[str, Callable[[], int]]


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(build("machine.so")))
    loaded.machine_multiply.restype = loaded.machine_read.restype = ctypes.c_uint64
    return loaded


def arithmetic(threads: int) -> Ceiling:
    return {"multiply": partial(library().machine_multiply, threads)}


def memory(threads: int) -> Ceiling:
    """Several streams at once can be faster than one."""
    return {f"read {n}": partial(library().machine_read, threads, n) for n in (1, 2, 4)}


def time_beside(
    ceiling: Ceiling, contenders: Mapping[str, Callable[[], object]]
) -> tuple[dict[str, Timing], float]:
    """The contenders' times, and the ceiling's best rate in billions a second, if there is one."""
    timings = time_in_turns({**contenders, **ceiling})
    rates = [run() / timings.pop(name).median_ms / 1e6 for name, run in ceiling.items()]
    return timings, max(rates, default=0)


def show() -> None:
    print("  threads  FMA peak, GFLOP/s  memory read, GB/s")
    for threads in THREADS:
        peak, bandwidth = (time_beside(each(threads), {})[1] for each in (arithmetic, memory))
        print(f"  {threads:7} {peak:18.1f} {bandwidth:18.1f}", flush=True)
