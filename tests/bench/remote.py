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


def median_ms(*command: str | Path) -> float:
    return float(json.loads(subprocess.check_output(command, cwd=ROOT))["median_ms"])


def guest() -> None:
    model = zoo.exported("resnet50", "torchscript")
    bench: list[str | Path] = [BUILD / "weft", "bench", model, "--random", "--json"]
    bench += ["--shape", "pixel_values=1x3x224x224", "--runs", str(RUNS)]
    print("  threads  embedded ms  guest ms  guest/embedded")
    for threads in THREADS:
        here = [*bench, "--device", "embedded", "--threads", str(threads)]
        machine = ["env", f"O={BUILD}", "tests/vm/run", f"--weftd-arg=--threads={threads}"]
        there = [*machine, "--link", "pci", "--", *bench, "--device", "accel0"]
        rounds = [(median_ms(*here), median_ms(*there)) for _ in range(ROUNDS)]
        embedded, remote = map(statistics.median, zip(*rounds, strict=True))
        print(f"  {threads:7} {embedded:12.2f} {remote:9.2f} {remote / embedded:15.3f}", flush=True)
