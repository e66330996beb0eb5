# SPDX-License-Identifier: MIT
"""Times a model from inside a guest, over the PCI link, beside the embedded device."""

import json
import statistics
import subprocess
from pathlib import Path

import zoo
from harness import BUILD, ROOT
from timing import THREADS

ROUNDS = 5
RUNS = 40


def times(*command: str | Path) -> tuple[float, float]:
    report = json.loads(subprocess.check_output(command, cwd=ROOT))
    return report["median_ms"], report["min_ms"]


def guest() -> None:
    """A boot lies between turns, so a busy host sways medians more than the fastest runs."""
    model = zoo.exported("resnet50", "torchscript")
    bench: list[str | Path] = [BUILD / "weft", "bench", model, "--random", "--json"]
    bench += ["--shape", "pixel_values=1x3x224x224", "--runs", str(RUNS)]
    print("  threads  embedded ms  guest ms  guest/embedded  of the fastest runs")
    for threads in THREADS:
        here = [*bench, "--device", "embedded", "--threads", str(threads)]
        machine = ["env", f"O={BUILD}", "tests/vm/run", f"--weftd-arg=--threads={threads}"]
        there = [*machine, "--link", "pci", "--", *bench, "--device", "accel0"]
        rounds = [(*times(*here), *times(*there)) for _ in range(ROUNDS)]
        here_medians, here_least, there_medians, there_least = zip(*rounds, strict=True)
        embedded, remote = statistics.median(here_medians), statistics.median(there_medians)
        print(
            f"  {threads:7} {embedded:12.2f} {remote:9.2f} {remote / embedded:15.3f}"
            f" {min(there_least) / min(here_least):20.3f}",
            flush=True,
        )
