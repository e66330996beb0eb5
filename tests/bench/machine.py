# SPDX-License-Identifier: MIT
"""The machine's two ceilings, against which other benchmarks are read."""

import subprocess
from dataclasses import dataclass
from functools import cache

from firmware import build
from timing import THREADS


@dataclass(frozen=True)
class Ceilings:
    gflop_per_s: float
    # Of reads from memory.
    gb_per_s: float


@cache
def ceilings(threads: int) -> Ceilings:
    output = subprocess.check_output([build("machine"), str(threads)], text=True)
    return Ceilings(*map(float, output.split()))


def show() -> None:
    print("  threads  FMA peak, GFLOP/s  memory read, GB/s")
    for threads in THREADS:
        peak = ceilings(threads)
        print(f"  {threads:7} {peak.gflop_per_s:18.1f} {peak.gb_per_s:18.1f}", flush=True)
