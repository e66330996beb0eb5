# SPDX-License-Identifier: MIT
"""Runs the named benchmarks, or all of them."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import decoding
import firmware
import loading
import machine
import overhead
import planner
import provider
import remote
import replay
from inference import HEADLINE, INT8, OTHERS, compare, matmul
from peers import VERSIONS

BENCHMARKS: dict[str, Callable[[], None]] = {
    "machine": machine.show,
    "models": partial(compare, HEADLINE),
    "other-models": partial(compare, OTHERS),
    "int8": partial(compare, INT8),
    "matmul": matmul,
    **decoding.BENCHMARKS,
    "guest": remote.guest,
    "provider": provider.overhead,
    "tiny-kernels": replay.tiny_kernels,
    "python": overhead.python_calls,
    "new-lengths": loading.new_lengths,
    "loads": loading.loads,
    "many-shapes": loading.many_shapes,
    "many-nodes": loading.many_nodes,
    "plans": planner.instances,
    "arenas": planner.arenas,
    "resident": planner.resident,
    "shares": firmware.shares,
    "priority": firmware.priority,
    "round-trip": firmware.round_trip,
    "idle": firmware.idle,
    "recovery": firmware.recovery,
}


# Each row of those tables can also be asked for alone.
ROWS = {
    name: partial(compare, {name: case}) for name, case in {**HEADLINE, **OTHERS, **INT8}.items()
}


def describe_machine() -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}; {VERSIONS}"
    )


def main() -> None:
    known: dict[str, Callable[[], None]] = {**BENCHMARKS, **ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or list(BENCHMARKS)
    for name in names:
        if name not in known:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(known)}")

    print(describe_machine())
    print("Times are medians, and a spread is the interquartile range over the median.")
    for name in names:
        print(f"\n{name}", flush=True)
        known[name]()


if __name__ == "__main__":
    main()
