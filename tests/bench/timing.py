# SPDX-License-Identifier: MIT
"""Times contenders in turns, so that a drifting machine treats them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

THREADS = (1, 2)
ROUNDS = 9
TURN_S = 0.25
MIN_RUNS_A_TURN = 3
IDLE_WINDOW_S = 0.02
IDLE_LIMIT_S = 10


@dataclass(frozen=True)
class Timing:
    median_ms: float
    # The interquartile range, as a fraction of the median.
    spread: float


def summarise(seconds: Sequence[float]) -> Timing:
    low, median, high = statistics.quantiles(seconds, n=4)
    return Timing(median * 1e3, (high - low) / median)


def wait_until_idle() -> None:
    """Thread pools spin after their last job, and would take cores from the next contender."""
    deadline = time.monotonic() + IDLE_LIMIT_S
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(IDLE_WINDOW_S)
        if time.process_time() - used < IDLE_WINDOW_S / 20:
            return
    raise RuntimeError(f"a thread is still spinning after {IDLE_LIMIT_S} s")


def take_turn(run: Callable[[], object]) -> list[float]:
    wait_until_idle()
    # Untimed: it wakes the contender's threads and refills the caches.
    run()
    times: list[float] = []
    end = time.perf_counter() + TURN_S
    while (start := time.perf_counter()) < end or len(times) < MIN_RUNS_A_TURN:
        run()
        times.append(time.perf_counter() - start)
    return times


def time_in_turns(contenders: Mapping[str, Callable[[], object]]) -> dict[str, Timing]:
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(ROUNDS):
        for name in names:
            times[name] += take_turn(contenders[name])
        names.append(names.pop(0))
    return {name: summarise(seconds) for name, seconds in times.items()}
